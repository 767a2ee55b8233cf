//! `-pie` and `-shared`.

use super::listed;
use crate::harness::{Linker, Scratch, Toolchain};

const POINTERS: &str =
    ".globl _start\n_start: nop\n.data\n.balign 8\ntable: .rept 70\n.dc.a _start\n.endr
    .space 4096\n.dc.a table, 0, table + 8\n.byte 0\nodd: .dc.a table";

#[test]
fn relocations_can_be_set_apart_by_their_input_section() {
    let scratch = Scratch::arm();
    scratch.assemble(
        "a.o",
        ".globl _start\n_start: .word 1f\n.section .data.early\n1: .word _start, 1b",
    );
    let script = "SECTIONS { .text : { *(.text) } .early : { *(.rel*.early) } .data : { *(.data*) } .rel.dyn : { *(.rel*) } }";
    scratch.write("a.ld", script);
    let elf = scratch.same_as_gnu("-pie --no-dynamic-linker -T a.ld a.o");
    assert_eq!((elf.section(".early").size, elf.section(".rel.dyn").size), (16, 8));
}

#[test]
fn packed_relocations_describe_the_same_words() {
    for toolchain in [Toolchain::Arm, Toolchain::AArch64] {
        let scratch = Scratch::new(toolchain);
        scratch.assemble("a.o", POINTERS);
        let elf = scratch.link("-pie --no-apply-dynamic-relocs -z pack-relative-relocs a.o");
        let (table, word) = (elf.address("table"), if elf.is_64 { 8 } else { 4 });
        let wanted = (0..70).map(|n| n * word).chain([70 * word + 4096, 72 * word + 4096]);
        let digits = 2 * word as usize;
        let wanted: Vec<_> = wanted.map(|offset| format!("{:0digits$x}", table + offset)).collect();
        let mut found = listed(&scratch, "-r", &elf, "");
        found.retain(|line| {
            line.len() == digits && line.bytes().all(|byte| byte.is_ascii_hexdigit())
        });
        assert_eq!(found, wanted);
        assert_eq!(elf.number_at(table, word as usize), elf.address("_start"));
        assert_eq!(listed(&scratch, "-r", &elf, "RELATIVE").len(), 1, "the unaligned word stays");
        assert!(elf.section(".relr.dyn").size <= 6 * word);
    }
}

#[test]
fn a_program_relocates_itself_from_packed_relocations() {
    let scratch = Scratch::aarch64();
    let source = r#"int puts(const char *); const char *volatile words[] = {"packed"}; int main(void) { return puts(words[0]) < 0; }"#;
    scratch.compile("main.c", "-fPIE", source);
    let elf =
        scratch.driver_link("gcc", Linker::Tenon, "-static-pie -Wl,-z,pack-relative-relocs main.o");
    assert_eq!(listed(&scratch, "-r", &elf, "_RELATIVE"), [""; 0]);
    scratch.run_user("", &elf).succeeds().says("packed");
}

#[test]
fn relocations_in_read_only_sections_can_be_forbidden() {
    let scratch = Scratch::aarch64();
    scratch.assemble("a.o", ".globl _start\n_start: .quad _start");
    let elf = scratch.same_as_gnu("-maarch64elf -pie a.o");
    assert_eq!(listed(&scratch, "-d", &elf, "(TEXTREL)").len(), 1);
    scratch
        .try_link(Linker::Tenon, "-pie --warn-textrel a.o")
        .succeeds()
        .says("creating DT_TEXTREL in a PIE");
    scratch
        .link_fails("-pie -z text a.o")
        .says("read-only segment has dynamic relocations")
        .says("a.o:(.text+0x0)");
}

#[test]
fn addresses_that_no_loader_can_patch_are_refused() {
    let cases = [
        (Toolchain::Arm, ".arch armv7-a\nmovw r0, #:lower16:x", "R_ARM_MOVW_ABS_NC"),
        (Toolchain::Arm, ".short x", "R_ARM_ABS16"),
        (Toolchain::Arm, ".word missing - .", "R_ARM_REL32"),
        (Toolchain::Arm, ".word v(tpoff)", "R_ARM_TLS_LE32"),
        (Toolchain::AArch64, ".word x", "R_AARCH64_ABS32"),
        (Toolchain::AArch64, "movk x0, :abs_g0_nc:x", "R_AARCH64_MOVW_UABS_G0_NC"),
        (Toolchain::AArch64, "adrp x0, x", "R_AARCH64_ADR_PREL_PG_HI21"),
        (Toolchain::AArch64, "add x0, x0, :tprel_lo12:v", "R_AARCH64_TLSLE_ADD_TPREL_LO12"),
    ];
    for (toolchain, code, name) in cases {
        let scratch = Scratch::new(toolchain);
        scratch.assemble(
            "a.o",
            &format!("{code}\n.data\n.globl x\nx: .word 0\n.section .tbss\nv: .space 4"),
        );
        scratch
            .link_fails("-shared a.o")
            .says(name)
            .says("can not be used when making a shared object");
    }
}

