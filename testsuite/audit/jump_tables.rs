//! `switch` as Morello Clang compiles it. Each case calls a function of its own, and is reached
//! only if the table is read to its end and no further.

use super::{LINK, json, program};

const JUMP: &str = "
    adr c1, 10f
    ldrb w9, [c20, x8]
    add c1, c1, x9, uxtx #2
    cvtp x8, c1
    br x8";

/// `before` leaves an index from 0 to 3 in x8, and the table's address in c20.
#[track_caller]
fn has_four_cases(before: &str, jump: &str) {
    // In code without a size, what nothing leads to is not checked. Each case lands in data.
    let scratch = program(&format!(
        "function main
            adrp c20, 20f
            add c20, c20, :lo12:20f
            {before}
            {jump}
        9: ; ret c30
        10: ; b 30f
        11: ; b 31f
        12: ; b 32f
        13: ; b 33f
        14: ; b 34f
        object landing, 20
        30: ; .word 0 ; 31: ; .word 0 ; 32: ; .word 0 ; 33: ; .word 0 ; 34: ; .word 0
        function other ; ret c30 ; end other
        .section .rodata
        20: ; .byte 0, 1, 2, 3, 4"
    ));
    scratch.link(LINK);
    let verdict = json(&scratch, "verify --json --checks=cfg tenon.elf");
    assert_eq!(verdict["indirect_jumps"]["resolved"], 1, "{before}\n{verdict:#}");
    let findings = verdict["findings"].as_array().unwrap().iter();
    let landings: Vec<_> =
        findings.map(|it| it["message"].as_str().unwrap().rsplit('`').next().unwrap()).collect();
    assert_eq!(landings, ["landing'", "landing+0x4'", "landing+0x8'", "landing+0xc'"], "{before}");
}

#[test]
fn the_jump_may_be_to_an_address_or_a_capability() {
    let guard = "cmp w0, #3 ; b.hi 9f ; mov w8, w0";
    has_four_cases(guard, JUMP);
    let to_capability = "
        adr c1, 10f + 1
        ldrb w9, [c20, x8]
        add c1, c1, x9, uxtx #2
        br c1";
    has_four_cases(guard, to_capability);
}

#[test]
fn the_tables_address_may_go_round_a_loop() {
    let before = "
    1:
        mov c21, c20
        mov x20, #0
        bl other
        mov c20, c21
        cbz x0, 1b
        cmp x0, #3
        b.hi 9f
        mov x8, x0";
    has_four_cases(before, JUMP);
}

#[test]
fn other_comparisons_may_lie_between_the_index_and_its_own() {
    let before = "
        ldr w9, [c0]
        add w9, w9, #7
        mov w8, w9
        cmp x1, x2
        b.hi 9f
        cmp w9, #3
        b.hi 9f";
    has_four_cases(before, JUMP);
}

#[test]
fn an_index_that_cannot_be_out_of_range_has_no_comparison() {
    for index in [
        "mov w9, #2 ; cmp x0, #9 ; csinc w9, w9, w9, lo ; and x8, x9, #0xff",
        "and w9, w0, #2 ; lsr x10, x1, #63 ; orr w8, w9, w10",
        "and w8, w0, #2 ; bfxil w8, w1, #31, #1",
        "and w9, w0, #2 ; ldrh w10, [c1] ; orr w8, w9, w10, lsr #15",
        "ubfx w8, w0, #4, #2",
    ] {
        has_four_cases(index, JUMP);
    }
}
