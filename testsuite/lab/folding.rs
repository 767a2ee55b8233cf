//! `--icf`: what is folded, and what must not be.

use super::{SCRIPT, link, stored_size, thumb};
use crate::harness::{Elf, Linker, Scratch};

fn are_folded(elf: &Elf, a: &str, b: &str) -> bool {
    elf.address(a) == elf.address(b)
}

/// Whether `a` and `b` are folded with `safe`, and with `all`.
#[track_caller]
fn folds(source: &str) -> [bool; 2] {
    let scratch = thumb(source);
    ["--icf=safe", "--icf=all"].map(|option| are_folded(&link(&scratch, option), "a", "b"))
}

const TWINS: &str = "fn a; movs r0, #1; bx lr; fn b; movs r0, #1; bx lr\n";

#[test]
fn safe_keeps_apart_the_addresses_that_can_be_compared() {
    assert_eq!(folds(&format!("{TWINS} fn user; bl a; b.w b")), [true, true]);
    assert_eq!(folds(&format!("{TWINS} .data; .word b")), [true, true]);
    assert_eq!(folds(&format!("{TWINS} .data; .word a, b")), [false, true]);
    assert_eq!(
        folds(&format!("{TWINS} fn user; movw r0, :lower16:a; ldr r1, =b; bx lr")),
        [false, true]
    );
    assert_eq!(folds(&format!("{TWINS} .section .vectors; .word a, b")), [false, true]);
    assert_eq!(folds(&format!("{TWINS} .section .rodata._ZTV1S, \"a\"; .word a, b")), [true, true]);
    assert_eq!(folds("fn a; ldr r0, =a; bx lr; fn b; ldr r0, =b; bx lr"), [false, true]);
    let twins = TWINS.replace("fn a", "fn c").replace("fn b", "fn d");
    assert_eq!(
        folds(&format!("{twins} fn a; ldr r0, =c; bx lr; fn b; ldr r0, =d; bx lr")),
        [false, true]
    );
    assert_eq!(
        folds(&format!("{twins} fn a; b.w c; fn b; b.w d; .data; .word c, d")),
        [true, true]
    );
    let scratch = thumb(TWINS);
    scratch.write("link.ld", format!("{SCRIPT} ASSERT(a != b, \"folded\")"));
    assert!(!are_folded(&link(&scratch, "--icf=safe"), "a", "b"));
    assert!(!are_folded(&link(&thumb(TWINS), "-Oz --icf=none"), "a", "b"));
}

/// U-Boot's shell tells its kinds of input apart like this.
#[test]
fn even_all_keeps_a_function_whose_address_is_plainly_compared() {
    let source = "int a(int x) { return x + 7; } int b(int x) { return x + 7; } int c(int x) { return x + 7; }
        int (*table[])(int) = { a, b, c };
        int _start(int (**input)(int)) { return *input != a ? table[1](2) : 3; }";
    for (scratch, flags) in [
        (Scratch::arm(), "-mcpu=cortex-m0"),
        (Scratch::arm(), "-mcpu=cortex-a7"),
        (Scratch::arm(), "-mcpu=cortex-a7 -fPIC"),
        (Scratch::arm(), "-mcpu=cortex-m0 -fPIC"),
        (Scratch::aarch64(), "-fno-pic"),
        (Scratch::aarch64(), "-fpic"),
        (Scratch::aarch64(), "-fno-pic -mcmodel=large"),
        (Scratch::arm(), "-mcpu=cortex-m3 -mpure-code"),
        (Scratch::aarch64(), "-mcmodel=tiny"),
        (Scratch::aarch64(), "-fPIC"),
    ] {
        scratch.compile("main.c", format!("{flags} -O2 -fno-ipa-icf -ffunction-sections"), source);
        let elf = scratch.link("main.o --icf=all");
        assert!(!are_folded(&elf, "a", "b") && are_folded(&elf, "b", "c"), "{flags}");
    }
}

