//! Generated programs and scripts must behave in QEMU as they do when GNU ld links them, with every
//! strategy, with `--icf` and with `-Oz`.

mod cores;
mod program;
mod script;

use fastrand::Rng;
use serde_json::{Value, json};

use self::cores::{CORES, Core};
use self::program::Program;
use crate::harness::{Linker, Scratch, seeds};

/// In this order, since some write what later ones read.
const WAYS: [&str; 9] = [
    "--layout-strategy=pack",
    "--layout-strategy=optimal",
    "--layout-strategy=call-graph --layout-problem=problem.json",
    "--layout-solution=solution.json --report=old.json",
    "--previous-layout=old.json",
    "--symbol-ordering-file=order",
    "--icf=safe",
    "-Oz",
    "-Oz --icf=all --symbol-ordering-file=order",
];

/// Returns the arguments of the link.
fn build(scratch: &Scratch, random: &mut Rng, core: &Core) -> String {
    let (script, symbols) = script::generate(random, core);
    let flags = format!(
        "{} -O1 -ffreestanding -fno-asynchronous-unwind-tables -fno-unwind-tables",
        core.flags
    );
    let own_flags = if random.u8(..3) == 0 { "-fPIC" } else { "" };
    let collection = if random.u8(..4) == 0 { "" } else { "--gc-sections" };
    let program = Program::generate(random, core, &symbols);
    scratch.write("link.ld", script);
    scratch.compile("parts.s", core.flags, &program.assembly);
    scratch.compile("start.c", &flags, include_str!("start.c"));
    scratch.compile("main.c", format!("{flags} {own_flags} -fdata-sections"), &program.main());
    scratch.compile("library.c", format!("{flags} -fno-toplevel-reorder"), &program.library);
    scratch.archive("library.a", "library.o");
    let mut names = program.names;
    random.shuffle(&mut names);
    scratch.write("order", names.join("\n"));
    let inputs = if random.bool() { "parts.o library.a" } else { "library.a parts.o" };
    format!("-T link.ld start.o main.o {inputs} {collection}")
}

/// Shuffles the blocks of each run, and leaves small gaps before some.
fn solve(problem: &Value, random: &mut Rng) -> Value {
    let range = |it: &Value| {
        let [start, end] =
            ["start", "end"].map(|key| it["sections"][key].as_u64().unwrap() as usize);
        start..end
    };
    let mut order: Vec<_> = (0..problem["sections"].as_array().unwrap().len()).collect();
    let mut gaps = Vec::new();
    for run in problem["runs"].as_array().unwrap() {
        let mut blocks: Vec<_> = run["blocks"].as_array().unwrap().iter().map(range).collect();
        random.shuffle(&mut blocks);
        gaps.push(json!({ "section": blocks[0].start, "before": random.u8(..8) }));
        order.splice(range(run), blocks.into_iter().flatten());
    }
    json!({ "version": 1, "order": order, "gaps": gaps })
}

fn behaves_alike(seed: u64) {
    let (mut random, core) = (Rng::with_seed(seed), &CORES[seed as usize % CORES.len()]);
    let scratch = Scratch::new(core.toolchain);
    let arguments = build(&scratch, &mut random, core);
    let expected = scratch.boot(core.machine, &scratch.link_with(Linker::Gnu, &arguments));
    assert!(expected.contains("bss_end%8"), "seed {seed} stops early:\n{expected}");
    for way in WAYS {
        if way.contains("solution.json") {
            let problem = serde_json::from_slice(&scratch.read("problem.json")).unwrap();
            scratch.write("solution.json", solve(&problem, &mut random).to_string());
        }
        let run = scratch.try_link(Linker::Tenon, format!("{arguments} {way}"));
        assert_eq!(run.code, Some(0), "seed {seed}: {run}");
        // Giving up would pass too, so it must not have.
        run.never_says("nothing is folded").never_says("cannot be kept");
        let found = scratch.try_boot(core.machine, &scratch.elf("tenon.elf")).text();
        let mut lines = found.lines();
        for wanted in expected.lines() {
            let line = lines.next();
            let may_differ =
                wanted.ends_with('-') || wanted.starts_with("own") && way.contains("--icf=all");
            assert!(
                may_differ || line == Some(wanted),
                "seed {seed}, {way}: {line:?} for {wanted:?}"
            );
        }
    }
}

#[test]
fn programs_behave_alike_with_every_strategy() {
    seeds(8).for_each(behaves_alike);
}

#[test]
#[ignore = "slow"]
fn many_programs_behave_alike_with_every_strategy() {
    seeds(200).for_each(behaves_alike);
}
