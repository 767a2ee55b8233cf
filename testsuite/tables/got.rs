//! The GOT and indirect functions in images that no loader touches.

use crate::harness::{Linker, Scratch};

#[test]
fn position_independent_firmware_gets_the_same_got() {
    let scratch = Scratch::arm();
    let source = "extern int a, b, missing __attribute__((weak)); static int own; int c = 1; void _start(void);
        int *all(int n) { return n == 0 ? &a : n == 1 ? &b : n == 2 ? &c : n == 3 ? &own : n == 4 ? &missing : (int *)_start; }";
    scratch.compile("other.c", "-mcpu=cortex-m4", "int a, b = 2; void _start(void) {}");
    for flags in ["-fPIC", "-fPIC -msingle-pic-base -mno-pic-data-is-text-relative", "-fPIE"] {
        scratch.compile("main.c", format!("-mcpu=cortex-m4 -O2 {flags}"), source);
        let elf = scratch.same_as_gnu("main.o other.o");
        assert!(
            elf.contents(".got")
                .chunks(4)
                .any(|slot| slot == (elf.address("a") as u32).to_le_bytes())
        );
    }
}

/// The assembler names a local by its section and an addend, which GNU ld drops.
#[test]
fn a_slot_holds_its_addend() {
    let scratch = Scratch::aarch64();
    scratch.assemble(
        "a.o",
        ".globl _start\n_start: ldr x1, :got:first; ldr x2, :got:second
        ldr x1, [x1]; ldr x2, [x2]; sub x0, x2, x1; mov x8, #93; svc #0
        .data\nfirst: .quad 10\nsecond: .quad 52",
    );
    assert_eq!(scratch.run_user("", &scratch.link("-maarch64linux a.o")).code, Some(42));
    assert_eq!(scratch.run_user("", &scratch.link_with(Linker::Gnu, "a.o")).code, Some(0));
}

#[test]
fn indirect_functions_are_resolved_and_have_one_address() {
    let scratch = Scratch::aarch64();
    let resolvers = r#"static int seven(void) { return 7; } static void *choose(void) { return seven; }
        int global(void) __attribute__((ifunc("choose")));
        static int one(void) __attribute__((ifunc("choose"))), two(void) __attribute__((ifunc("choose")));
        int (*pointer)(void) = global; int locals(void) { return one() + two(); }"#;
    scratch.compile("resolvers.c", "-O1 -fno-PIE", resolvers);
    let main = "int global(void), locals(void); extern int (*pointer)(void);
        int main(void) { return pointer == global ? global() + pointer() + locals() : 1; }";
    scratch.compile("main.c", "-O1 -fPIC", main);
    for options in ["", "-Wl,-z,force-bti"] {
        let elf =
            scratch.driver_same_as_gnu("gcc", format!("-static main.o resolvers.o {options}"));
        assert_eq!(scratch.run_user("-cpu cortex-a53", &elf).code, Some(28));
    }
}

#[test]
fn a_script_cannot_discard_slots_that_code_uses() {
    let scratch = Scratch::aarch64();
    scratch.assemble("a.o", ".globl _start\n_start: ldr x0, :got:_start");
    scratch.write("a.ld", "SECTIONS { .text : { *(.text) } /DISCARD/ : { *(.got*) } }");
    scratch.link_fails("-T a.ld a.o").says("a.o:(.text+0x0): `_start' needs an entry in `.got'");
}