#[test]
fn a_comparison_is_seen_across_branches_and_the_stack() {
    for code in [
        "ldr r4, =a; cbnz r0, 1f; pop {r4, pc}; 1: cmp r0, r4; bx lr",
        "b 2f; 1: cmp r0, r4; bx lr; 2: ldr r4, =a; b 1b",
        "ldr r1, =a; str r1, [sp]; movs r1, #0; ldr r2, [sp]; cmp r0, r2; bx lr",
        "ldr r1, =a; teq r0, r1; bx lr",
        "ldr r1, =a; b.w same; fn same; ldr r0, [r0]; cmp r0, r1; bx lr",
    ] {
        assert_eq!(
            folds(&format!("{TWINS} fn user; {code}; .data; .word b")),
            [false; 2],
            "{code}"
        );
    }
}

#[test]
fn code_that_works_out_its_own_address_keeps_it() {
    for (code, wanted) in [
        ("1: adr r0, 1b; bx lr", [false, true]),
        ("mov r0, pc; bx lr", [false, true]),
        ("1: ldr r0, 3f; 2: add r0, pc; bx lr; .balign 4; 3: .word 1b - 2b - 3", [false, true]),
        ("1: adr r1, 1b; cmp r0, r1; bx lr", [false, false]),
        ("ldr r0, 3f; 2: add r0, pc; bx lr; .balign 4; 3: .word x - 2b - 4", [true, true]),
    ] {
        let pair = |a, b| format!("object x, 4, 4; fn {a}, 4; {code}; fn {b}, 4; {code}\n");
        assert_eq!(folds(&pair("a", "b")), wanted, "{code}");
        assert_eq!(
            folds(&(pair("c", "d") + "fn a; b.w c; fn b; b.w d")),
            wanted,
            "callers of {code}"
        );
    }
    let scratch = Scratch::aarch64();
    let function = |name| format!(".section .text.{name}, \"ax\"; {name}: adr x0, .; ret\n");
    scratch.assemble("main.o", &(function("first") + &function("a") + &function("b")));
    assert!(!are_folded(&scratch.link("main.o -e 0 --icf=safe"), "a", "b"));
}

#[test]
fn the_target_of_a_short_branch_stays_in_reach() {
    let scratch = thumb(&format!(
        r#"{TWINS} fn large; .space 4000; bx lr
        .section .gnu.linkonce.t.hop, "ax"; b.n c
        .section .gnu.linkonce.t.c, "ax"; .globl c; .thumb_func; c: movs r0, #1; bx lr"#
    ));
    scratch.write("link.ld", SCRIPT.replace("*(.rodata", "*(.gnu.linkonce.t.*) *(.rodata"));
    let elf = link(&scratch, "-Oz");
    assert!(are_folded(&elf, "a", "b") && !are_folded(&elf, "a", "c"));
}

#[test]
fn a_link_that_folding_would_break_is_left_whole() {
    let scratch = thumb(&format!("{TWINS} fn c; b.n far"));
    // The branch lies at 20, and would fall short from any further back.
    scratch.write("link.ld", format!("{SCRIPT} far = 20 + 4 + 2046;"));
    let gnu = scratch.link_with(Linker::Gnu, "-T link.ld main.o");
    scratch
        .try_link(Linker::Tenon, "-T link.ld main.o --icf=safe")
        .succeeds()
        .says("nothing is folded");
    assert_eq!(scratch.elf("tenon.elf").contents(".text"), gnu.contents(".text"));
}

#[test]
fn relocations_must_lead_to_equal_things() {
    assert_eq!(
        folds("fn a; bl c; b.w a; fn b; bl d; b.w b; fn c; b.w a; fn d; b.w b"),
        [true, true]
    );
    assert_eq!(folds("fn a; b.w c; fn b; b.w d; fn c; bx lr; fn d; bx r0"), [false, false]);
    let loads =
        |x: &str, y: &str| format!("fn a; ldr r0, ={x}; bx lr; fn b; ldr r0, ={y}; bx lr\n");
    assert_eq!(folds(&(loads("x", "y") + "object x, 4, 4; object y, 4, 4")), [false, false]);
    assert_eq!(folds(&(loads("x", "x + 1") + "object x, 4, 4")), [false, false]);
    let strings = ".section .rodata.str1.1, \"aMS\", %progbits, 1; .L1: .asciz \"one\"; .L2: .asciz \"one\"; .L3: .asciz \"two\"";
    assert_eq!(folds(&(loads(".L1", ".L2") + strings)), [true, true]);
    assert_eq!(folds(&(loads(".L1", ".L3") + strings)), [false, false]);
    assert_eq!(folds(&(loads(".L1", ".L2 + 1") + strings)), [false, false]);
}

