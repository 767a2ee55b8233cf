//! Where the sections go that a script does not name.

use crate::harness::{Linker, Scratch, Toolchain};

const MEMORY: &str = "
    MEMORY {
      FLASH (rx) : ORIGIN = 0x8000000, LENGTH = 64K
      RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 16K
    }";

const PROGRAM: &str = r#"
    .section .vectors, "a"
    .globl vectors
    vectors: .4byte 0x20004000, 0x8000009
    .text
    nop
    .section .rodata
    .4byte 5
    .section .table, "a"
    .4byte 6
    .data
    .4byte 7"#;

fn with_sections(toolchain: Toolchain, sections: &str, source: &str) -> Scratch {
    let scratch = Scratch::new(toolchain);
    scratch.write("a.ld", format!("{MEMORY} SECTIONS {{ {sections} }}"));
    scratch.assemble("a.o", source);
    scratch
}

#[test]
fn a_build_id_never_displaces_the_start_of_the_image() {
    let data = ".data : { *(.data) } > RAM AT> FLASH";
    // The first two places are those of GNU ld 2.44. In the others it too puts the note first.
    for (sections, follows) in [
        (
            ".text : { *(.vectors) *(.text) } > FLASH
             .rodata : { *(.rodata) } > FLASH
             .table : { *(.table) } > FLASH",
            ".rodata",
        ),
        (
            ".vectors : { *(.vectors) } > FLASH
             .text : { *(.text .rodata) } > FLASH
             .table : { *(.table) } > FLASH",
            ".text",
        ),
        (
            "start : { *(.vectors) } > FLASH
             rom : { *(.text .rodata .table) } > FLASH",
            "rom",
        ),
        (
            ".interp : { *(.interp) } > FLASH
             .text : { *(.vectors) *(.text .rodata .table) } > FLASH",
            ".text",
        ),
        (
            ".rodata : { *(.nothing) } > FLASH
             .text : { *(.vectors) *(.text .rodata .table) } > FLASH",
            ".text",
        ),
    ] {
        for toolchain in [Toolchain::Arm, Toolchain::AArch64] {
            let scratch = with_sections(toolchain, &format!("{sections} {data}"), PROGRAM);
            let arguments = "-T a.ld a.o --build-id";
            assert_ne!(scratch.link_with(Linker::Gnu, arguments).address("vectors"), 0x800_0000);
            let elf = scratch.link(arguments);
            assert_eq!(scratch.flash_bytes(&elf)[..4], 0x2000_4000u32.to_le_bytes(), "{sections}");
            assert_eq!(elf.section(".note.gnu.build-id").address, elf.section(follows).end());
        }
    }
}

#[test]
fn a_note_that_displaces_nothing_stays_where_ld_has_it() {
    let sections = "
        .text : { *(.vectors) *(.text) } > FLASH
        .rodata : { *(.rodata) } > FLASH
        .table : { *(.table) } > FLASH
        .data : { *(.data) } > RAM AT> FLASH";
    let note = r#"
        .section .note.vendor, "a", %note
        .balign 4
        .4byte 4, 0, 1
        .asciz "own""#;
    let scratch = with_sections(Toolchain::Arm, sections, &format!("{PROGRAM}{note}"));
    let elf = scratch.same_as_gnu("-T a.ld a.o");
    assert_eq!(elf.section(".note.vendor").address, elf.section(".table").end());
}

#[test]
fn thread_local_orphans_follow_an_empty_sdata() {
    let sections = "
        .text : { *(.text) } > FLASH
        .data : { *(.data) } > RAM AT> FLASH
        .sdata : { *(.sdata) } > RAM AT> FLASH
        _edata = .;
        .bss : { *(.bss) } > RAM";
    let source = r#"
        .data
        .4byte 1
        .section .tdata, "awT"
        .4byte 2
        .section .tbss, "awT", %nobits
        .skip 4"#;
    for toolchain in [Toolchain::Arm, Toolchain::AArch64] {
        let elf = with_sections(toolchain, sections, source).same_as_gnu("-T a.ld a.o");
        assert_eq!(elf.address("_edata"), elf.section(".data").end());
    }
}

/// As `-fdata-sections` gives them. Each variable takes 8 bytes.
const THREAD_LOCALS: &str = r#"
    .macro variable name, section, kind, value
    .section \section, "awT", %\kind
    .balign 8
    \name: .8byte \value
    .endm
    variable a, .tbss.a, nobits, 0
    variable b, .tdata.b, progbits, 1
    variable c, .tbss, nobits, 0
    variable d, .tbss.d, nobits, 0
    variable e, .tdata, progbits, 2
    .data
    .8byte 3"#;