#[test]
fn a_version_script_limits_and_labels_what_is_exported() {
    let scratch = Scratch::aarch64();
    scratch.compile(
        "a.cpp",
        "-fPIC",
        r#"extern "C" { void get_time() {} void helper() {} } namespace api { void run(int) {} }"#,
    );
    let script =
        r#"VERSION { V1 { global: get_*; extern "C++" { "api::run(int)"; }; local: *; }; }"#;
    scratch.write("versions.ld", script);
    let elf = scratch.same_as_gnu("-maarch64linux -shared -soname vdso.so.1 a.o versions.ld");
    let names = listed(&scratch, "--dyn-syms", &elf, "@@V1");
    let mut names: Vec<_> = names.iter().filter_map(|line| line.rsplit(' ').next()).collect();
    names.sort_unstable();
    assert_eq!(names, ["_ZN3api3runEi@@V1", "get_time@@V1"]);
}

#[test]
fn plt_entries_suit_the_core() {
    let call = ".syntax unified\n.thumb\n.globl f\n.thumb_func\nf: bl outside\nb.w another\nb.w f";
    let scratch = Scratch::arm();
    for (flags, options) in
        [("-mcpu=cortex-m4", ""), ("-mcpu=cortex-a9", ""), ("-mcpu=cortex-a9 -EB", "-EB --be8")]
    {
        scratch.assemble_with("a.o", flags, call);
        let elf = scratch.same_as_gnu(format!("-shared {options} a.o"));
        assert_eq!(listed(&scratch, "-r", &elf, "JUMP_SLOT").len(), 3);
    }
    scratch.assemble_with("a.o", "-mcpu=cortex-m0", ".thumb\nbl outside");
    scratch.link_fails("-shared a.o").says("PLT entries need Thumb-2");
}

#[test]
fn plt_entries_have_landing_pads_and_authenticate_on_request() {
    let scratch = Scratch::aarch64();
    scratch.assemble("a.o", "bl outside");
    let elf = scratch.same_as_gnu("-maarch64linux -shared -z force-bti -z pac-plt a.o");
    let code = scratch.tool("objdump", "-d -j .plt tenon.elf");
    assert!(code.contains("bti\tc") && code.contains("autia1716"), "{code}");
    assert_eq!(listed(&scratch, "-d", &elf, "_PLT)").len(), 2);
}

/// GNU ld writes a local indirect function's relocation after sorting, over another.
#[test]
fn no_relocation_is_lost_when_the_plt_shares_their_section() {
    let scratch = Scratch::aarch64();
    let source = ".type f, %gnu_indirect_function\nf: bl f\nbl outside\n.data\n.quad ., outside";
    scratch.assemble("a.o", source);
    scratch.write("a.ld", "SECTIONS { .rela.dyn : { *(.rela.plt) *(.rela*) } }");
    let elf = scratch.link("-shared -T a.ld a.o");
    for kind in ["_RELATIVE", "_ABS64", "_IRELATIVE", "_JUMP_SLOT"] {
        assert_eq!(listed(&scratch, "-r", &elf, kind).len(), 1, "of {kind}");
    }
}

/// GNU ld then relocates the wrong instructions of each entry.
#[test]
fn a_pie_with_bti_has_a_sound_plt_at_any_address() {
    let scratch = Scratch::aarch64();
    scratch.assemble("a.o", ".weak outside\n.globl _start\n_start: bl outside");
    let [low, high] = ["0", "0x400000"]
        .map(|base| scratch.link(format!("-pie -z force-bti -Ttext-segment={base} a.o")));
    assert_eq!(low.contents(".plt"), high.contents(".plt"));
}

#[test]
fn orphan_relocations_come_before_those_of_the_plt() {
    let scratch = Scratch::aarch64();
    scratch.assemble("a.o", "bl outside; .data; .xword outside");
    scratch.write(
        "a.ld",
        "SECTIONS { . = 0x1000; .rela.plt : { *(.rela.plt) } .text : { *(.text) } }",
    );
    let elf = scratch.same_as_gnu("-maarch64linux -shared -T a.ld a.o");
    assert_eq!(elf.section(".rela.dyn").end(), elf.section(".rela.plt").address);
}