#[test]
fn code_whose_place_matters_is_left_alone() {
    assert_eq!(
        folds("fn a; movs r0, #1; fn c; bx lr; fn b; movs r0, #1; fn d; bx r0"),
        [false, false]
    );
    assert_eq!(folds("fn a; bx lr; fn c; movs r0, #1; fn b; bx lr"), [false, false]);
    assert_eq!(
        folds("fn a; bx lr; fn large; .space 4000; fn c; b.n b; fn b; bx lr"),
        [false, false]
    );
    assert_eq!(
        folds("fn a; bx lr; fn b; .Lpatched: bx lr; .section __ex_table, \"a\"; .word .Lpatched"),
        [false, false]
    );
    let scratch = thumb(TWINS);
    for statements in ["KEEP(*(.text.a .text.b))", "*(.text.a) boundary = .; *(.text.reset)"] {
        scratch.write(
            "link.ld",
            SCRIPT.replace("*(.text .text.*)", &format!("{statements} *(.text .text.*)")),
        );
        assert!(!are_folded(&link(&scratch, "--icf=all"), "a", "b"), "{statements}");
    }
}

#[test]
fn the_most_aligned_copy_stays_and_is_named() {
    let scratch = thumb(&TWINS.replace("fn b", "fn b, 64"));
    let run = scratch
        .try_link(Linker::Tenon, "-T link.ld main.o --icf=safe --print-icf-sections")
        .succeeds();
    run.says("selected section main.o:(.text.b)")
        .says("removing identical section main.o:(.text.a)");
    assert_eq!(scratch.elf("tenon.elf").address("a") & !1, 64);
}

/// The two `catcher`s of each kind compile to the same instructions. Only their tables differ.
const CATCHERS: &str = r#"
    #include <cstdio>
    struct A {}; struct B {};
    __attribute__((noipa)) void thrower() { throw B(); }
    template <class T, int> __attribute__((noipa)) int catcher() { try { thrower(); } catch (T &) { return 1; } return 0; }
    template <int (*inner)()> int outer() { try { return inner(); } catch (...) { return 2; } }
    int main() { std::printf("%d %d %d %d\n", outer<catcher<A, 0>>(), outer<catcher<B, 0>>(), outer<catcher<A, 1>>(), outer<catcher<B, 1>>()); }
"#;

#[test]
fn functions_fold_only_if_they_catch_the_same() {
    for (scratch, flags) in
        [(Scratch::arm(), "-mcpu=cortex-a9 --specs=rdimon.specs"), (Scratch::aarch64(), "-static")]
    {
        scratch.compile("main.cpp", format!("{flags} -Os -g -ffunction-sections"), CATCHERS);
        let link = |options| {
            scratch.driver_link(
                "g++",
                Linker::Tenon,
                format!("{flags} main.o -Wl,--gc-sections,-S,{options}"),
            )
        };
        let whole = stored_size(&link("--icf=none"));
        let elf = link("--icf=all,-Oz");
        let catcher = |class, number| elf.address(&format!("_Z7catcherI1{class}Li{number}EEiv"));
        assert!(
            catcher('A', 0) == catcher('A', 1)
                && catcher('B', 0) == catcher('B', 1)
                && catcher('A', 0) != catcher('B', 0)
        );
        assert_eq!(scratch.run_user("", &elf).succeeds().text(), "2 1 2 1\n");
        assert!(stored_size(&elf) < whole);
    }
}
