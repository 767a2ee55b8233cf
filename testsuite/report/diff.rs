//! `tenon diff`, on maps and on ELF files.

use super::{LINK, MAIN, assemble, firmware};
use crate::harness::{Linker, Scratch};

/// `old` and `new`, each as `.json` and as GNU ld's `.elf`.
fn two_builds(change: impl Fn(&str) -> String) -> Scratch {
    let scratch = firmware();
    for (name, source) in [("old", MAIN.into()), ("new", change(MAIN))] {
        assemble(&scratch, "main.o", &source);
        scratch.link(format!("{LINK} --report={name}.json"));
        scratch.write(&format!("{name}.elf"), scratch.link_with(Linker::Gnu, LINK).data);
    }
    scratch
}

#[test]
fn what_grew_and_what_moved() {
    let scratch = two_builds(|source| {
        source.replace("function tick;", "function tick; .space 32;").replace("256, 4", "200, 4")
    });
    for files in ["old.json new.json", "old.elf new.elf", "old.elf new.json", "old.json new.elf"] {
        scratch
            .tenon(format!("diff {files}"))
            .succeeds()
            .says(" +32 B (+14.81%), ")
            .says(" -56 B (-21.21%)")
            .says("| `.bss` | 256 | 200 | -56 |")
            .says("<summary>2 symbols changed in size</summary>")
            .says("| `buffer` | 256 | 200 | -56 |\n| `tick` | 2 | 34 | +32 |")
            .says("from `main` to `table` |");
    }
    scratch
        .tenon("diff old.json new.json")
        .says("### `tenon.elf`: `FLASH` +32 B")
        .says("| `RAM` | 264 | 208 | -56 | 816 | 20.3% |")
        .says("<summary>1 file changed in size</summary>");
    scratch
        .tenon("diff --rows 1 old.json new.json")
        .says("| 1 more | | | +32 |")
        .never_says("`tick`");
    scratch
        .tenon("diff old.elf new.elf")
        .says("| Flash | 216 | 248 | +32 |\n| RAM | 264 | 208 | -56 |");
    scratch.tenon("diff new.elf new.elf").succeeds().says("### `new.elf`: the same size");
}

#[test]
fn symbols_come_go_and_change_section() {
    let scratch = two_builds(|source| {
        source.replace("counter", "total").replace(".rodata.table", ".data.table")
    });
    scratch
        .tenon("diff old.json new.json")
        .says("| `counter` | 4 | – | -4 |")
        .says("| `total` | – | 4 | +4 |")
        .says("| `.text` → `.data` |");
}

#[test]
fn static_symbols_of_one_name_are_told_apart_by_file() {
    let scratch = firmware();
    for (name, sizes) in [("old", [8, 16]), ("new", [16, 8])] {
        for (file, size) in ["a.o", "b.o"].into_iter().zip(sizes) {
            assemble(&scratch, file, &format!("object state, .bss.state, {size}"));
        }
        scratch.link(format!("{LINK} --no-gc-sections a.o b.o --report={name}.json"));
    }
    let run = scratch.tenon("diff old.json new.json").succeeds();
    run.says("| `state in a.o` | 8 | 16 | +8 |").says("| `state in b.o` | 16 | 8 | -8 |");
}

#[test]
fn names_cannot_break_the_table() {
    let scratch = two_builds(|source| source.replace("table", "_ZN1aorES_"));
    scratch.tenon("diff old.json new.json").says("| `a::operator\\|(a)` | – | 40 | +40 |");
    let map = scratch.read_text("new.json").replace("a::operator|(a)", "`</details>\\n[x](y)");
    scratch.write("new.json", map);
    scratch.tenon("diff old.json new.json").says("| `'</details> [x](y)` | – | 40 | +40 |");
}

#[test]
fn bad_files_are_named() {
    let scratch = firmware();
    let elf = scratch.link(format!("{LINK} --report=good.json"));
    let good = scratch.read_text("good.json");
    let cases: [(Vec<u8>, &str); 6] = [
        (good[..good.len() / 2].into(), "not a map from --report=FILE.json"),
        (good.replace("\"version\":1", "\"version\":2").into(), "has version 2"),
        (good.replace("\"file\":1", "\"file\":99").into(), "there is no files[99]"),
        (good.replace("0x8000000", "8000000").into(), "is not an address"),
        (elf.data[..100].into(), "damaged ELF file"),
        (scratch.read("main.o"), "not a linked image"),
    ];
    for (contents, message) in cases {
        scratch.write("bad", contents);
        scratch.tenon("diff good.json bad").fails().says("bad: ").says(message);
    }
    scratch.tenon("diff missing good.json").fails().says("cannot read missing");
}

#[test]
fn no_numbers_in_a_map_make_it_panic() {
    let scratch = firmware();
    scratch.link(format!("{LINK} --report=good.json"));
    let good = scratch.read_text("good.json");
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..30 {
        let fields = good.split(',').map(|field| match field.split_once(':') {
            Some((key @ ("\"size\"" | "\"used\"" | "\"length\""), value))
                if random.u8(..4) == 0 =>
            {
                let close = value.trim_start_matches(|letter: char| letter.is_ascii_digit());
                format!("{key}:{}{close}", random.choice([0, 1 << 63, u64::MAX]).unwrap())
            }
            Some((key @ "\"address\"", _)) if random.u8(..4) == 0 => {
                format!("{key}:\"{:#x}\"", random.choice([0, u64::MAX]).unwrap())
            }
            _ => field.into(),
        });
        scratch.write("odd.json", fields.collect::<Vec<_>>().join(","));
        scratch.tenon("diff good.json odd.json").succeeds();
        scratch.tenon("diff odd.json good.json").succeeds();
    }
}
