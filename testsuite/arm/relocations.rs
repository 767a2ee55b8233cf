//! Each static relocation, against GNU ld where that has it right and against the ABI elsewhere.

use super::function;
use crate::harness::{Elf, Scratch};

const SCRIPT: &str = "ENTRY(start) SECTIONS { .before 0x7000 : { . = 0xf00; *(.before) } .text 0x8000 : { *(.text) }
    .after 0x8200 : { *(.after) } .data 0x12345670 : { *(.data) } .tdata : { *(.tdata) } .tbss : { *(.tbss) } }";

fn scratch(flags: &str, code: &str) -> Scratch {
    let scratch = Scratch::arm();
    scratch.write("script.ld", SCRIPT);
    scratch.assemble_with(
        "code.o",
        flags,
        &format!(".syntax unified\n.globl start\nstart:\n{code}"),
    );
    let symbols = format!(
        r#".globl distant, small, datum, near_datum, early_datum, local_tls, zeroed_tls
        distant = 0x1234567
        small = 0x24
        .section .before, "ax"
        early_datum: .word 0
        {}bx lr
        .section .after, "ax"
        near_datum: .word 0
        {}bx lr
        .data
        .word 0, 0
        datum: .word 0
        .section .tdata, "awT"
        .balign 16
        .word 0
        local_tls: .word 1
        .section .tbss, "awT", %nobits
        zeroed_tls: .space 4"#,
        function("thumb", "early"),
        function("thumb", "late"),
    );
    scratch.assemble_with("symbols.o", flags, &symbols);
    scratch
}

const INPUTS: &str = "-T script.ld code.o symbols.o";

/// In both byte orders, and as BE8.
fn same_as_gnu(architecture: &str, code: &str) {
    for (order, options) in [("-EL", ""), ("-EB", ""), ("-EB", "--be8")] {
        let scratch = scratch(&format!("-march={architecture} {order}"), code);
        scratch.same_as_gnu(format!("{order} {options} {INPUTS}"));
    }
}

const DATA: &str = "
    .word datum, datum - 4, late, late + 2, datum - ., late - .
    .word late(target1), datum(target2), local_tls(tpoff), zeroed_tls(tpoff), zeroed_tls(tlsldo)
    .reloc ., R_ARM_PREL31, late;      .word 0x80000000
    .reloc ., R_ARM_PREL31, early;     .word 0x7ffffffc
    .reloc ., R_ARM_ABS32_NOI, late;   .word 4
    .reloc ., R_ARM_REL32_NOI, late;   .word 4
    .reloc ., R_ARM_NONE, late;        .word 7
    .hword small + 0x100
    .byte small + 1, 0";

#[test]
fn data() {
    same_as_gnu("armv7-a", DATA);
    scratch("", DATA).same_as_gnu(format!("--target1-rel --target2=abs {INPUTS}"));
}

#[test]
fn moves() {
    let pairs = ["datum", "datum - 0x7000", "late", "late - . - 8", "early - . + 0x100"]
        .map(|value| format!("movw r0, #:lower16:({value})\nmovt r0, #:upper16:({value})\n"))
        .concat();
    let bytes = "
        .thumb
        movs r0, #:upper8_15:datum
        adds r0, #:upper0_7:datum
        adds r0, #:lower8_15:datum + 0xf0
        adds r0, #:lower0_7:late\n";
    same_as_gnu("armv7-a", &format!("{pairs}{bytes}{pairs}"));
}

