//! `.annotate.jump_table` and `.annotate.noreturn`, and the macros that write them.

use super::{MACROS, Verdict, assemble};
use crate::harness::{Elf, Linker, Scratch, Toolchain};

fn words(elf: &Elf, section: &str) -> Vec<u64> {
    let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)) & !1;
    elf.contents(section).chunks(if elf.is_64 { 8 } else { 4 }).map(word).collect()
}

fn source(toolchain: Toolchain) -> String {
    let (jump, leave) = if toolchain == Toolchain::Arm {
        ("add pc, r0", "bx lr")
    } else {
        ("add x0, x0, x1; br x0", "ret")
    };
    let (before, jump) = jump.rsplit_once(';').unwrap_or(("", jump));
    let function = |name: &str, body: &str| {
        format!(".section .text.{name}, \"ax\"; fn {name}; {body}; end {name}\n")
    };
    [
        function("unused", &format!("{before}; 1: {jump}; 2: {leave}; tenon_jump_table 1b, 2b")),
        function(
            "_start",
            &format!("{before}; branch: {jump}; first: bl reboot; second: bl reboot"),
        ),
        function("reboot", leave),
        function("spare", leave),
        "tenon_jump_table branch, first, spare, second; tenon_noreturn spare, reboot, elsewhere"
            .into(),
    ]
    .concat()
}

#[test]
fn annotations_decide_and_keep_nothing_alive() {
    for (toolchain, flags) in
        [(Toolchain::Arm, "-mcpu=cortex-m3 -mthumb"), (Toolchain::AArch64, "")]
    {
        let scratch = Scratch::new(toolchain);
        assemble(
            &scratch,
            flags,
            &source(toolchain).replace("tenon_noreturn spare, reboot,", "tenon_noreturn"),
        );
        scratch
            .link_fails("a.o --verify=cfg")
            .says("`_start' runs off its end")
            .says("tenon-annotate.h");

        assemble(&scratch, flags, &source(toolchain));
        scratch.tenon("-r a.o -o partial.o").succeeds();
        for input in ["a.o", "partial.o"] {
            let elf = scratch.link(format!("{input} --verify=cfg"));
            assert_eq!(words(&elf, ".annotate.jump_table").len(), 3 + 5);
            let elf = scratch.link(format!("{input} --verify=cfg --gc-sections"));
            assert!(elf.find_symbol("spare").is_none() && elf.find_symbol("unused").is_none());
            let [branch, first, second, reboot] =
                ["branch", "first", "second", "reboot"].map(|name| elf.address(name) & !1);
            assert_eq!(words(&elf, ".annotate.jump_table"), [branch, 2, first, second]);
            assert_eq!(words(&elf, ".annotate.noreturn"), [reboot]);
            assert!(!elf.section(".annotate.noreturn").is_allocated());
            let verdict = Verdict::new(&scratch, "tenon.elf");
            assert_eq!(
                (verdict.is_sound().list("undecided").len(), verdict.jumps("resolved")),
                (0, 1)
            );
        }
    }
}

#[test]
fn a_wrong_annotation_is_a_finding() {
    let scratch = Scratch::arm();
    assemble(
        &scratch,
        "-mcpu=cortex-m3 -mthumb",
        "fn _start; 1: add pc, r0; 2: movw r0, #1; b .; end _start; tenon_jump_table 1b, 2b + 2",
    );
    scratch.link_fails("a.o --verify=cfg").says("inside an instruction");
    assemble(
        &scratch,
        "",
        "fn _start; b .; end _start; .section .annotate.jump_table; .word _start, 0xffffffff, gone",
    );
    scratch.link_fails("a.o --verify=cfg").says("a count is wrong");
}

#[test]
fn the_macros_work_in_c_with_either_compiler() {
    let source = r#"
        #include "tenon-annotate.h"
        volatile int sink;
        void *volatile next;
        __attribute__((noinline)) void reboot(void) { sink = 1; }
        TENON_NORETURN(reboot);
        void start(void) {
            next = sink ? &&one : &&two;
            TENON_GOTO(next, one, two);
        one: sink = 5;
        two: reboot();
            __builtin_unreachable();
        }"#;
    for (toolchain, flags, triple) in [
        (Toolchain::Arm, "-mcpu=cortex-m3 -mthumb", "thumbv7m-none-eabi"),
        (Toolchain::AArch64, "-fno-pie", "aarch64-none-elf"),
    ] {
        let scratch = Scratch::new(toolchain);
        for (compile, target) in [
            (Scratch::compile as fn(&Scratch, &str, String, &str), flags.to_owned()),
            (Scratch::clang, format!("--target={triple}")),
        ] {
            compile(&scratch, "a.c", format!("{target} -O2 -Wall -Werror -I{MACROS}"), source);
            compile(
                &scratch,
                "b.S",
                format!("{target} -I{MACROS}"),
                "#include \"tenon-annotate.h\"\ntenon_noreturn start",
            );
            assert_eq!(
                scratch
                    .try_link(Linker::Tenon, "a.o b.o -e start --verify=cfg -z noexecstack")
                    .succeeds()
                    .text(),
                ""
            );
            let elf = scratch.elf("tenon.elf");
            assert_eq!(words(&elf, ".annotate.jump_table")[1], 2);
            assert_eq!(
                words(&elf, ".annotate.noreturn"),
                ["reboot", "start"].map(|name| elf.address(name) & !1)
            );
            assert!(Verdict::new(&scratch, "tenon.elf").list("undecided").is_empty());
        }
    }
}
