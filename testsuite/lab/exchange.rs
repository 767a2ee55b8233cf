//! The files through which other programs take part: problems, solutions, orders and traces.

use serde_json::{Value, json};

use super::{assemble, in_order, link, load, thumb};

const SOURCE: &str = "fn a; b.w in_ram; fn b; b.w c; fn c; bx lr; object x, 1, 1; object y, 8, 8
    .section .ramfunc, \"ax\"; .globl in_ram; .thumb_func; in_ram: bx lr";

#[test]
fn another_language_solves_the_problem() {
    let scratch = thumb(SOURCE);
    let default = link(&scratch, "--layout-problem=problem.json");
    assert!(default.data == link(&scratch, "").data);
    // The manual's script is run as it stands.
    let manual = include_str!("../../docs/layout.md");
    scratch.write(
        "solve.py",
        manual.split("```python\n").nth(1).unwrap().split("```").next().unwrap(),
    );
    scratch.run("python3", "solve.py").succeeds();
    assert_eq!(in_order(&default, "x y"), "x y");
    assert_eq!(in_order(&link(&scratch, "--layout-solution=solution.json"), "x y"), "y x");

    assemble(&scratch, &SOURCE.replace("8, 8", "8, 9"));
    scratch
        .link_fails("-T link.ld main.o --layout-solution=solution.json")
        .says("solution.json")
        .says("the problem of another link");
}

#[test]
fn version_1_is_still_written_and_read() {
    let scratch = thumb(SOURCE);
    scratch.write("solution.json", include_str!("solution-1.json"));
    let elf = link(
        &scratch,
        "--layout-solution=solution.json --layout-problem=problem.json --layout-trace=trace.jsonl",
    );
    assert_eq!(in_order(&elf, "a b c __in_ram_veneer x y"), "c __in_ram_veneer b a y x");
    assert_eq!(elf.address("x") - elf.address("y"), 8 + 32);
    let lines = |text: &str| {
        serde_json::Deserializer::from_str(text)
            .into_iter()
            .map(Result::unwrap)
            .collect::<Vec<Value>>()
    };
    assert_eq!(lines(&scratch.read_text("problem.json")), lines(include_str!("problem-1.json")));
    assert_eq!(lines(&scratch.read_text("trace.jsonl")), lines(include_str!("trace-1.jsonl")));

    let library = load(&scratch, "");
    let solution =
        tenon::Solution::from_json(library.problem(), include_str!("solution-1.json")).unwrap();
    assert_eq!(
        tenon::Solution::from_json(library.problem(), &solution.to_json(library.problem()))
            .unwrap(),
        solution
    );
}

#[test]
fn a_bad_solution_makes_no_image() {
    let scratch = thumb(SOURCE);
    let count = load(&scratch, "").problem().sections.len();
    for (solution, complaint) in [
        ("{".into(), "not a layout solution: EOF while parsing an object at line 1"),
        (json!({ "order": [] }).to_string(), "missing field `version`"),
        (json!({ "version": 2 }).to_string(), "has version 2, but this tenon reads 1"),
        (json!({ "version": 1, "order": [-1] }).to_string(), "not a layout solution"),
        (
            json!({ "version": 1, "order": [0] }).to_string(),
            "the layout is rejected: the order has 1 of",
        ),
        (
            json!({ "version": 1, "order": Vec::from_iter((0..count).rev()) }).to_string(),
            "has left the pattern",
        ),
    ] {
        scratch.write("solution.json", solution);
        scratch.link_fails("-T link.ld main.o --layout-solution=solution.json").says(complaint);
    }
    scratch
        .link_fails("-T link.ld main.o --layout-solution=absent.json")
        .says("cannot read absent.json");
}

#[test]
fn an_ordering_file_puts_its_symbols_first() {
    let scratch = thumb(SOURCE);
    scratch.write("order", "# hot\nreset\nc\n\n  b  \ny\nabsent\nin_ram\n");
    for options in ["", "-Oz"] {
        let run = scratch
            .tenon(format!("-T link.ld main.o --symbol-ordering-file=order {options}"))
            .succeeds();
        run.says("order:7: no such symbol: absent")
            .says("order:8: in_ram cannot move")
            .never_says("reset");
        assert_eq!(in_order(&scratch.elf("a.out"), "reset a b c x y"), "reset c b a y x");
    }
    scratch.link_fails("-T link.ld main.o --symbol-ordering-file=order --deny=symbol-ordering");
}

#[test]
fn a_trace_alone_changes_nothing() {
    let scratch = thumb(SOURCE);
    assert!(link(&scratch, "--layout-trace=trace.jsonl").data == link(&scratch, "").data);
    let lines: Vec<Value> = scratch
        .read_text("trace.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(lines[0], json!({ "event": "start", "version": 1 }));
    let island =
        lines.iter().find(|line| line["edit"]["veneers"][0]["target"] == "in_ram").unwrap();
    assert!(island["cause"].as_str().unwrap().contains("cannot reach"));
    assert_eq!(lines.last().unwrap()["rounds"], lines[lines.len() - 2]["round"]);
}

#[test]
fn options_that_would_have_no_effect_are_refused() {
    let scratch = thumb(SOURCE);
    for (options, complaint) in [
        ("-r --icf=all", "-r and --icf may not be used together"),
        ("-r --layout-strategy=pack", "-r and --layout-strategy"),
        (
            "--layout-strategy=pack --previous-layout=old.json",
            "--previous-layout may not be used with the layout strategy `pack'",
        ),
        (
            "--layout-strategy=pack --layout-solution=s.json",
            "--layout-solution and --layout-strategy",
        ),
        ("--layout-strategy=stable", "needs --previous-layout"),
        ("--previous-layout=main.o", "main.o: not a map"),
    ] {
        scratch.link_fails(format!("-T link.ld main.o {options}")).says(complaint);
    }
    assert!(scratch.link("-r -Oz main.o").data == scratch.link("-r main.o").data);
}
