//! Warnings about a script as a whole: RWX segments, patterns that LTO defeats, and no solution.

use super::{Board, DATA, FLAGS, TEXT};
use crate::harness::{Linker, Scratch};

const CONSTRUCTOR: &str = "__attribute__((constructor)) static void early(void) { __asm volatile(\"nop\"); } volatile int value = 42; int main(void) { return value; }";

#[test]
fn an_rwx_segment_has_its_cause() {
    let board = Board::new(CONSTRUCTOR);
    let script = |kind: &str| {
        board.script(&[
            TEXT,
            &format!(".init_array {kind} : {{ KEEP(*(.init_array)) }} >FLASH"),
            DATA,
        ])
    };
    // GNU ld is quiet on Arm unless it is asked.
    script("").is_quiet("--fatal-warnings --deny=all");
    board
        .linked("--warn-rwx-segments")
        .succeeds()
        .says("tenon.elf has a LOAD segment with RWX permissions")
        .says("`.init_array' of main.o) is writable")
        .says("(READONLY)");
    board.linked("--warn-rwx-segments --fatal-warnings").fails();
    board.linked("--deny=rwx-segment").fails().says("[rwx-segment]");
    board.is_quiet("--warn-rwx-segments --allow=rwx-segment");
    script("(READONLY)").is_quiet("--warn-rwx-segments");
}

#[test]
fn code_among_data_is_blamed_on_aarch64_by_default() {
    let scratch = Scratch::aarch64();
    scratch.assemble(
        "a.o",
        ".global _start; _start: ret; .data; .fill 64; .section .fast, \"ax\"; ret",
    );
    scratch.write(
        "a.ld",
        "SECTIONS { .text 0x10000 : { *(.text) } .data 0x80000 : { *(.data) *(.fast) } }",
    );
    for linker in [Linker::Gnu, Linker::Tenon] {
        scratch
            .try_link(linker, "-T a.ld a.o")
            .succeeds()
            .says("has a LOAD segment with RWX permissions");
        scratch.try_link(linker, "-T a.ld a.o --no-warn-rwx-segments").succeeds().never_says("RWX");
    }
    scratch.try_link(Linker::Tenon, "-T a.ld a.o").says("`.fast' of a.o) is code");
}

#[test]
fn lto_defeats_file_patterns() {
    let board = Board::new("int erase(int); int main(void) { return erase(41); }");
    let link = |lto: &str, sections: &[&str]| {
        board.compile(
            "driver.c",
            format!("{FLAGS} {lto}"),
            "__attribute__((noipa)) int erase(int n) { return n + 1; }",
        );
        board
            .script(sections)
            .try_driver_link(
                "gcc",
                Linker::Tenon,
                format!("{FLAGS} -flto -nostdlib -T a.ld start.o main.o driver.o"),
            )
            .succeeds()
    };
    let (vectors, data) = (
        ".vectors : { KEEP(*(.vectors)) } >FLASH",
        DATA.replace("*(.data ", "*driver.o(.text*) *(.data "),
    );
    link("", &[vectors, &data, TEXT]).never_says("warning");
    link("-flto", &[vectors, &data, TEXT])
        .says("pattern `*driver.o' takes nothing from driver.o")
        .says("[lto-file-pattern]")
        .says("a.ld:5");
    let (text, data) = (
        TEXT.replace("*(.text ", "EXCLUDE_FILE(*driver.o) *(.text "),
        DATA.replace("*(.data ", "*(.text* .data "),
    );
    link("-flto", &[&text, &data]).says("EXCLUDE_FILE does not keep out driver.o");
    link("-flto", &[&TEXT.replace("*(.text ", "*.o(.text "), DATA]).never_says("warning");
}

#[test]
fn a_script_may_have_no_solution() {
    let board = Board::new("const int table[4] = {1}; int main(void) { return 42; }");
    let script = |base: &str| {
        board.script_in("", &[".code base : { *(.vectors) *(.text*) } .constants : { *(.rodata) } .data : { *(.data .bss) }", "data_load = 0; data_start = 0; data_end = 0;", &format!("base = {base};")])
    };
    script("0x400").is_quiet("");
    script("ALIGN(ADDR(.constants), 0x400)").warns("", "unstable-script").says("`.code'");
}

#[test]
fn the_section_that_fits_nowhere_is_named() {
    let board = Board::new("int main(void) { return 42; }");
    board.compile(
        "big.c",
        format!("{FLAGS} -fdata-sections"),
        "char one[600], two[600], oversize[2000];",
    );
    let memory = "MEMORY { FLASH (rx) : o = 0, l = 64K  RAM (rw) : o = 0x20003c00, l = 1K  BANK (rw) : o = 0x20010000, l = 1K }";
    board.script_in(
        memory,
        &[TEXT, DATA, ".one (NOLOAD) : { *(.bss.*) } >RAM .two (NOLOAD) : { *(.bss.*) } >BANK"],
    );
    board
        .linked("big.o --enable-non-contiguous-regions")
        .fails()
        .says("2000 bytes of .bss.oversize");
}
