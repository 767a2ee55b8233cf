//! Code whose use of the stack can be counted by eye.

use super::{Report, assembled};
use crate::harness::Scratch;

fn thumb(cpu: &str, link: &str, source: &str) -> Report {
    let scratch = Scratch::arm();
    assembled(&scratch, &format!("-mcpu={cpu} -mthumb"), &format!("-e f {link}"), source);
    Report::new(&scratch, "--root f*")
}

const LEAF: &str = "fn leaf; sub sp, #100; add sp, #100; bx lr; end leaf";

#[test]
fn a_tail_call_does_not_keep_the_frame() {
    let report = thumb(
        "cortex-m3",
        "",
        &format!(
            "fn f; push {{r4, lr}}; bl leaf; pop {{r4, pc}}; end f
            fn f_tail; push {{r4, lr}}; pop {{r4, lr}}; b leaf; end f_tail
            fn f_if; push {{r4, lr}}; cmp r0, #0; itt eq; popeq {{r4, lr}}; beq leaf; pop {{r4, pc}}; end f_if
            fn f_else; push {{r4, lr}}; cmp r0, #0; it eq; popeq {{r4, pc}}; bl leaf; pop {{r4, pc}}; end f_else
            fn f_ping; push {{r4, lr}}; pop {{r4, lr}}; cbz r0, 1f; b f_pong; 1: bx lr; end f_ping
            fn f_pong; sub sp, #24; add sp, #24; b f_ping; end f_pong
            {LEAF}"
        ),
    );
    let bounds = ["f", "f_tail", "f_if", "f_else", "f_ping"].map(|root| report.bound(root));
    assert_eq!(bounds, [108, 100, 100, 108, 24]);
    assert_eq!(report.path("f_tail"), ["f_tail", "leaf"]);
}

#[test]
fn code_may_run_on_into_its_neighbour_or_jump_into_its_middle() {
    let report = thumb(
        "cortex-m3",
        "",
        "fn f; push {r0-r3}
        fn second; push {r4, lr}; middle: sub sp, #40; add sp, #40; pop {r4, pc}; end second
        fn f_middle; push {r4-r7}; b middle; end f_middle
        fn f_last; push {r4, lr}; blx r0; end f_last
        fn unrelated; sub sp, #400; add sp, #400; bx lr; end unrelated",
    );
    assert_eq!((report.bound("f"), report.bound("f_middle")), (64, 56));
    assert_eq!(report.path("f_middle"), ["f_middle", "middle"]);
    assert_eq!(report.root("f_last")["bytes"], 8);
}

#[test]
fn a_veneer_is_a_frame_on_the_path() {
    let source = "fn f; push {r4, lr}; bl far; pop {r4, pc}; end f
        .section .far, \"ax\"; fn far; bx lr; end far";
    let report = thumb("cortex-m0", "--section-start=.far=0x20000000", source);
    // It saves r0 to load the address.
    assert_eq!(report.bound("f"), 12);
    assert_eq!(report.path("f"), ["f", "__far_veneer"]);
    let report = thumb(
        "cortex-m3",
        "--section-start=.far=0x20000000",
        &source.replace("bx lr", "push {lr}; pop {pc}"),
    );
    assert_eq!((report.bound("f"), report.path("f")), (12, vec!["f", "__far_veneer", "far"]));
}

#[test]
fn a_new_stack_is_counted_from_its_top() {
    let source = format!(
        "fn f; ldr r0, =0x20008000; mov sp, r0; bl leaf; b .; .pool; end f
        fn f_msr; ldr r0, [r1]; msr msp, r0; push {{r0}}; bl leaf; b .; end f_msr
        {LEAF}"
    );
    let report = thumb("cortex-m3", "", &source);
    assert_eq!((report.bound("f"), report.bound("f_msr")), (100, 104));
}

#[test]
fn what_cannot_be_counted_is_named() {
    let report = thumb(
        "cortex-m3",
        "--defsym rom=0x9001",
        "fn f; 1: push {r0}; subs r0, #1; bne 1b; b .; end f
        fn f_register; mov r7, sp; sub sp, sp, r0; mov sp, r7; bx lr; end f_register
        fn f_spilled; sub sp, #8; mov r1, sp; subs r1, r0; str r1, [sp]; bl g; ldr sp, [sp]; b .; end f_spilled
        fn f_jump; bx r0; end f_jump
        fn f_rom; push {lr}; bl rom; pop {pc}; end f_rom
        fn g; bx lr; end g",
    );
    for root in ["f", "f_register", "f_spilled"] {
        assert_eq!(report.reasons(root), [format!("alloca in {root}")]);
    }
    assert_eq!(report.reasons("f_jump"), ["indirect-call in f_jump"]);
    assert_eq!(report.reasons("f_rom"), ["missing-code in rom"]);
}

#[test]
fn a32_frames_count_floating_point_registers_and_alignment() {
    let scratch = Scratch::arm();
    let source = "fn f; push {r4, lr}; vpush {d8-d15}; sub sp, sp, #0x1000; blx g
        add sp, sp, #0x1000; vpop {d8-d15}; pop {r4, pc}; end f
        .thumb; fn g; mov r0, sp; bic r1, r0, #7; mov sp, r1; push {r0}; pop {r0}; mov sp, r0; bx lr; end g";
    assembled(&scratch, "-mcpu=cortex-a9 -mfpu=neon", "-e f", source);
    assert_eq!(Report::new(&scratch, "").bound("f"), 8 + 64 + 4096 + 4 + 4);
}

#[test]
fn aarch64_frames_may_be_large_aligned_or_scalable() {
    let scratch = Scratch::aarch64();
    let source = "fn f; paciasp; stp x29, x30, [sp, #-32]!; mov x29, sp
            mov x12, #0x2340; movk x12, #1, lsl #16; sub sp, sp, x12; bl g
            mov sp, x29; ldp x29, x30, [sp], #32; autiasp; ret; end f
        fn g; str q8, [sp, #-16]!; mov x10, sp; sub x9, sp, #16; and sp, x9, #-64
            mov sp, x10; ldr q8, [sp], #16; ret; end g
        fn scalable; addvl sp, sp, #-2; addvl sp, sp, #2; ret; end scalable";
    assembled(&scratch, "-march=armv8.3-a+sve", "-e f", source);
    let report = Report::new(&scratch, "--root f --root scalable");
    assert_eq!(report.bound("f"), 32 + 0x12340 + 16 + 16 + 48);
    assert_eq!(report.reasons("scalable"), ["alloca in scalable"]);
}
