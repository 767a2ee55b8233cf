//! `--verify=pac`, against QEMU's pointer authentication.

use super::{Verdict, assemble};
use crate::harness::Scratch;

#[test]
fn what_is_found_traps_and_what_passes_runs() {
    let (open, close) = ("stp x29, x30, [sp, #-16]!; bl leaf", "ldp x29, x30, [sp], #16");
    for (body, finding) in [
        (format!("paciasp; {open}; {close}; autiasp; ret"), None),
        (format!("pacibsp; {open}; {close}; retab"), None),
        (format!("paciasp; {open}; {close}; autiasp; b leaf"), None),
        (format!("cbnz xzr, 1f; paciasp; {open}; {close}; autiasp; 1: ret"), None),
        (format!("paciasp; {open}; {close}; ret"), Some("returns without authenticating")),
        (
            format!("paciasp; {open}; {close}; cbz xzr, 1f; autiasp; 1: ret"),
            Some("returns without authenticating"),
        ),
        (format!("paciasp; {open}; {close}; b leaf"), Some("makes a tail call without")),
        (format!("paciasp; {open}; {close}; autibsp; ret"), Some("with the other key")),
        (
            format!("cbz xzr, 1f; paciasp; 1: {open}; {close}; autiasp; ret"),
            Some("on some path is not signed"),
        ),
    ] {
        let scratch = Scratch::aarch64();
        // A signature is short, and may be right by chance, so the call is made at many depths.
        let start = "fn _start; mov x19, #16; 1: sub sp, sp, #16; bl f; subs x19, x19, #1; b.ne 1b; mov x0, #0; mov x8, #93; svc #0; b .; end _start";
        assemble(
            &scratch,
            "-march=armv8.3-a",
            &format!("{start}; fn f; {body}; end f; fn leaf; ret; end leaf"),
        );
        let runs = scratch.run_user("-cpu max", &scratch.link("a.o")).code == Some(0);
        assert_eq!(runs, finding.is_none(), "{body}");
        match finding {
            Some(message) => _ = scratch.link_fails("a.o --verify=pac").says(message).says("`f'"),
            None => _ = scratch.link("a.o --verify=pac"),
        }
    }
}

#[test]
fn armv8_1m_code_is_checked_too() {
    let scratch = Scratch::arm();
    let source = "int (*volatile hook)(int); static int twice(int x) { return hook(x) * 2; } int start(int x) { hook = twice; return hook(x) + 1; }";
    scratch.write("a.c", source);
    scratch.run("clang-22", "--target=thumbv8.1m.main-none-eabi -march=armv8.1-m.main+pacbti -mbranch-protection=standard -O2 -S a.c").succeeds();
    let assembly = scratch.read_text("a.s");
    let findings = |assembly: &str| {
        scratch.clang(
            "b.s",
            "--target=thumbv8.1m.main-none-eabi -march=armv8.1-m.main+pacbti",
            assembly,
        );
        scratch.link("b.o -e start");
        let verdict = Verdict::new(&scratch, "tenon.elf");
        Vec::from_iter(
            verdict
                .list("findings")
                .iter()
                .map(|it| format!("{} {}", it["check"], it["function"]).replace('"', "")),
        )
    };
    assert!(findings(&assembly).is_empty());
    let (before, twice) = assembly.split_once("\ntwice:").unwrap();
    assert_eq!(
        findings(&format!("{before}\ntwice:{}", twice.replacen("\tpacbti\t", "\tpac\t", 1))),
        ["bti twice"]
    );
    let unchecked =
        twice.replacen("\taut\tr12, lr, sp", "", 1).replacen("\tbxaut\tr12, lr, sp", "\tbx lr", 1);
    assert_eq!(findings(&format!("{before}\ntwice:{unchecked}")), ["pac twice"]);
}
