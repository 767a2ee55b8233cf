use std::collections::BTreeSet;

use crate::harness::{Aspect, Elf, Linker, Scratch};

fn program() -> Scratch {
    let scratch = Scratch::arm();
    let source = ".file \"a.s\"; .globl _start, zeta, alpha; .hidden zeta; .thumb; .thumb_func; _start: bx lr\n\
                  .data; zeta: alpha: local: .Ltemporary: .word weak; .weak weak\n\
                  .section .tdata, \"awT\"; .word 0; .globl counter; counter: .word 1";
    scratch.assemble_with("a.o", "-g --keep-locals", source);
    scratch
}

fn symbols(elf: &Elf) -> BTreeSet<String> {
    let named = elf.symbols.iter().filter(|symbol| !symbol.name.is_empty());
    named
        .map(|s| {
            format!(
                "{} {:#x} {} {:?} {:?} {:?} {}",
                s.name, s.value, s.size, s.kind, s.binding, s.visibility, s.section
            )
        })
        .collect()
}

#[test]
fn symbol_table_has_what_gnu_has() {
    let scratch = program();
    scratch.write("a.ld", "SECTIONS { .text 0x1000 : { *(.text) HIDDEN(inner = .); } after = .; size = SIZEOF(.text); }");
    scratch.write("keep.txt", "alpha\nlocal\n");
    for option in ["", "-X", "-x", "-S", "-s", "--retain-symbols-file=keep.txt"] {
        let elf = scratch.same_as_gnu_in(&[Aspect::Image], format!("-T a.ld a.o {option}"));
        let gnu = scratch.elf("gnu.elf");
        assert_eq!(symbols(&elf), symbols(&gnu), "{option}");
        assert_eq!(
            elf.find_section(".debug_info").is_some(),
            gnu.find_section(".debug_info").is_some(),
            "{option}"
        );
    }
    let elf = scratch.link("-T a.ld a.o");
    let position = |name| elf.symbols.iter().position(|symbol| symbol.name == name);
    assert!(position("zeta") < position("alpha"));
}

#[test]
fn build_id_tells_outputs_apart() {
    let scratch = program();
    let id = |arguments| scratch.link(arguments).contents(".note.gnu.build-id")[16..].to_vec();
    assert_eq!(id("a.o --build-id"), id("a.o --build-id=sha1"));
    assert_ne!(id("a.o --build-id"), id("a.o --build-id --defsym=other=1"));
    assert_eq!((id("a.o --build-id").len(), id("a.o --build-id=md5").len()), (20, 16));
    scratch.same_as_gnu("a.o --build-id=0x0123456789");
    scratch.same_as_gnu("a.o --build-id");
    scratch.write("notes.ld", "SECTIONS { .text : { *(.text*) } .notes : { *(.note*) } }");
    scratch.assemble("stale.o", ".section .note.gnu.build-id, \"a\", %note\n.word 0, 0, 3");
    scratch.same_as_gnu("a.o stale.o --build-id=0x01234567 -T notes.ld");
    scratch.write("drop.ld", "SECTIONS { /DISCARD/ : { *(.note*) } }");
    scratch
        .try_link(Linker::Tenon, "a.o --build-id -T drop.ld")
        .succeeds()
        .says("--build-id ignored");
}

#[test]
fn time_lists_the_phases() {
    program()
        .try_link(Linker::Tenon, "a.o --time")
        .succeeds()
        .says("load")
        .says("lay out")
        .says("total");
}

#[test]
fn more_sections_than_a_header_can_count() {
    let scratch = Scratch::arm();
    let source: String = (0..66_000).map(|n| format!(".section s{n}, \"a\"; .byte 1\n")).collect();
    scratch.assemble("a.o", &(source + ".globl last; last: .byte 2"));
    scratch.write("a.ld", "SECTIONS { .text 0 : { *(.text) } }");
    scratch.try_link(Linker::Tenon, "-T a.ld a.o").succeeds();
    assert!(
        scratch
            .tool("readelf", "-sW tenon.elf")
            .contains("000101d0     0 NOTYPE  GLOBAL DEFAULT 66000 last")
    );
}
