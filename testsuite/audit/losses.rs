//! A capability that gets out of the audit's sight may be in any variable, and one that stays in
//! sight is only where it was seen to go.

use super::{LINK, program};
use crate::harness::{Run, Scratch};

const LOADS_FROM_BOX: &str = "got c0, box ; ldr c0, [c0, #0]";

/// `main` is the entry, and so start-up code. It runs `setup` and then `evil`.
fn world(setup: &str, evil: &str) -> Scratch {
    program(&format!(
        r#"function main ; bl setup ; bl evil ; ret c30 ; end main
           function setup ; sub csp, csp, #32 ; {setup} ; add csp, csp, #32 ; ret c30 ; end setup
           function evil ; {evil} ; ret c30 ; end evil
           function put ; str c1, [c0, #0] ; ret c30 ; end put
           function put_c20 ; str c20, [c0, #0] ; ret c30 ; end put_c20
           function put_stacked ; ldr c1, [csp, #0] ; str c1, [c0, #0] ; ret c30 ; end put_stacked
           function copy ; ldr c2, [c1, #0] ; str c2, [c0, #0] ; ret c30 ; end copy
           function peek ; ldr w0, [c0] ; ret c30 ; end peek
           function relay ; b peek ; end relay
           function key_in_c1 ; got c1, key ; ret c30 ; end key_in_c1
           function pair ; b key_in_c1 ; end pair
           variable key, 16
           variable box, 16
           variable spare, 48
           variable count, 4
           .section .data.rel.ro, "aw"
           .p2align 4
           .globl pool
           pool: ; .chericap box ; .chericap key
           object names, 16 ; .chericap count
           .data
           object hook, 16 ; .chericap put
           object own, 16 ; .chericap count"#
    ))
}

fn judge(setup: &str, evil: &str, from: &str) -> Run {
    let run = world(setup, evil).tenon(format!("{LINK} --forbid-reach {from}=key"));
    Run { command: format!("{setup}\n{evil}\n{}", run.command), ..run }
}

const THROUGH_A_LOCAL: &str =
    "got c1, key ; str c1, [csp, #0] ; mov c1, csp ; got c0, box ; bl copy";

#[test]
fn every_way_out_of_sight_makes_a_load_unknown() {
    let then_store = |before: &str| format!("{before} ; got c0, box ; str c1, [c0, #0]");
    let helper = |body: &str| {
        format!(
            ".pushsection .text.helper ; function helper ; {body} ; ret c30 ; end helper ; .popsection"
        )
    };
    let out_parameter = helper("got c1, key ; str c1, [c0, #0]");
    let hooked = ".pushsection .data ; object getter, 16 ; .chericap helper ; .popsection
                  got c2, getter ; ldr c2, [c2, #0]";
    let many = "cbz x0, 1f ; got c1, spare+\\n ; 1:";
    for setup in [
        THROUGH_A_LOCAL.into(),
        then_store(&format!("{out_parameter} ; mov c0, csp ; bl helper ; ldr c1, [csp, #0]")),
        "got c2, hook ; ldr c2, [c2, #0] ; got c0, box ; got c1, key ; blr c2".into(),
        then_store("got c1, key ; mrs c2, ctpidr_el0 ; str c1, [c2, #0] ; ldr c1, [c2, #0]"),
        then_store("got c1, key ; msr ctpidr_el0, c1 ; mrs c1, ctpidr_el0"),
        then_store("adr c1, pool ; ldr c1, [c1, x2, lsl #4]"),
        "adr c0, box ; mrs c2, ddc ; scvalue c0, c2, x0 ; got c1, key ; str c1, [c0, #0]".into(),
        then_store("adr c0, key ; mrs c2, ddc ; scvalue c1, c2, x0"),
        then_store("got c1, key ; str c1, [csp, #0] ; ldr c1, [csp, x2, lsl #4]"),
        then_store("bl pair"),
        then_store(&format!(
            "{} ; got c1, key ; str c1, [csp, #0] ; mov c29, csp ; bl helper",
            helper("ldr c1, [c29, #0]")
        )),
        then_store(&format!("{} ; bl helper ; mov c1, c19", helper("got c19, key"))),
        then_store(&format!("{} ; {hooked} ; blr c2 ; mov c1, c0", helper("got c0, key"))),
        format!("{out_parameter} ; {hooked} ; got c0, box ; blr c2"),
        "got c1, key ; str c1, [csp, #0] ; got c0, box ; bl put_stacked".into(),
        "got c1, key ; cbz x2, 1f ; got c0, spare ; 1: ; bl put".into(),
        "got c1, key ; got c0, box ; bl put_c20+4".into(),
        "got c1, key ; svc #0".into(),
        // More capabilities meet in one register than are told apart.
        then_store(&format!(
            ".irp n, {} ; {many} ; .endr ; cbz x0, 1f ; got c1, key ; 1:",
            Vec::from_iter((0..40).map(|it| it.to_string())).join(",")
        )),
    ] {
        judge(&setup, LOADS_FROM_BOX, "evil")
            .fails()
            .says("it is unknown whether `evil' keeps")
            .says("`evil+0x8' loads a capability from memory that other code may write")
            .says("where it is not followed");
    }
    judge("got c20, key ; got c0, box ; bl put_c20", LOADS_FROM_BOX, "evil").fails().says("breaks");
}

#[test]
fn the_message_names_the_load_and_the_store() {
    let setup = "got c1, key ; mov c0, c5 ; bl put";
    judge(setup, "got c1, box ; mov c0, csp ; bl copy", "evil")
        .fails()
        .says("`evil' -> `copy' -> `setup' -> `key'")
        .says("`copy' loads a capability from memory")
        .says("`setup+0x10' stores or hands on a capability where it is not followed, by way of `put'");
}

#[test]
fn a_variable_may_hold_what_is_out_of_sight() {
    judge(THROUGH_A_LOCAL, "", "box").fails().says("it is unknown whether `box' keeps");
    judge(THROUGH_A_LOCAL, "", "count").succeeds();
}

#[test]
fn integers_constants_and_the_own_frame_are_safe_whatever_is_lost() {
    for evil in [
        "got c0, box ; ldr x0, [c0]",
        "got c0, names ; ldr c0, [c0, #0] ; ldr w0, [c0]",
        "got c0, count ; sub csp, csp, #16 ; str c0, [csp, #0] ; bl peek
         ldr c0, [csp, #0] ; add csp, csp, #16",
    ] {
        judge(THROUGH_A_LOCAL, evil, "evil").succeeds();
    }
}

#[test]
fn variables_are_safe_while_the_capability_stays_in_sight() {
    let evil = "got c0, own ; ldr c1, [c0, #0] ; got c2, box ; str c1, [c2, #0] ; ldr c0, [c2, #0]";
    for setup in [
        "got c0, key ; ldr w1, [c0] ; str w1, [c0]",
        "got c0, key ; bl relay",
        "got c0, key ; str c0, [csp, #0] ; bl peek ; ldr c0, [csp, #0] ; bl peek",
        "got c0, spare ; got c1, key ; bl put",
        "bl pair ; ldr w0, [c1]",
        // Others get out of sight.
        "got c0, key ; bl peek ; got c1, count ; str c1, [csp, #0] ; mov c1, csp ; got c0, box ; bl copy",
        "mrs c2, ddc ; scvalue c2, c2, x3 ; strb w0, [c2]",
    ] {
        judge(setup, evil, "evil").succeeds();
    }
}

#[test]
fn a_stripped_image_is_not_all_start_up_code() {
    let scratch = program(
        r#"function main ; adr c5, __rela_dyn_start ; got c1, key ; bl put ; ret c30
           put: ; str c1, [c0, #0] ; ret c30
           .section .evil, "ax"
           function evil ; got c0, box ; ldr c0, [c0, #0] ; ret c30
           variable box, 16
           .section vault, "aw"
           object key, 16 ; .zero 16"#,
    );
    scratch.link(format!("{LINK} -s"));
    scratch
        .tenon("audit tenon.elf --forbid-reach .evil=vault")
        .fails()
        .says("it is unknown whether");
}

#[test]
fn start_up_code_is_trusted_with_ddc() {
    let store = "mrs c2, ddc ; scvalue c0, c2, x3 ; scvalue c1, c2, x4 ; bl put";
    judge(store, LOADS_FROM_BOX, "evil").fails().says("a capability that may be to anything");
    judge(&format!("adr c5, __rela_dyn_start ; {store}"), LOADS_FROM_BOX, "evil").succeeds();
}
