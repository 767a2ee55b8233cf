use super::with_objects;
use crate::harness::{Linker, Scratch};

fn with_sources(sources: &[(&str, &str)]) -> Scratch {
    let scratch = with_objects(&[]);
    sources
        .iter()
        .for_each(|(name, source)| scratch.compile(name, "-g -O1 -fno-exceptions", source));
    scratch
}

#[test]
fn undefined_symbol_has_line_and_near_spelling() {
    let scratch = with_sources(&[
        ("a.c", "void uart_inti(void);\nvoid run(void) {\n uart_inti();\n}"),
        ("b.c", "void uart_init(void) {}"),
    ]);
    let run =
        scratch.link_fails("-T a.ld a.o b.o").says("a.c:3: undefined reference to `uart_inti'");
    run.says("in function `run' in a.o").says("did you mean `uart_init', which b.o defines?");
}

#[test]
fn missing_extern_c_is_named_both_ways() {
    let scratch = with_sources(&[
        ("a.cpp", "void from_c(int); void from_cpp(int) { from_c(1); }"),
        ("b.c", "void from_cpp(int); void from_c(int x) { from_cpp(x); }"),
    ]);
    let run = scratch.link_fails("-T a.ld a.o b.o").says("undefined reference to `from_c(int)'");
    let run = run.says("b.o defines `from_c' with C linkage: declare it extern \"C\"");
    run.says("a.o defines `from_cpp(int)' with C++ linkage");
    scratch.link_fails("-T a.ld a.o b.o --no-demangle").says("undefined reference to `_Z6from_ci'");
}

#[test]
fn static_definition_is_named() {
    let scratch = with_objects(&[("a.o", ".word helper"), ("b.o", "helper: .word 0")]);
    scratch
        .link_fails("-T a.ld a.o b.o")
        .says("a.o:(.text+0x0): undefined")
        .says("b.o has a static definition");
}

#[test]
fn duplicate_names_both_places() {
    let scratch = with_sources(&[("a.c", "void twice(void) {}"), ("b.c", "\nvoid twice(void) {}")]);
    let run = scratch.link_fails("-T a.ld a.o b.o").says("b.c:2: multiple definition of `twice'");
    run.says("a.c:1: first defined here").says("in a.o and in b.o");
    scratch.same_as_gnu("-T a.ld a.o b.o -z muldefs");
}

#[test]
fn full_region_lists_its_largest_contents() {
    let scratch =
        with_objects(&[("a.o", ".word missing; .section .text.big; .globl font; font: .skip 300")]);
    scratch.write(
        "small.ld",
        "MEMORY { ROM : o = 0, l = 256 } SECTIONS { .text : { *(.text*) } > ROM }",
    );
    let run = scratch.link_fails("-T small.ld a.o").says("region `ROM' overflowed by 48 bytes");
    run.says("300  .text.big (font) in a.o").says("undefined reference to `missing'");
}

#[test]
fn overflow_gives_place_value_and_range() {
    let scratch =
        with_objects(&[("a.o", ".byte 0; .byte far"), ("b.o", ".data; .globl far; far:")]);
    let run = scratch
        .link_fails("-T a.ld a.o b.o")
        .says("a.o:(.text+0x1): relocation truncated to fit: R_ARM_ABS8");
    run.says("symbol `far' defined in .data section in b.o").says("32768");
}

#[test]
fn reference_to_discarded_section_is_an_error() {
    let scratch =
        with_objects(&[("a.o", ".word gone; .section .exit, \"a\"; .globl gone; gone: .word 0")]);
    scratch.write("drop.ld", "SECTIONS { /DISCARD/ : { *(.exit) } }");
    scratch
        .link_fails("-T drop.ld a.o")
        .says("`gone' referenced in section `.text' of a.o: defined in discarded section `.exit'");
}

#[test]
fn libraries_warn_of_their_symbols() {
    let scratch = with_objects(&[
        ("a.o", ".word _read"),
        (
            "b.o",
            ".globl _read, _write; _read: _write: .word 0\n.section .gnu.warning._read; .asciz \"no input\"\n\
                 .section .gnu.warning._write; .asciz \"no output\"",
        ),
    ]);
    scratch
        .try_link(Linker::Tenon, "-T a.ld a.o b.o")
        .succeeds()
        .says("no input")
        .never_says("no output");
    scratch.same_as_gnu("-T a.ld a.o b.o");
    scratch.link_fails("-T a.ld a.o b.o --fatal-warnings");
}

#[test]
fn missing_entry_is_a_warning() {
    let scratch = with_objects(&[("a.o", ".word 0")]);
    let run = scratch.try_link(Linker::Tenon, "-T a.ld a.o -e reset").succeeds();
    run.says("cannot find entry symbol reset; defaulting to 00001000");
    assert_eq!(scratch.same_as_gnu("-T a.ld a.o -e 0x44").entry, 0x44);
}
