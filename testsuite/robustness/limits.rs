//! What is past a stated limit is refused by name, and what is merely far apart costs nothing.

use std::os::unix::fs::MetadataExt;

use super::in_shell;
use crate::frontend::small_program;
use crate::harness::{Run, Scratch};

/// With 10 s of processor time and 2 GiB of address space.
fn confined(scratch: &Scratch, arguments: &str) -> Run {
    in_shell(scratch, "ulimit -t 10; ulimit -v 2097152;", format!("a.o helper.o {arguments}"), "")
}

#[test]
fn scripts_past_a_limit_are_refused() {
    let scratch = small_program();
    for level in 0..20 {
        let next = level + 1;
        scratch.write(&format!("n{level}.ld"), format!("INCLUDE n{next}.ld\nINCLUDE n{next}.ld\n"));
        scratch.write(&format!("n{level}.in"), format!("INPUT(n{next}.in n{next}.in n{next}.in)"));
    }
    scratch.write("n20.ld", "");
    scratch.write("n20.in", "");
    let deep =
        |open: &str, close: &str| format!("x = {}1{};", open.repeat(50_000), close.repeat(50_000));
    for script in [
        "INCLUDE case.ld".into(),
        "INPUT(case.ld)".into(),
        "GROUP(case.ld case.ld)".into(),
        "INCLUDE n0.ld".into(),
        "INPUT(n0.in)".into(),
        "INCLUDE /dev/zero".into(),
        deep("(", ")"),
        deep("-", ""),
        deep("1 + ", ""),
        deep("1 ? 1 : ", ""),
        deep("ALIGN(", ")"),
        format!("INPUT({}a.o{})", "AS_NEEDED(".repeat(50_000), ")".repeat(50_000)),
        format!(
            "VERSION {{ {{ {}a{}; }}; }}",
            "extern \"C\" { ".repeat(50_000),
            " }".repeat(50_000)
        ),
        " ".repeat(17 << 20),
        "SECTIONS { .text : { *(.text) . += 3000M; } =0xff }".into(),
    ] {
        scratch.write("case.ld", &script);
        let run = confined(&scratch, "-T case.ld");
        assert!(run.code == Some(1) && run.stderr.contains("limit"), "{script:.60}\n{run:.600}");
        assert!(run.stderr.len() < 2000, "{script:.60}: {} bytes", run.stderr.len());
    }
}

#[test]
fn command_lines_past_a_limit_are_refused() {
    let scratch = small_program();
    scratch.write("gap.ld", "SECTIONS { .text : { *(.text) . = 600M; *(.data) } }");
    scratch.write("itself", "@itself");
    scratch.write("groups", "-( ".repeat(65) + &"-) ".repeat(65));
    for arguments in [
        "@itself",
        "@/dev/zero",
        "@groups",
        "/dev/zero",
        "--retain-symbols-file=/dev/zero",
        "--symbol-ordering-file=/dev/zero",
        "-T gap.ld --emit=a.hex",
        "-Ttext=0 -Tdata=0xf0000000 --emit=a.bin --gap-fill=0",
    ] {
        confined(&scratch, arguments).fails().says("limit");
    }
}

#[test]
fn what_real_users_bring_is_within_the_limits() {
    let scratch = small_program();
    for level in 0..30 {
        scratch.write(&format!("n{level}.ld"), format!("INCLUDE n{}.ld", level + 1));
    }
    let (open, close, sum) = ("(".repeat(90), ")".repeat(90), " + 1".repeat(400));
    scratch.write("n30.ld", format!("x = {open}1{close}; y = 0{sum};"));
    let elf = scratch.link("-T n0.ld a.o helper.o");
    assert_eq!((elf.address("x"), elf.address("y")), (1, 400));
}

#[test]
fn a_gap_of_gigabytes_costs_neither_memory_nor_disk() {
    let scratch = small_program();
    for (script, options) in [
        (".text : { *(.text) } .data 0xf0000000 : { *(.data) }", "--emit=a.hex --emit=a.bin"),
        (".text : { *(.text) } .heap : { . += 3000M; }", "--emit=a.hex --emit=a.bin"),
        (".text : { *(.text) . = 3000M; *(.data) }", "--emit=a.bin"),
        (".text : { *(.text) . = 3000M; *(.data) }", "--build-id"),
        (".text : { *(.text) } .data : ALIGN(2048M) { *(.data) }", ""),
    ] {
        scratch.write("gap.ld", format!("SECTIONS {{ {script} }}"));
        let arguments = format!("-T gap.ld a.o helper.o -Map=a.map --report=a.json {options}");
        in_shell(&scratch, "ulimit -t 10; /usr/bin/time -f %M -o peak", arguments, "").succeeds();
        let kibibytes: u64 = scratch.read_text("peak").trim().parse().unwrap();
        assert!(kibibytes < 100 << 10, "{script}: {kibibytes} KiB");
        for file in ["a.out", "a.bin"].map(|name| scratch.path(name).metadata().unwrap()) {
            assert!(file.blocks() * 512 < 8 << 20, "{script} {options}: {} blocks", file.blocks());
        }
    }
}

#[test]
fn a_name_that_doubles_at_each_step_stays_mangled() {
    let scratch = small_program();
    let steps = ('0'..='9').chain('A'..='Y').map(|step| format!("S_IS{step}_S{step}_E"));
    let name = format!("_Z1fSt4pairIiiE{}", steps.collect::<String>());
    scratch.assemble("doubling.o", &format!(".word {name}, _Z1fi"));
    confined(&scratch, "doubling.o").fails().says(&name).says("`f(int)'");
}

#[test]
fn a_gap_after_code_is_not_decoded() {
    let scratch = Scratch::aarch64();
    scratch.assemble("a.o", ".globl _start; _start: bl far; b _start");
    scratch.assemble("helper.o", ".globl far; far: ret");
    scratch.write("a.ld", "SECTIONS { .text 0 : { a.o(.text) . = 0x10000000; helper.o(.text) } }");
    confined(&scratch, "-T a.ld --verify=cfg").succeeds();
}
