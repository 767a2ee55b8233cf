//! `--verify=cfg`, and the graph behind it.

use super::{Verdict, assemble};
use crate::harness::{Linker, Scratch, Toolchain};

#[test]
fn each_way_of_going_astray_is_found() {
    let scratch = Scratch::arm();
    let source = "
        fn _start; push {lr}; bl stop; end _start
        fn stop; b .; end stop
        fn falls; adds r0, #1; end falls
        fn returns; bx lr; end returns
        fn after_call; bl returns; end after_call
        fn sometimes; cmp r0, #0; it eq; bxeq lr; end sometimes
        fn into_pool; ldr r0, =0x12345678; .pool; end into_pool
        fn to_data; b table; end to_data
        fn halfway; b wide + 2; end halfway
        fn wide; movw r0, #0x1234; bx lr; end wide
        fn middle; b wide + 4; end middle
        .type table, %object; table: .word 1, 2; .size table, 8";
    assemble(&scratch, "-mcpu=cortex-m3 -mthumb", source);
    let wrong = ["falls", "after_call", "sometimes", "into_pool", "to_data", "halfway"];
    for linker in [Linker::Gnu, Linker::Lld, Linker::Tenon] {
        scratch.try_link(linker, "a.o").succeeds();
        assert_eq!(Verdict::new(&scratch, linker.output()).functions("findings"), wrong);
    }
    let run = scratch.link_fails("a.o --verify=cfg");
    assert_eq!(run.stderr.matches("error: ").count(), wrong.len());
    run.says("a.o:(.text+0x8): `falls' runs off its end into `returns'")
        .says("lands in data, at `table'")
        .says("inside an instruction, at `wide+0x2'");
    scratch.link_fails("a.o --verify=cfg -s").says("`falls'");
    scratch.link("a.o --verify=xom,pac");
}

#[test]
fn debug_information_says_which_calls_do_not_return() {
    let scratch = Scratch::arm();
    let flags = "-mcpu=cortex-m3 -mthumb";
    assemble(&scratch, flags, "fn reboot; bx lr; end reboot");
    let source = "struct pair { int a, b; } pair;
        __attribute__((noreturn)) void reboot(void);
        void _start(void) { pair.b = 1; reboot(); }";
    scratch.compile("b.c", format!("{flags} -O2"), source);
    scratch.link_fails("b.o a.o --verify=cfg").says("when `reboot' returns");
    for version in [4, 5] {
        scratch.compile("b.c", format!("{flags} -O2 -gdwarf-{version}"), source);
        scratch.link("b.o a.o --verify=cfg");
        scratch.link("b.o a.o --verify=cfg --threads=1");
    }
}

#[test]
fn a32_and_a64_functions_may_not_run_on() {
    for (toolchain, work, leave) in
        [(Toolchain::Arm, "add r0, r0, #1", "bx lr"), (Toolchain::AArch64, "nop", "ret")]
    {
        let scratch = Scratch::new(toolchain);
        let source = |end: &str| {
            format!(
                "fn _start; bl f; b .; end _start; fn f; {work}; {end}; end f; fn g; {leave}; end g"
            )
        };
        assemble(&scratch, "", &source(""));
        scratch.link_fails("a.o --verify=all").says("`f' runs off its end into `g'");
        assemble(&scratch, "", &source(leave));
        assert_eq!(scratch.try_link(Linker::Tenon, "a.o --verify=all").succeeds().text(), "");
    }
}

#[test]
fn doubts_are_apart_from_findings() {
    let scratch = Scratch::arm();
    let source = "fn _start; push {lr}; blx r0; end _start
        fn computed; push {r4}; add pc, r1; nop; pop {r4}; bx lr; end computed";
    assemble(&scratch, "-mcpu=cortex-m0 -mthumb", source);
    assert_eq!(scratch.try_link(Linker::Tenon, "a.o --verify=all").succeeds().text(), "");
    assert_eq!(
        Verdict::new(&scratch, "tenon.elf").is_sound().functions("undecided"),
        ["_start", "computed"]
    );
    scratch.tenon("verify tenon.elf").succeeds().says("Undecided:").never_says("Findings:");
}

/// A dense `switch` in a loop, with enough live values that the table's address may be spilled.
const SWITCH: &str = "
    volatile int sink;
    __attribute__((noreturn, noinline)) void stop(void) { for (;;) sink = 0; }
    __attribute__((noinline)) int other(int x) { return sink + x; }
    int start(const unsigned char *code, int a, int b, int c) {
        for (int d = sink, e = sink, f = sink, g = sink;;) switch (*code++) {
        case 0: a += other(b); break;
        case 1: b ^= other(c); break;
        case 2: c -= other(d);
        case 3: d *= e; break;
        case 4: e = other(f) + g; break;
        case 5: return a + b + c + d + e + f + g;
        case 6: f = other(a) << 2; break;
        case 7: g |= other(g); break;
        case 9: sink = a; break;
        case 10: sink = b * c; break;
        case 11: sink = other(sink); break;
        default: stop();
        }
    }";

/// Offsets from the next table also lead into the function, so only the guard tells where one ends.
#[test]
fn a_table_ends_where_its_guard_says() {
    let scratch = Scratch::aarch64();
    let source = "fn _start; str x0, [sp]; subs x0, x0, #1; b.hi 3f; ldr x1, [sp]
            adrp x2, table; add x2, x2, :lo12:table; 1: adr x3, 1b; ldrsw x1, [x2, x1, lsl #2]; add x3, x3, x1; br x3
            2: bti j; 3: b .; end _start
        .section .rodata; table: .word 2b - 1b, 2b - 1b, 3b - 1b";
    assemble(&scratch, "-march=armv8.5-a", source);
    scratch.link("a.o --verify=bti");
    assert_eq!(Verdict::new(&scratch, "tenon.elf").jumps("resolved"), 1);
    assemble(&scratch, "-march=armv8.5-a", &source.replace("#1;", "#2;"));
    scratch.link_fails("a.o --verify=bti").says("no `bti j'");
}

#[test]
fn compilers_jump_tables_are_resolved() {
    let targets = [
        (Toolchain::Arm, "-mcpu=cortex-m0 -mthumb", "thumbv6m-none-eabi"),
        (Toolchain::Arm, "-mcpu=cortex-m3 -mthumb", "thumbv7m-none-eabi"),
        (Toolchain::Arm, "-mcpu=cortex-a7 -marm", "armv7a-none-eabi"),
        (Toolchain::AArch64, "", "aarch64-none-elf"),
    ];
    let mut resolved = 0;
    for (toolchain, flags, triple) in targets {
        let scratch = Scratch::new(toolchain);
        let library = scratch.tool("gcc", format!("{flags} -print-libgcc-file-name"));
        for (is_gcc, level) in [true, false]
            .into_iter()
            .flat_map(|it| ["-O0", "-Os", "-O2", "-O2 -fpie"].map(|level| (it, level)))
        {
            if is_gcc {
                scratch.compile("a.c", format!("{flags} -fno-pie {level}"), SWITCH);
            } else {
                scratch.clang("a.c", format!("--target={triple} -fshort-enums {level}"), SWITCH);
            }
            scratch.link_with(Linker::Gnu, format!("a.o -e start {library}"));
            let verdict = Verdict::new(&scratch, "gnu.elf");
            assert!(
                verdict.is_sound().list("undecided").is_empty(),
                "{triple} {level}, GCC: {is_gcc}\n{:#}",
                verdict.0
            );
            resolved += verdict.jumps("resolved");
        }
    }
    assert!(resolved >= 28, "only {resolved} of the programs have a table");
}
