//! `--stack-limit` on a link.

use crate::harness::{Linker, Scratch};

fn program() -> Scratch {
    let scratch = Scratch::arm();
    let source = r#"
        __attribute__((noipa)) static void deep(void) { volatile char bytes[400]; bytes[0] = 0; }
        void (*hook)(void) = deep;
        void task(void) { deep(); hook = 0; }
        void hooked(void) { hook(); hook = 0; }"#;
    scratch.compile("a.c", "-mcpu=cortex-m3 -mthumb -Os -g", source);
    scratch
}

#[test]
fn a_link_fails_one_byte_over_the_limit() {
    let scratch = program();
    // Stripping hides nothing from the check, and changes nothing in memory.
    for strip in ["", "-s", "-x"] {
        let elf = scratch.link(format!("a.o -e task {strip} --stack-limit task=408"));
        assert_eq!(elf.find_symbol("deep").is_some(), strip.is_empty());
        let run = scratch.link_fails(format!(
            "a.o -e task {strip} --stack-limit task=0x400 --stack-limit=task=407"
        ));
        run.says("stack of `task' needs 408 bytes, which exceeds its limit of 407 by 1")
            .says("408  deep");
    }
}

#[test]
fn no_bound_is_a_failure_until_hints_give_one() {
    let scratch = program();
    scratch
        .link_fails("a.o -e task --stack-limit hooked=4096")
        .says("unbounded")
        .says("a.c:5")
        .says("--stack-hints");
    scratch.write("hints.toml", "[calls]\nhooked = ['deep']");
    let run = scratch
        .try_link(Linker::Tenon, "a.o -e task --stack-limit hooked=408 --stack-hints=hints.toml");
    assert_eq!(run.succeeds().text(), "");
    scratch
        .link_fails("a.o -e task --stack-limit hooked=400 --stack-hints=hints.toml")
        .says("by 8");
}

#[test]
fn a_limit_that_guards_nothing_is_refused() {
    let scratch = program();
    scratch.link_fails("a.o -e task --stack-limit tsak=400").says("no function `tsak'");
    scratch.link_fails("a.o -r --stack-limit task=400").says("cannot be used with -r");
    scratch.link_fails("a.o -e task --stack-limit task").says("--stack-limit");
}
