//! What follows from the output section that a script chooses: its symbols, the order of
//! constructors, and the fate of sections that describe others.

use crate::harness::{Linker, Scratch, Toolchain};

fn with(toolchain: Toolchain, script: &str, source: &str) -> Scratch {
    let scratch = Scratch::new(toolchain);
    scratch.write("a.ld", script);
    scratch.assemble("a.o", source);
    scratch
}

#[test]
fn old_constructor_lists_are_reversed_in_the_arrays() {
    let script = "
        SECTIONS {
          .text 0x1000 : { *(.text) }
          .init_array : { *(.ctors.00100) *(.init_array .ctors) }
          .fini_array : { *(.dtors) }
          .ctors : { *(.ctors.kept) }
        }";
    let source = r#"
        .globl _start
        _start: first: nop
        second: nop
        third: nop
        .irp name, .ctors, .ctors.00100, .ctors.kept, .dtors
        .section \name, "aw"
        .balign 8
        .dc.a third, second, first
        .endr"#;
    for (toolchain, emulation, size) in
        [(Toolchain::Arm, "armelf", 4), (Toolchain::AArch64, "aarch64elf", 8)]
    {
        let scratch = with(toolchain, script, source);
        let elf = scratch.same_as_gnu("-T a.ld a.o");
        let first_of = |name| elf.number_at(elf.section(name).address, size);
        assert_eq!(
            [".init_array", ".fini_array", ".ctors"].map(first_of),
            [0x1000, 0x1000, 0x1008]
        );
        scratch.same_as_gnu(format!("-m {emulation} a.o"));
        scratch.same_as_gnu(format!("-m {emulation} -pie a.o"));
        scratch.same_as_gnu("-T a.ld a.o --emit-relocs");
        scratch.tenon("-r -T a.ld a.o -o partial.o").succeeds();
        let elf = scratch.same_as_gnu("-T a.ld partial.o");
        assert_eq!(elf.number_at(elf.section(".fini_array").address, size), 0x1000);
        scratch.assemble("odd.o", r#".section .ctors, "aw"; .dc.a _start, -1"#);
        scratch.try_link(Linker::Gnu, "-T a.ld a.o odd.o").fails();
        scratch.link_fails("-T a.ld a.o odd.o").says("odd.o: section .ctors is not a list");
    }
}

#[test]
fn relative_constructors_still_lead_to_their_functions_when_reversed() {
    let script = "SECTIONS { .text 0x1000 : { *(.text) } .init_array 0x2000 : { *(.ctors) } }";
    let source = r#"
        first: nop
        second: nop
        .section .ctors, "aw"
        .word second(target1), first(target1)"#;
    let elf = with(Toolchain::Arm, script, source).link("-T a.ld a.o --target1-rel");
    let leads_to = |place: u32| place.wrapping_add(elf.word_at(place.into()));
    assert_eq!([0x2000, 0x2004].map(leads_to), [0x1000, 0x1004]);
}

#[test]
fn the_bounds_of_a_table_keep_its_ordered_rows_and_their_code() {
    let source = r#"
        .globl _start
        _start: .dc.a __start_rows, __stop_rows, used
        .irp name, used, unused
        .section .text.\name, "ax"
        \name: nop
        .section rows, "ao", %progbits, \name
        .4byte \name
        .endr"#;
    let script = "ENTRY(_start) SECTIONS { .text 0x1000 : { *(.text*) } }";
    for toolchain in [Toolchain::Arm, Toolchain::AArch64] {
        let scratch = with(toolchain, script, source);
        for (option, size) in [("", 8), ("-z start-stop-gc", 4)] {
            let elf = scratch.same_as_gnu(format!("-T a.ld a.o --gc-sections {option}"));
            assert_eq!(elf.contents("rows").len(), size);
        }
    }
}

const TABLE: &str = r#"
    .globl _start
    _start: .dc.a __start_commands, __stop_commands
    .section commands, "a"
    .4byte 11, 22
    .section other, "a"
    .4byte 33"#;

#[test]
fn provide_bounds_a_table_that_has_no_section_of_its_own() {
    let table = "LONG(0) PROVIDE(__start_commands = .); *(commands) PROVIDE(__stop_commands = .);";
    for (sections, length) in [
        (format!(".rodata : {{ {table} }}"), 8),
        (format!("commands : {{ KEEP(*(other)) }} .rodata : {{ {table} }}"), 8),
        (format!("commands : {{ {table} }}"), 12),
    ] {
        let script =
            format!("ENTRY(_start) SECTIONS {{ .text 0x1000 : {{ *(.text) }} {sections} }}");
        for (toolchain, emulation) in
            [(Toolchain::Arm, "armelf"), (Toolchain::AArch64, "aarch64elf")]
        {
            let scratch = with(toolchain, &script, TABLE);
            for options in ["", "--gc-sections", "-shared"] {
                let elf = scratch.same_as_gnu(format!("-m {emulation} -T a.ld a.o {options}"));
                assert_eq!(
                    elf.address("__stop_commands") - elf.address("__start_commands"),
                    length
                );
            }
        }
    }
}

#[test]
fn a_section_does_not_bound_a_table_that_went_elsewhere() {
    let script = "SECTIONS { .text : { *(.text commands) } commands : { *(other) } }";
    let scratch = with(Toolchain::Arm, script, TABLE);
    scratch.try_link(Linker::Gnu, "-T a.ld a.o").fails();
    scratch.link_fails("-T a.ld a.o").says("undefined reference to `__start_commands'");
}

#[test]
fn startof_and_sizeof_stand_for_output_sections() {
    let script = "SECTIONS { .text 0x1000 : { *(.text) } .ram 0x8000 : { *(.data) . += 12; } }";
    let source = "
        .4byte .startof.(.ram), .sizeof.(.ram), .sizeof.(.orphan)
        .data
        .4byte 1
        .section .orphan, \"a\"
        .skip 7";
    for toolchain in [Toolchain::Arm, Toolchain::AArch64] {
        let scratch = with(toolchain, script, source);
        let elf = scratch.same_as_gnu("-T a.ld a.o");
        assert_eq!([0x1000, 0x1004, 0x1008].map(|at| elf.word_at(at)), [0x8000, 16, 7]);
        scratch.assemble("b.o", ".4byte .sizeof.(.absent)");
        scratch.link_fails("-T a.ld b.o").says("undefined reference to `.sizeof..absent'");
    }
}

#[test]
fn a_chain_of_descriptions_goes_with_its_code() {
    let source = r#"
        .4byte 0
        .section .unwanted, "ax"
        unwanted: .4byte 1
        .section .outermost, "ao", %progbits, outer
        .4byte 4
        .section .outer, "ao", %progbits, inner
        outer: .4byte 3
        .section .inner, "ao", %progbits, unwanted
        inner: .4byte 2"#;
    let kept = ".text : { *(.text) } .notes : { *(.inner) *(.outer) *(.outermost) }";
    for (discard, option) in
        [("/DISCARD/ : { *(.unwanted) }", ""), ("", "--orphan-handling=discard")]
    {
        let scratch = with(Toolchain::Arm, &format!("SECTIONS {{ {discard} {kept} }}"), source);
        assert_eq!(scratch.flash_bytes(&scratch.link(format!("-T a.ld a.o {option}"))), [0; 4]);
    }
}

#[test]
fn the_words_of_later_default_scripts_are_understood() {
    let script = "
        SECTIONS {
          .text 0x1000 : { *(.text) inside = SIZEOF(NEXT_SECTION); }
          . = ALIGN(ALIGNOF(NEXT_SECTION));
          start = .;
          .empty : { *(.nothing) }
          .bss : { *(.bss) }
          .comment 0 : { *(.comment); LINKER_VERSION; }
          last = ALIGNOF(NEXT_SECTION) + SIZEOF(NEXT_SECTION);
          /DISCARD/ : { *(*) }
        }";
    let scratch = with(Toolchain::AArch64, script, "nop; .bss; .balign 64; .skip 24");
    let elf = scratch.link("-T a.ld a.o");
    assert_eq!(["start", "inside", "last"].map(|name| elf.address(name)), [0x1040, 0x1018, 1]);
    assert!(elf.find_section(".comment").is_none());
}

#[test]
fn scripts_that_ld_refuses_are_refused() {
    for (script, message) in [
        ("MEMORY { A : o = 0, l = 1K } REGION_ALIAS(\"*default*\", A)", "alias for default"),
        (
            "PHDRS { data PT_LOAD; text PT_LOAD FILEHDR PHDRS; }
             SECTIONS { .text 0x8000 : { *(.text) } :text }",
            "prior PT_LOAD headers lack them",
        ),
    ] {
        let scratch = with(Toolchain::Arm, script, "nop");
        scratch.try_link(Linker::Gnu, "-T a.ld a.o").fails().says(message);
        scratch.link_fails("-T a.ld a.o").says(message);
    }
}

#[test]
fn the_image_base_moves_the_built_in_script() {
    let scratch = with(Toolchain::Arm, "SECTIONS { .text : { *(.text) } }", "nop");
    assert_eq!(scratch.link("--image-base 0x40000 a.o").section(".text").address, 0x40000);
    assert_eq!(scratch.link("--image-base 0x40000 -T a.ld a.o").section(".text").address, 0);
    scratch.link_fails("--image-base 40000 a.o").says("write it with 0x");
}