#[test]
fn no_two_thread_local_variables_share_an_offset() {
    let [data, zeros] = [".tdata : { *(.tdata) } > RAM AT> FLASH", ".tbss : { *(.tbss) } > RAM"];
    for named in ["", data, zeros, &format!("{data} {zeros}")] {
        let sections = format!(
            ".text : {{ *(.text) }} > FLASH
             .data : {{ *(.data) }} > RAM AT> FLASH
             {named}
             .bss : {{ *(.bss) }} > RAM"
        );
        for toolchain in [Toolchain::Arm, Toolchain::AArch64] {
            let elf = with_sections(toolchain, &sections, THREAD_LOCALS).link("-T a.ld a.o");
            let template = elf.segments.iter().find(|it| it.kind == object::elf::PT_TLS).unwrap();
            assert_eq!((template.file_size, template.memory_size), (16, 40), "with {named:?}");
            assert!(elf.loads().iter().all(|it| it.memory_size != 0), "with {named:?}");
            let mut offsets = ["b", "e", "a", "c", "d"].map(|name| elf.symbol(name).value);
            assert_eq!([0, 1].map(|it| elf.number_at(template.address + offsets[it], 8)), [1, 2]);
            offsets.sort_unstable();
            assert_eq!(offsets, [0, 8, 16, 24, 32], "with {named:?}");
        }
    }
}

#[test]
fn a_script_that_overlaps_thread_local_sections_is_refused() {
    let sections = "
        .tbss : { *(.tbss*) } > RAM
        .tdata : { *(.tdata*) } > RAM AT> FLASH";
    let scratch = with_sections(Toolchain::Arm, sections, THREAD_LOCALS);
    scratch.link_fails("-T a.ld a.o").says("thread-local section .tdata overlaps .tbss");
}

/// Every name that GNU ld's own script has a pattern for, read-only and then writable.
#[test]
fn the_built_in_script_leaves_the_same_orphans_as_lds() {
    for (toolchain, emulation) in [
        (Toolchain::Arm, "armelf"),
        (Toolchain::AArch64, "aarch64elf"),
        (Toolchain::AArch64, "aarch64linux"),
    ] {
        let scratch = Scratch::new(toolchain);
        let script = scratch.tool("ld", format!("-m {emulation} --verbose"));
        let loaded = &script[..script.find(".stab ").unwrap()];
        let lists = loaded.split("*(").skip(1).map(|rest| rest.split(')').next().unwrap());
        let mut names: Vec<_> = lists.flat_map(str::split_whitespace).collect();
        // The linker makes or parses these.
        let special = ["rel", "dyn", "hash", "gnu.v", "gnu.w", "note", "got", "plt", "interp"];
        let unwinding = ["eh_frame", "sframe", "exidx"];
        names.retain(|name| {
            name.starts_with('.') && !special.iter().chain(&unwinding).any(|it| name.contains(it))
        });
        assert!(names.len() > 40, "{names:?}");
        for flags in ["a", "aw"] {
            let section = |name: &&str| {
                format!(".section {}, \"{flags}\"; .balign 8; .skip 8\n", name.replace('*', "x"))
            };
            scratch.assemble("a.o", &names.iter().map(section).collect::<String>());
            scratch.same_as_gnu(format!("-m {emulation} a.o -e 0"));
        }
    }
}

#[test]
fn a_note_before_the_build_id_stays_after_the_headers() {
    let scratch = Scratch::arm();
    let note = r#"
        .section .note.vendor, "a", %note
        .balign 8
        .4byte 4, 0, 1
        .asciz "own""#;
    scratch.assemble("a.o", note);
    let elf = scratch.same_as_gnu("a.o -shared --build-id=0x01020304");
    assert_ne!(elf.section(".note.vendor").address, 0);
}

#[test]
fn an_orphan_of_a_partial_link_moves_the_location_counter() {
    let scratch = Scratch::arm();
    let source = r#"
        .irp name, .noinit, .noinit.other
        .section \name, "aw", %nobits
        .skip 4
        .endr"#;
    scratch.assemble("a.o", source);
    assert_eq!(scratch.same_as_gnu("-r a.o").section(".noinit").address, 4);
}
