//! The commands that the generator does not use, and the errors.

use super::with_script;
use crate::harness::Linker;

#[test]
fn insert_adds_to_another_script() {
    let scratch = with_script(
        "SECTIONS { .text 0x1000 : { *(.text*) } . = ALIGN(64); .data : { *(.data) } }",
    );
    for place in ["AFTER .text", "BEFORE .data", "AFTER .data"] {
        scratch.write(
            "b.ld",
            format!("SECTIONS {{ .mine : {{ mine = .; *(.extra) }} }} INSERT {place};"),
        );
        scratch.same_as_gnu("-T b.ld -T a.ld a.o");
        scratch.same_as_gnu("-T b.ld a.o");
    }
    scratch.write("b.ld", "SECTIONS { .mine : { *(.extra) } } INSERT AFTER .absent;");
    scratch.link_fails("-T b.ld a.o").says(".absent not found for insert");
}

#[test]
fn aliases_and_includes() {
    let scratch = with_script(
        "top = ORIGIN(RAM) + LENGTH(RAM); MEMORY { INCLUDE memory.ld } REGION_ALIAS(\"CODE\", ROM)
         SECTIONS { .text : { INCLUDE text.ld } > CODE INCLUDE data.ld }",
    );
    scratch.write("lib/memory.ld", "ROM : o = 0x1000, l = 1K RAM : o = 0x8000, l = 1K");
    scratch.write("lib/text.ld", "*(.text*) *(.extra)");
    scratch.write("lib/data.ld", ".data : { *(.data .bss) } > RAM AT> CODE");
    assert_eq!(scratch.same_as_gnu("-L lib -T a.ld a.o").address("top"), 0x8400);
}

#[test]
fn cross_references_can_be_forbidden() {
    let sections = "SECTIONS { .text 0 : { *(.text*) } .data : { *(.data) } }";
    for rule in ["NOCROSSREFS(.text .data)", "NOCROSSREFS_TO(.text .data)"] {
        let scratch = with_script(&format!("{rule} {sections}"));
        scratch
            .link_fails("-T a.ld a.o")
            .says("prohibited cross reference from .data to `_start' in .text");
    }
    with_script(&format!("NOCROSSREFS_TO(.data .text) {sections}")).same_as_gnu("-T a.ld a.o");
}

#[test]
fn sections_spill_into_later_regions() {
    let scratch = with_script(
        "MEMORY { A : o = 0x1000, l = 32  B : o = 0x2000, l = 24  C : o = 0x3000, l = 1K }
         SECTIONS { .one : { *(.text*) } > A .two : { *(.text*) } > B .rest : { *(.data .bss .extra) } > C }",
    );
    let elf = scratch.same_as_gnu("-T a.ld a.o --enable-non-contiguous-regions");
    assert_eq!((elf.section(".one").size, elf.section(".two").size), (28, 24));
    scratch.link_fails("-T a.ld a.o").says("will not fit in region `A'");
}

#[test]
fn orphans_can_be_reported() {
    let scratch = with_script("SECTIONS { .text 0 : { *(.text*) } }");
    let run = scratch.try_link(Linker::Tenon, "-T a.ld a.o --orphan-handling=warn").succeeds();
    run.says("orphan section `.extra' from `a.o' being placed in section `.extra'");
    scratch
        .link_fails("-T a.ld a.o --orphan-handling=error")
        .says("unplaced orphan section `.extra' from `a.o'");
}

#[test]
fn orphans_outside_memory_are_named() {
    let scratch = with_script("MEMORY { ROM (rx) : o = 0x1000, l = 1K } SECTIONS { }");
    scratch.assemble("b.o", ".bss; .skip 4");
    scratch
        .try_link(Linker::Tenon, "-T a.ld b.o")
        .succeeds()
        .says("no memory region was found for `.bss'");
}

#[test]
fn errors_are_gnu_errors_with_a_place() {
    for (script, message) in [
        ("SECTIONS {\n .text : { *(.text) }\n x = ; }", "a.ld:3:6"),
        ("ASSERT(value < 4, \"too far\") SECTIONS { }", "too far"),
        ("x = nothing;", "undefined symbol `nothing' referenced in expression"),
        ("x = 1 / (value - value);", "/ by zero"),
        (
            "SECTIONS { .text 0x100 : { *(.text*) . = 4; } }",
            "cannot move location counter backwards",
        ),
        (
            "SECTIONS { .text ADDR(.data) : { *(.text) } .data : { *(.data) } }",
            "forward reference address",
        ),
        ("SECTIONS { .text 0 : { *(.text*) } .data 4 : { *(.data) } }", "overlaps section .text"),
        (
            "MEMORY { A : o = 0, l = 1K } SECTIONS { .text 0x800 : { *(.text) } > A }",
            "is not within region `A'",
        ),
        ("INCLUDE absent.ld", "cannot open linker script file absent.ld"),
    ] {
        let scratch = with_script(script);
        scratch.try_link(Linker::Gnu, "-T a.ld a.o").fails();
        scratch.link_fails("-T a.ld a.o").says(message);
    }
}

#[test]
fn an_include_after_insert_replaces_the_default_script() {
    let scratch =
        with_script("SECTIONS { .mine : { *(.extra) } } INSERT AFTER .data; INCLUDE whole.ld");
    scratch.write("whole.ld", "SECTIONS { .text 0x100 : { *(.text*) } .data : { *(.data) } .symbols : { CREATE_OBJECT_SYMBOLS } }");
    assert!(scratch.same_as_gnu("-T a.ld a.o").find_symbol("__bss_start__").is_none());
}
