//! `--forbid-calls`, as for code that runs from RAM while flash is erased.

use super::Verdict;
use crate::harness::Scratch;
use crate::lint::{Board, DATA, FLAGS, TEXT};

fn board(body: &str) -> Board {
    let board = Board::new(
        "void erase(void); void *memcpy(void *to, const void *from, unsigned size) { return to; } int main(void) { erase(); return 42; }",
    );
    let source = format!(
        r#"struct page {{ char bytes[256]; }} *volatile to, *volatile from;
        void (*volatile hook)(void);
        __attribute__((section(".fast"), noipa)) void helper(void) {{ {body} }}
        __attribute__((section(".ramfunc"))) void erase(void) {{ helper(); to = 0; }}"#
    );
    board.compile("ram.c", format!("{FLAGS} -g"), &source);
    board.script(&[TEXT, &DATA.replace("*(.data ", "*(.ramfunc) *(.fast) *(.data ")]);
    board
}

#[test]
fn the_path_to_flash_is_shown() {
    let rule = "ram.o --forbid-calls .ramfunc=.text*";
    assert!(board("from = 0;").is_quiet(rule).works());
    let board = board("*to = *from;");
    board
        .linked(rule)
        .fails()
        .says("ram.c:4: `erase' breaks --forbid-calls .ramfunc=.text*")
        .says("`erase' -> `helper' -> `__memcpy_veneer' -> `memcpy'");
    // An image keeps only the names of its output sections.
    board.is_quiet("ram.o");
    assert_eq!(
        Verdict::new(&board, "--forbid-calls .data=.text tenon.elf").functions("findings"),
        ["erase", "helper"]
    );
}

#[test]
fn what_cannot_be_followed_is_said() {
    let board = board("hook();");
    board
        .warns("ram.o --forbid-calls .ramfunc=.text", "forbid-calls-undecided")
        .says("cannot follow the indirect branch at `helper+");
    board
        .warns("ram.o --forbid-calls .ramfnuc=.text", "forbid-calls-undecided")
        .says("no section matches `.ramfnuc'");
    board.linked("ram.o --forbid-calls .ramfunc").fails().says("--forbid-calls");
}

#[test]
fn rules_are_kept_apart_and_a_long_path_is_shown_once() {
    let scratch = Scratch::arm();
    let function = |section: &str, name: &str, callee: &str| {
        format!(
            r#".section {section}, "ax"; .type {name}, %function
            {name}: push {{r4, lr}}; bl {callee}; pop {{r4, pc}}; .size {name}, . - {name}
            "#
        )
    };
    let mut source = function(".one", "one", "f0") + &function(".two", "two", "f0");
    source += &(function(".three", "three", "three") + &function(".flash", "f50", "f50"));
    source.extend((0..50).map(|it| function(".text", &format!("f{it}"), &format!("f{}", it + 1))));
    scratch.assemble("a.o", &source);
    let rules = ".one=.flash .two=.flash .three=.flash .one=.three .two=.t*";
    let options: String = rules.split(' ').map(|rule| format!(" --forbid-calls {rule}")).collect();
    let run = scratch.link_fails(format!("a.o -e 0{options}"));
    let whole: String = (0..=50).map(|index| format!(" -> `f{index}'")).collect();
    assert_eq!(run.text().matches("breaks").count(), 3);
    run.says(&format!("`one' breaks --forbid-calls .one=.flash: `one'{whole}\n"))
        .says(".two=.flash: `two' -> `f0' -> `f1' -> (as for `one') -> `f50'\n")
        .says(".two=.t*: `two' -> `f0'\n");
}
