use std::os::unix::fs::MetadataExt;

use crate::harness::{Aspect, Elf, Linker, Scratch};

const BYTES: &[Aspect] = &[Aspect::Sections, Aspect::Symbols, Aspect::Image];

fn with_script(script: &str) -> Scratch {
    let scratch = Scratch::arm();
    scratch.write("a.ld", script);
    scratch.assemble("a.o", ".word 1; .data; .word 2; .bss; .skip 8");
    scratch
}

fn lowest_load(elf: &Elf) -> u64 {
    elf.loads().iter().map(|load| load.lma).min().unwrap()
}

#[test]
fn headers_stay_out_of_the_boot_loader() {
    let memory = "MEMORY { ROM : o = 0x8000800, l = 4K }";
    for script in [
        "SECTIONS { .text 0x8000800 : { *(.text) } }".into(),
        format!("{memory} SECTIONS {{ .text : {{ *(.text .data .bss) }} > ROM }}"),
        format!(
            "{memory} SECTIONS {{ size = SIZEOF_HEADERS; .text : {{ *(.text .data .bss) }} > ROM }}"
        ),
    ] {
        let scratch = with_script(&script);
        assert_eq!(lowest_load(&scratch.same_as_gnu_in(BYTES, "-T a.ld a.o")), 0x800_0800);
        assert_eq!(lowest_load(&scratch.elf("gnu.elf")), 0x800_0000);
    }
}

#[test]
fn headers_are_loaded_when_asked_for() {
    for script in [
        "SECTIONS { . = 0x10000 + SIZEOF_HEADERS; .text : { *(.text) } }",
        "SECTIONS { .text 0x10200 : { *(.text) } }",
        "PHDRS { table PT_PHDR PHDRS; all PT_LOAD FILEHDR PHDRS; } SECTIONS { .text 0x10200 : { *(.text) } :all }",
    ] {
        let scratch = with_script(script);
        scratch.assemble("b.o", ".data; .globl header; header: .word __ehdr_start");
        let elf = scratch.same_as_gnu("-T a.ld a.o b.o");
        assert_eq!((lowest_load(&elf), elf.word_at(elf.address("header"))), (0x1_0000, 0x1_0000));
    }
}

#[test]
fn phdrs_are_followed() {
    let scratch = with_script(
        "PHDRS { rom PT_LOAD FLAGS(5); ram PT_LOAD AT(0x2000); own 0x70000123; unused PT_LOAD; }
         SECTIONS { .text 0x1000 : { *(.text) } :rom :own .data 0x8000 : AT(0x2000) { *(.data) } :ram .bss : { *(.bss) } }",
    );
    assert_eq!(scratch.same_as_gnu("-T a.ld a.o").segments.len(), 4);
    scratch.write("a.ld", "PHDRS { rom PT_LOAD; } SECTIONS { .text : { *(.text) } :ram }");
    scratch.link_fails("-T a.ld a.o").says("section `.text' assigned to non-existent phdr `ram'");
    scratch.write(
        "a.ld",
        "PHDRS { rom PT_LOAD FILEHDR PHDRS; } SECTIONS { .text 0 : { *(.text) } :rom }",
    );
    scratch.link_fails("-T a.ld a.o").says("not enough room for program headers");
}

#[test]
fn stack_segment_follows_notes_and_options() {
    let scratch = with_script("SECTIONS { .text 0x1000 : { *(.text) } }");
    scratch.assemble("quiet.o", ".section .note.GNU-stack, \"\", %progbits");
    scratch.assemble("needy.o", ".section .note.GNU-stack, \"x\", %progbits");
    for more in [
        "",
        "quiet.o",
        "quiet.o needy.o",
        "needy.o -z noexecstack",
        "-z execstack",
        "quiet.o -z stack-size=4096",
    ] {
        scratch.same_as_gnu(format!("-T a.ld a.o {more}"));
    }
}

#[test]
fn pure_code_gets_a_segment_of_its_own() {
    let scratch = with_script(
        "MEMORY { ROM (rx) : o = 0, l = 4K  XOM (x) : o = 0x1000, l = 4K }
         SECTIONS { .text : { *(.text) } > ROM .inner : { *(.inner) } > ROM .data : { *(.data .bss) } > ROM }",
    );
    scratch.assemble(
        "b.o",
        ".section .inner, \"0x20000006\"; .word 3; .section .stray, \"0x20000006\"; .word 4",
    );
    let elf = scratch.link("-T a.ld a.o b.o");
    let loads: Vec<_> = elf.loads().iter().map(|load| (load.address, load.flags)).collect();
    assert_eq!(loads, [(0, 5), (4, 1), (8, 6), (0x1000, 1)]);
}

#[test]
fn a_gap_of_gigabytes_costs_no_disk() {
    let scratch = with_script("SECTIONS { .text 0 : { *(.text) . = 0xc0000000; *(.data) } }");
    scratch.try_link(Linker::Tenon, "-T a.ld a.o").succeeds();
    let file = scratch.path("tenon.elf").metadata().unwrap();
    assert!(file.len() > 3 << 30 && file.blocks() < 1000);
    scratch.tool("readelf", "-SW tenon.elf").find("c0000004").unwrap();
    scratch.write("a.ld", "SECTIONS { .text 0 : { *(.text) . = 0xc0000000; } =0xff }");
    scratch.link_fails("-T a.ld a.o").says("the limit is 1 GiB");
}
