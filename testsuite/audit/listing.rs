//! `tenon audit`, as text and as JSON.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{LINK, json, program};

const SOURCE: &str = r#"
    function main ; got c0, config ; bl log ; ret c30 ; end main
    function log ; ldr c0, pool ; blr c1 ; ret c30 ; end log
    function owner ; got c0, key ; ret c30 ; end owner
    variable key, 32
    variable name, 8
    .section .rodata
    object banner, 5 ; .asciz "boot"
    .section .data.rel.ro, "aw"
    .p2align 4
    .globl pool
    pool: ; .chericap banner
    .data
    object config, 16 ; .chericap name"#;

fn holder<'a>(audit: &'a Value, name: &str) -> &'a Value {
    audit["holders"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap()
}

fn numbers(list: &Value) -> Vec<usize> {
    let number = |it: &Value| it.as_u64().unwrap() as usize;
    let runs = list.as_array().unwrap().iter().map(|it| match it.as_array() {
        Some(run) => number(&run[0])..=number(&run[1]),
        None => number(it)..=number(it),
    });
    runs.flatten().collect()
}

fn targets<'a>(audit: &'a Value, list: &Value) -> BTreeSet<&'a str> {
    numbers(list).iter().map(|&it| audit["capabilities"][it]["target"].as_str().unwrap()).collect()
}

#[test]
fn the_json_has_what_each_holder_reaches() {
    let scratch = program(SOURCE);
    let image = scratch.link(format!("{LINK} --report=map.json"));
    let audit = json(&scratch, "audit --json tenon.elf");
    assert_eq!(audit["version"], 1);
    let reach = |name, key| Vec::from_iter(targets(&audit, &holder(&audit, name)[key]));
    assert_eq!(
        [reach("main", "direct"), reach("main", "indirect")],
        [vec!["config"], vec!["banner", "name"]]
    );
    assert_eq!([reach("config", "direct"), reach("config", "indirect")], [vec!["name"], vec![]]);
    assert_eq!(reach("start", "indirect"), ["banner", "config", "name"]);
    let name_of = |index: &Value| &audit["holders"][index.as_u64().unwrap() as usize]["name"];
    let (main, owner) = (holder(&audit, "main"), holder(&audit, "owner"));
    assert_eq!([name_of(&main["calls"][0]), name_of(&main["unknown_in"])], ["log", "log"]);
    assert_eq!(owner["unknown_in"], Value::Null);
    let key = &audit["capabilities"][numbers(&owner["direct"])[0]];
    assert_eq!(key["base"], format!("{:#x}", image.address("key")));
    assert_eq!((&key["length"], &key["permissions"]), (&32.into(), &"rw".into()));
    assert_eq!(name_of(&key["covers"][0]), "key");

    let map: Value = serde_json::from_slice(&scratch.read("map.json")).unwrap();
    assert_eq!((&map["version"], &map["audit"]), (&1.into(), &audit));
    scratch.tenon("diff map.json map.json").succeeds();
}

#[test]
fn the_text_says_what_it_cannot_promise() {
    let scratch = program(SOURCE);
    scratch.link(LINK);
    (scratch.tenon("audit tenon.elf").succeeds())
        .says("  loads    rw config (base 0x")
        .says("  holds    rw name (base 0x")
        .says("  calls    log\n")
        .says("  unknown: `log+0x4' branches through a pointer")
        .says("All code shares one PCC")
        .says("Capabilities passed at run time are not seen");
    scratch.tenon("audit --from=own* tenon.elf").succeeds().says("rw key").never_says("config");
    scratch.tenon("audit --from=none tenon.elf").fails().says("matches `none'");
    scratch.tenon("audit main.o").fails().says("not a linked image");
}

/// Functions and objects that lead to each other at random, against a plain search of the same graph.
#[test]
fn random_programs_reach_what_a_plain_search_finds() {
    const COUNT: usize = 40;
    for seed in crate::harness::seeds(6) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut source, mut edges) =
            (String::from("function main ; ret c30 ; end main\n"), Vec::new());
        for from in 0..COUNT {
            let is_function = |node: usize| node.is_multiple_of(2);
            let own: Vec<(usize, bool)> = (0..random.usize(..3))
                .map(|_| (random.usize(..COUNT), random.bool()))
                .map(|(to, calls)| (to, calls && is_function(from) && is_function(to)))
                .collect();
            let lines = own.iter().map(|&(to, is_call)| match (is_function(from), is_call) {
                (true, true) => format!("bl n{to}\n"),
                (true, false) => format!("got c0, n{to}\n"),
                (false, _) => format!(".chericap n{to}\n"),
            });
            let lines: String = lines.collect();
            source += &match is_function(from) {
                true => format!(".text ; function n{from}\n{lines}ret c30 ; end n{from}\n"),
                false => {
                    format!(".data ; object n{from}, {}\n{lines}.zero 16\n", 16 * own.len() + 16)
                }
            };
            edges.push(own);
        }
        let scratch = program(&source);
        scratch.link(LINK);
        let audit = json(&scratch, "audit --json tenon.elf");
        for from in 0..COUNT {
            let (mut seen, mut pending, mut expected) =
                (BTreeSet::new(), vec![from], BTreeSet::new());
            while let Some(node) = pending.pop() {
                for &(to, is_call) in &edges[node] {
                    expected.extend((!is_call).then(|| format!("n{to}")));
                    pending.extend(seen.insert(to).then_some(to));
                }
            }
            let listed = holder(&audit, &format!("n{from}"));
            let found =
                ["direct", "indirect"].into_iter().flat_map(|key| targets(&audit, &listed[key]));
            assert_eq!(
                found.map(String::from).collect::<BTreeSet<_>>(),
                expected,
                "seed {seed}, n{from}"
            );
        }
    }
}

/// Each link of a chain reaches all the rest, which would be millions of entries if written out.
#[test]
fn a_long_chain_gives_a_short_answer() {
    const COUNT: usize = 3000;
    let link = |n| format!("object n{n}, 16 ; .chericap n{}\n", n + 1);
    let chain: String = (0..COUNT).rev().map(link).collect();
    let scratch = program(&format!(
        "function main ; got c0, n0 ; ret c30 ; end main ; .data\n{chain}variable n{COUNT}, 1"
    ));
    scratch.link(LINK);
    let audit = json(&scratch, "audit --json tenon.elf");
    assert_eq!(numbers(&holder(&audit, "main")["indirect"]).len(), COUNT);
    let runs = audit["holders"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["indirect"].as_array().unwrap().len());
    assert_eq!(runs.max(), Some(1));
}

#[test]
fn damaged_images_never_crash_it() {
    let scratch = program(SOURCE);
    let image = scratch.link(format!("{LINK} -n"));
    let mut random = fastrand::Rng::with_seed(14);
    for _ in 0..std::env::var("TENON_ROUNDS").map_or(60, |rounds| rounds.parse().unwrap()) {
        let mut bytes = image.data.clone();
        for _ in 0..random.usize(1..20) {
            let (at, length) = (random.usize(..bytes.len() - 8), [1, 1, 4, 8][random.usize(..4)]);
            bytes[at..at + length].fill([0, 0xff, random.u8(..)][random.usize(..3)]);
        }
        scratch.write("damaged.elf", bytes);
        for command in ["audit", "audit --forbid-reach=*=.d*", "verify"] {
            let run = scratch.tenon(format!("{command} damaged.elf"));
            assert!(matches!(run.code, Some(0 | 1)) && !run.stderr.contains("panicked"), "{run}");
        }
    }
}
