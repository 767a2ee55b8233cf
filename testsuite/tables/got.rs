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

/// An object with the kind of relocation section that its machine seldom has. `relocations` are
/// for the 16 bytes of `.data`, where `thing` is too.
fn unusual_object(scratch: &Scratch, header: &str, kind: &str, contents: &str, relocations: &str) {
    let description = format!(
        "--- !ELF
FileHeader: {{ {header}, Data: ELFDATA2LSB, Type: ET_REL }}
Sections:
  - {{ Name: .data, Type: SHT_PROGBITS, Flags: [SHF_ALLOC, SHF_WRITE], AddressAlign: 8,
      Content: '{contents}', Size: 16 }}
  - {{ Name: .relocations, Type: {kind}, Info: .data, Relocations: [{relocations}] }}
Symbols:
  - {{ Name: thing, Section: .data, Binding: STB_GLOBAL }}
"
    );
    scratch.write("unusual.yaml", description);
    scratch.run("yaml2obj-22", "unusual.yaml -o unusual.o").succeeds();
}

#[test]
fn addends_reach_slots_and_the_loader_from_either_kind_of_relocation() {
    let (arm, aarch64) = (Scratch::arm(), Scratch::aarch64());
    let relocations = "{ Offset: 0, Symbol: thing, Type: R_ARM_GOT_PREL, Addend: 4 },
        { Offset: 4, Symbol: thing, Type: R_ARM_ABS32, Addend: 12 }";
    let header = "Class: ELFCLASS32, Machine: EM_ARM, Flags: [EF_ARM_EABI_VER5]";
    unusual_object(&arm, header, "SHT_RELA", "", relocations);
    arm.assemble(
        "usual.o",
        ".data; .balign 8; .globl thing; thing: .word thing(GOT_PREL) + 4, thing + 12, 0, 0",
    );
    let relocations = "{ Offset: 0, Symbol: thing, Type: R_AARCH64_ABS64 }";
    unusual_object(
        &aarch64,
        "Class: ELFCLASS64, Machine: EM_AARCH64",
        "SHT_REL",
        "0C",
        relocations,
    );
    aarch64.assemble("usual.o", ".data; .balign 8; .globl thing; thing: .xword thing + 12, 0");
    for (scratch, tables) in [(arm, [".data", ".got"]), (aarch64, [".rela.dyn", ".got"])] {
        for kind in ["-pie", "-shared"] {
            let [usual, unusual] =
                ["usual.o", "unusual.o"].map(|it| scratch.link(format!("{kind} -e 0 {it}")));
            for table in tables {
                assert_eq!(unusual.contents(table), usual.contents(table), "{kind} {table}");
            }
        }
    }
}
