//! Calls and vectors that would leave Thumb state on a Cortex-M.

use super::{Board, FLAGS};
use crate::harness::Scratch;

/// Assembles `label.o`, in which `label` returns 42.
fn label(board: &Board, section: &str, directive: &str) {
    let source = format!(
        ".syntax unified; .thumb; {section}; .global label; {directive}\nlabel: movs r0, #42; bx lr"
    );
    board.assemble_with("label.o", "-mcpu=cortex-m3", &source);
}

#[test]
fn a_vector_needs_a_typed_handler() {
    let board = Board::new(
        r#"
        void label(void);
        __attribute__((section(".vectors.more"), used)) void (*const more[])(void) = {[7] = label};
        int main(void) { __asm volatile("svc 0"); return 42; }"#,
    );
    label(&board, ".text", "");
    board
        .warns("label.o", "arm-state")
        .says("vector 11, `label'")
        .says("label.o")
        .says("%function");
    assert!(!board.works());
    label(&board, ".text", ".thumb_func");
    assert!(board.is_quiet("label.o").works());
}

#[test]
fn a_pointer_needs_a_typed_function_but_a_branch_does_not() {
    let through_pointer = "int label(void); int (*volatile hook)(void); int main(void) { hook = label; return hook(); }";
    let board = Board::new("int label(void); int main(void) { return label() + 0 * label(); }");
    label(&board, ".text", "");
    assert!(board.is_quiet("label.o").works());
    for flags in ["", "-mslow-flash-data"] {
        board.compile("main.c", format!("{FLAGS} {flags}"), through_pointer);
        board.warns("label.o", "arm-state").says("pointer to `label'");
        assert!(!board.works());
    }
    label(&board, ".text", ".type label, %function");
    assert!(board.is_quiet("label.o").works());
}

#[test]
fn a_kernel_may_resume_at_a_label() {
    let board = Board::new(
        "void resume(void); void *volatile stacked_pc; int main(void) { stacked_pc = resume; return 42; }",
    );
    board.assemble_with(
        "resume.o",
        "-mcpu=cortex-m3",
        ".thumb; .global resume; resume: svc #0; b .; bx lr",
    );
    board.is_quiet("resume.o");
}

#[test]
fn a_distant_call_to_a_label_works_or_is_named() {
    let board = Board::new("int label(void); int main(void) { return label() + 0 * label(); }");
    label(&board, ".section .data.code, \"awx\"", "");
    let run = board.linked("label.o").succeeds();
    assert_eq!(
        run.stderr.contains("the call to `label' would enter Arm state"),
        !board.works(),
        "{run}"
    );
    label(&board, ".section .data.code, \"awx\"", ".thumb_func");
    assert!(board.is_quiet("label.o").works());
}

#[test]
fn code_for_another_core_is_named() {
    let board = Board::new("int other(void); int main(void) { return other() + 1; }");
    board.assemble("other.o", ".global other; .type other, %function; other: mov r0, #41; bx lr");
    board.warns("other.o", "arm-state").says("the call to `other'").says("A32 code, in other.o");
    assert!(!board.works());
}

#[test]
fn other_cores_may_mix_the_states() {
    let scratch = Scratch::arm();
    scratch.assemble_with(
        "a.o",
        "-mcpu=cortex-r5",
        ".global _start, f; .type f, %function; f: bx lr; .thumb; _start: blx f; .word f",
    );
    assert_eq!(scratch.tenon("a.o").succeeds().text(), "");
}
