//! `.eh_frame` and its index.

use super::listed;
use crate::harness::{Linker, Scratch, Toolchain};

fn function(name: &str, directives: &str) -> String {
    format!(
        ".cfi_sections .eh_frame\n.section .text.{name},\"ax\"\n.globl {name}\n{name}: .cfi_startproc
        {directives}\nnop\n.cfi_endproc\n"
    )
}

#[test]
fn records_of_removed_code_go_and_equal_cies_are_shared() {
    let scratch = Scratch::aarch64();
    scratch.assemble("a.o", &(function("_start", "bl kept") + &function("dead", "")));
    scratch.assemble("b.o", &function("gone", ".cfi_signal_frame"));
    scratch.assemble("c.o", &function("kept", "nop; .cfi_def_cfa_offset 16"));
    scratch.assemble("end.o", ".section .eh_frame,\"a\"\n.balign 4\n.word 0");
    let elf =
        scratch.same_as_gnu("-maarch64linux --gc-sections --eh-frame-hdr a.o end.o b.o c.o end.o");
    let count = |word| listed(&scratch, "--debug-dump=frames", &elf, word).len();
    assert_eq!((count(" CIE"), count(" FDE"), count("ZERO terminator")), (1, 2, 1));
    assert_eq!(elf.section(".eh_frame_hdr").size, 12 + 2 * 8);
}

#[test]
fn exceptions_are_caught_through_the_index() {
    let scratch = Scratch::aarch64();
    let source = r#"extern "C" int puts(const char *);
        struct Guard { ~Guard() { puts("unwound"); } };
        [[gnu::noinline]] void fail() { Guard guard; throw 7; }
        int main() { try { fail(); } catch (int code) { return code - 7; } return 1; }"#;
    scratch.compile("main.cpp", "-O1 -fPIE -ffunction-sections", source);
    let elf = scratch.driver_same_as_gnu("g++", "-static-pie -Wl,--gc-sections main.o");
    scratch.run_user("", &elf).succeeds().says("unwound");
}

/// A CIE with this augmentation and an FDE, whose addresses are absolute.
fn absolute_records(letters: &str, cie_data: &str, fde_data: &str) -> String {
    // ld misplaces the operand of `DW_CFA_set_loc` in a record that it has to lengthen.
    let advance = if letters.is_empty() { ".byte 0x44" } else { ".byte 1\n.dc.a middle" };
    format!(
        ".text\nstart: nop\nmiddle: nop\nroutine: nop\n.section .eh_frame,\"aw\"\n.balign 8
        cie: .4byte 1f - 0f\n0: .4byte 0\n.byte 1\n.asciz \"{letters}\"\n.byte 1, 0x7c, 14\n{cie_data}
        .byte 0x0c, 13, 0\n.balign 8, 0\n1:
        .4byte 1f - 0f\n0: .4byte 0b - cie\n.dc.a start, 8\n{fde_data}
        {advance}\n.byte 0x0e, 8\n.balign 8, 0\n1:"
    )
}

#[test]
fn absolute_pointers_become_relative_where_the_output_moves() {
    for (toolchain, word) in [(Toolchain::Arm, 4), (Toolchain::AArch64, 8)] {
        let scratch = Scratch::new(toolchain);
        let pointer = format!(".byte {word}\n.dc.a routine");
        scratch.assemble("a.o", &absolute_records("", "", ""));
        scratch.assemble("b.o", &absolute_records("zR", ".byte 1, 0", ".byte 0"));
        let all = format!(".byte {}, 0\n.dc.a routine\n.byte 0, 0", word + 3);
        scratch.assemble("c.o", &absolute_records("zPLR", &all, &pointer));
        scratch.assemble("d.o", &absolute_records("zL", ".byte 1, 0", &pointer));
        let emulation = if word == 8 { "-maarch64elf" } else { "" };
        for inputs in ["a.o", "b.o", "c.o", "d.o", "a.o b.o c.o d.o"] {
            scratch.same_as_gnu(format!("{emulation} -e 0 --eh-frame-hdr {inputs}"));
            let elf = scratch.same_as_gnu(format!("{emulation} -shared --eh-frame-hdr {inputs}"));
            assert_eq!(listed(&scratch, "-r", &elf, "RELATIVE"), [""; 0]);
        }
    }
}

#[test]
fn an_unreadable_section_is_copied_and_leaves_the_index_without_a_table() {
    let scratch = Scratch::aarch64();
    scratch.assemble("a.o", &function("_start", ""));
    scratch.assemble("bad.o", ".section .eh_frame,\"a\"\n.4byte 8, 0, 0x77777777");
    let arguments = "-maarch64linux --eh-frame-hdr bad.o a.o";
    assert_eq!(scratch.same_as_gnu(arguments).section(".eh_frame_hdr").size, 8);
    scratch
        .try_link(Linker::Tenon, arguments)
        .says("error in bad.o(.eh_frame); no .eh_frame_hdr table");
}

#[test]
fn overlapping_records_cannot_be_indexed() {
    let scratch = Scratch::aarch64();
    scratch.assemble("a.o", &(function("_start", "") + &function("other", "")));
    let script = "SECTIONS { OVERLAY 0 : { .a { *(.text._start) } .b { *(.text.other) } } }";
    scratch.write("a.ld", script);
    scratch
        .link_fails("-T a.ld --eh-frame-hdr a.o")
        .says(".eh_frame_hdr refers to overlapping FDEs");
}

#[test]
fn set_loc_keeps_its_address_in_a_record_that_grows() {
    let scratch = Scratch::arm();
    let source = absolute_records("", "", "").replace(".byte 0x44", ".byte 1; .dc.a middle");
    scratch.assemble("a.o", &source);
    let library = scratch.link("-shared --eh-frame-hdr a.o");
    let wanted = format!("DW_CFA_set_loc: {:08x}", library.address("middle"));
    assert_eq!(listed(&scratch, "--debug-dump=frames", &library, "set_loc"), [wanted]);
}
