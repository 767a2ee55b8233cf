//! Code that counts on what lies beside it, although no relocation says so.

use super::{SCRIPT, in_order, link, thumb};
use crate::harness::{Linker, Scratch};

/// Asks for `names` backwards, and says whether they kept the distances that GNU ld gives them.
fn stay_together(scratch: &Scratch, objects: &str, names: &str) -> bool {
    scratch.write("order", Vec::from_iter(names.split(' ').rev()).join("\n"));
    let distances = |linker, options: &str| {
        let elf = scratch.link_with(linker, format!("-T link.ld main.o {objects} {options}"));
        let addresses: Vec<_> = names.split(' ').map(|name| elf.address(name)).collect();
        Vec::from_iter(addresses.iter().map(|address| address.wrapping_sub(addresses[0])))
    };
    distances(Linker::Tenon, "--symbol-ordering-file=order") == distances(Linker::Gnu, "")
}

#[test]
fn a_last_call_runs_on_if_its_callee_may_return() {
    for (call, callee, runs_on) in [
        ("bl callee", "bx lr", true),
        ("bl callee", "push {lr}; ldr lr, [r0]; pop {pc}", true),
        ("bl callee", "b.w reset", true),
        ("blx r0", "b .", true),
        ("bl callee", "bl next; fn next; bx lr", true),
        ("bl callee", "b .", false),
        ("bl callee", "bl next; fn next; b .", false),
        ("bl callee", "ldm r0, {r4, lr}; bx lr", false),
        ("bx lr; bl callee", "bx lr", false),
    ] {
        let scratch = thumb(&format!("fn callee; {callee}"));
        let source = format!(
            r#"__attribute__((naked)) void head(void) {{ __asm("push {{r4, lr}}; {call}"); }}
            __attribute__((naked)) void tail(void) {{ __asm("pop {{r4, pc}}"); }}"#
        );
        let flags = "-mcpu=cortex-m3 -Os -ffunction-sections -fno-toplevel-reorder";
        scratch.compile("naked.c", flags, &source);
        assert_eq!(stay_together(&scratch, "naked.o", "head tail"), runs_on, "{call}: {callee}");
    }
}

/// Distributions strip the compiler's signature from their libraries.
#[test]
fn code_without_a_signature_is_free_if_its_last_call_cannot_return() {
    for ending in ["push {r4, lr}; bl fail", "pop {r4, pc}; bl resume", "bl fail; bl resume"] {
        let callees = "fn stop; b .; fn resume; bx lr; fn fail; push {r4, lr}; bl stop";
        let scratch = thumb(&format!("{callees}; fn head; {ending}; fn tail; bx lr"));
        assert!(!stay_together(&scratch, "", "head tail"), "{ending}");
    }
}

#[test]
fn a_reference_without_a_relocation_holds_all_that_it_passes() {
    for (first, last) in [
        ("b.n . + 8; nop", "bx lr; nop"),
        ("ldr r0, [pc, #4]; bx lr", "bx lr; nop"),
        ("bx lr; nop", "b.n . - 8; nop"),
        ("bx lr; nop", "ldr.w r0, [pc, #-12]; bx lr"),
    ] {
        let scratch =
            thumb(&format!("fn a, 4; {first}; fn b, 4; bx lr; nop; fn c, 4; {last}; fn d; bx lr"));
        assert!(stay_together(&scratch, "", "a b c"), "{first} and {last}");
        assert!(!stay_together(&scratch, "", "c d"), "{first} and {last}");
    }
}

#[test]
fn code_runs_on_through_data_that_it_does_not_load() {
    for (ending, runs_on) in [
        ("movs r0, #1; .short 0x3001", true),
        ("bl skip; .word 5", true),
        ("ldr r0, =0x12345678; bl skip; .ltorg", false),
    ] {
        let scratch =
            thumb(&format!("fn skip; add lr, #4; bx lr; fn head; {ending}; fn tail; bx lr"));
        assert_eq!(stay_together(&scratch, "", "head tail"), runs_on, "{ending}");
    }
}

#[test]
fn a_computed_jump_holds_the_code_behind_it() {
    let scratch = thumb("fn jump; add pc, r0; nop; fn a; bx lr; fn b; bx lr; fn c; bx lr");
    assert!(stay_together(&scratch, "", "jump a b c"));
}

#[test]
fn an_addend_holds_the_sections_that_it_takes_a_branch_across() {
    for target in ["c - 4", "a + 4"] {
        let scratch =
            thumb(&format!("fn user; b.w {target}; fn a; bx lr; fn b; bx lr; fn c; bx lr"));
        assert!(stay_together(&scratch, "", "a b c"), "{target}");
        assert!(!stay_together(&scratch, "", "user a"), "{target}");
    }
}

#[test]
fn symbols_that_the_script_subtracts_keep_their_distance() {
    let scratch = thumb("fn a; bx lr; fn b; bx lr; fn c; bx lr");
    assert!(!stay_together(&scratch, "", "a b c"));
    scratch.write("link.ld", format!("{SCRIPT} size = c - a;"));
    assert!(stay_together(&scratch, "", "a b c"));
}

/// Firmware copies a routine to RAM like this before it erases flash.
#[test]
fn functions_whose_distance_is_measured_keep_it() {
    for user in [
        "long user(void) { return (char *)routine_end - (char *)routine; }",
        "__attribute__((noipa)) long span(char *from, char *to) { return to - from; }
        long user(void) { return span((char *)routine, (char *)routine_end); }",
        "void user(volatile char *to) {
            for (char *from = (char *)routine; from < (char *)routine_end;) *to++ = *from++;
        }",
    ] {
        for flags in ["-mcpu=cortex-m3 -Os", "-mcpu=cortex-m3 -O0", "-mcpu=cortex-m0 -O2"] {
            let scratch = thumb("");
            let source = format!(
                "int routine(int x) {{ return x + 2; }} int helper(int x) {{ return x + 3; }}
                void routine_end(void) {{}} {user}"
            );
            let all_flags = format!("{flags} -ffunction-sections -fno-toplevel-reorder");
            scratch.compile("copy.c", all_flags, &source);
            let names = "routine helper routine_end";
            assert!(stay_together(&scratch, "copy.o", names), "{flags} {user}");
            scratch.write("order", "user");
            let elf = link(&scratch, "copy.o --symbol-ordering-file=order");
            assert_eq!(in_order(&elf, "routine user"), "user routine");
        }
    }
}
