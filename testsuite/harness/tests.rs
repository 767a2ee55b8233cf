//! The comparison must be able to fail, and point at the right place when it does.

use super::{Aspect, Elf, Linker, Scratch, difference, difference_in};

const SCRIPT: &str =
    "SECTIONS { .text 0x100 : { *(.text*) } .data 0x2000 : AT(0x400) { *(.data) } }";

/// GNU ld's links of one program, as it is and with `second` in place of its second object.
fn pair(second: &str, options: &str) -> (Scratch, Elf, Elf) {
    let scratch = Scratch::arm();
    scratch.write("a.ld", SCRIPT);
    scratch.assemble("first.o", ".globl _start; _start: .word 1; .data; .word 7");
    scratch.assemble("second.o", ".section .text.with_a_long_name, \"ax\"; table: .word 2, 3");
    scratch.assemble("changed.o", &format!(".section .text.with_a_long_name, \"ax\"; {second}"));
    scratch.assemble("last.o", ".globl last; last: .word 4");
    scratch.tool("ld", format!("-T a.ld first.o changed.o last.o -o changed.elf {options}"));
    let gnu = scratch.link_with(Linker::Gnu, "-T a.ld first.o second.o last.o -Map gnu.elf.map");
    let changed = scratch.elf("changed.elf");
    (scratch, gnu, changed)
}

#[test]
fn equal_links_have_no_difference() {
    let (scratch, gnu, same) = pair("table: .word 2, 3", "");
    assert_eq!(difference(&gnu, &same), None);
    assert_eq!((gnu.section(".data").lma, gnu.word_at(0x2000)), (0x400, 7));
    assert_eq!(scratch.flash_bytes(&gnu).len(), 0x304);
}

#[test]
fn a_changed_byte_is_traced_to_its_symbol_and_file() {
    let (_scratch, gnu, changed) = pair("table: .word 2, 9", "");
    let report = difference(&gnu, &changed).unwrap();
    assert!(
        report.contains("0x108 (.text+0x8, table+0x4, from second.o(.text.with_a_long_name)+0x4)"),
        "{report}"
    );
}

#[test]
fn a_changed_size_is_traced_to_the_first_symbol_that_moves() {
    let (_scratch, gnu, changed) = pair("table: .word 2, 3, 5", "");
    let report = difference(&gnu, &changed).unwrap();
    assert!(report.contains("first symbol to move is last: 0x110, GNU ld has 0x10c"), "{report}");
    assert!(difference_in(&[Aspect::Image], &gnu, &changed).is_some());
}

#[test]
fn each_aspect_is_compared() {
    for (options, expected) in [
        ("-e last", "entry is 0x10c"),
        ("--defsym extra=1", "symbol extra"),
        ("-z execstack", "the segments are"),
        ("--section-start .data=0x3000", "section .data: address is 0x3000"),
    ] {
        let (_scratch, gnu, changed) = pair("table: .word 2, 3", options);
        let report = difference(&gnu, &changed).unwrap();
        assert!(report.contains(expected), "{report}");
    }
}