#[test]
fn groups() {
    let mut code = String::new();
    for (base, symbol) in
        [("pc", "distant"), ("pc", "early_datum - 8"), ("pc", "near_datum + 4"), ("sb", "datum")]
    {
        code += &format!(
            "add r0, r0, #:{base}_g0_nc:({symbol})
             add r0, r0, #:{base}_g1_nc:({symbol})
             ldr r0, [r0, #:{base}_g2:({symbol})]\n"
        );
        if (base, symbol) != ("pc", "distant") {
            code += &format!(
                "add r0, r0, #:{base}_g1:({symbol})\n add r0, r0, #:{base}_g2:({symbol})
                 ldr r0, [r0, #:{base}_g0:({symbol})]\n ldr r0, [r0, #:{base}_g1:({symbol})]
                 ldrh r0, [r0, #:{base}_g1:({symbol})]\n ldrd r0, r1, [r0, #:{base}_g2:({symbol})]
                 ldc p3, c0, [r0, #:{base}_g0:({symbol})]\n ldc p3, c0, [r0, #:{base}_g1:({symbol})]\n"
            );
        }
    }
    same_as_gnu("armv7-a", &(code + "add r0, pc, #:pc_g1:(late)"));
}

#[test]
fn short_thumb_forms() {
    let code = "
        .thumb
        .reloc ., R_ARM_THM_JUMP11, late;                .inst.n 0xe7fe
        .reloc ., R_ARM_THM_JUMP11, early;               .inst.n 0xe7fe
        .reloc ., R_ARM_THM_JUMP8, start;                .inst.n 0xd0fe
        .reloc ., R_ARM_THM_PC8, near_datum;             .inst.n 0x48ff
        .reloc ., R_ARM_THM_PC12, near_datum;            .inst.w 0xf85f0004
        .reloc ., R_ARM_THM_ALU_PREL_11_0, late;         .inst.w 0xf2af0004
        .reloc ., R_ARM_THM_ALU_PREL_11_0, early_datum;  .inst.w 0xf2af0004
        beq.w late
        beq.w early
        bf 1f, late
        bfl 1f, early
        bfcsel 1f, late, 2f, eq
        nop
        1: b.w late
        2: nop";
    same_as_gnu("armv8.1-m.main", code);
}

fn link(code: &str) -> Elf {
    scratch("-march=armv7-a", code).link(INPUTS)
}

#[test]
fn forms_that_gnu_ld_refuses_or_garbles() {
    let elf = link(
        ".reloc ., R_ARM_SBREL32, datum;         .word 4
         .reloc ., R_ARM_TLS_LE12, local_tls;    ldr r0, [r1]
         .thumb
         .reloc ., R_ARM_THM_PC12, early_datum;  .inst.w 0xf85f0004
         .reloc ., R_ARM_THM_JUMP6, next;         .inst.n 0xb3f0
         .reloc ., R_ARM_THM_ABS5, small;        ldr r0, [r1, #4]
         .globl next; next: nop",
    );
    assert_eq!(elf.word_at(0x8000), 12);
    assert_eq!(elf.word_at(0x8004), 0xe591_0014);
    assert_eq!(elf.word_at(0x8008), 0x010c_f85f);
    assert_eq!(elf.number_at(0x800c, 2), 0xb100);
    assert_eq!(elf.number_at(0x800e, 2), 0x6a88);
}

#[test]
fn a_value_that_does_not_fit_is_an_error() {
    for (name, code) in [
        ("R_ARM_ABS8", ".byte datum"),
        ("R_ARM_ABS16", ".hword datum"),
        ("R_ARM_THM_JUMP8", ".thumb\n.reloc ., R_ARM_THM_JUMP8, late\n.inst.n 0xd0fe"),
        ("R_ARM_THM_PC8", ".thumb\n.reloc ., R_ARM_THM_PC8, early_datum\n.inst.n 0x48ff"),
        ("R_ARM_LDR_PC_G0", "ldr r0, [pc, #:pc_g0:(datum)]"),
        ("group relocation", "add r0, pc, #:pc_g0:(datum)"),
    ] {
        scratch("-march=armv7-a", code).link_fails(INPUTS).says(name).says("code.o");
    }
}

#[test]
fn a_partial_link_keeps_addends() {
    let code = ".word 1f + 4\n movw r0, #:lower16:1f\n movt r0, #:upper16:1f\n b 2f
        .data\n.word 0\n1: .word 0\n.section .after, \"ax\"\n nop\n2: nop";
    let scratch = scratch("-march=armv7-a", code);
    scratch.tenon("-r symbols.o code.o -o both.o").succeeds();
    let direct = scratch.link("-T script.ld symbols.o code.o");
    assert_eq!(scratch.link("-T script.ld both.o").contents(".text"), direct.contents(".text"));
}
