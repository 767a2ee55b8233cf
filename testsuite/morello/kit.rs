//! The ten programs of `kit/`, against its own checker, Morello GNU ld's answers and the emulator.

use super::{board, check_image, kit_path, passes_on_emulator};
use crate::harness::{Elf, Scratch};

const RIGHT_IN_GNU_LD: [&str; 7] = [
    "globals",
    "interwork",
    "padding-needs-veneer",
    "pcc-high-section",
    "section-bounds",
    "tls",
    "veneer-shrinks-padding",
];
const WRONG_IN_GNU_LD: [&str; 3] = ["large-object", "memory-regions", "top-level-symbol"];

fn arguments(case: &str, table: &str) -> Vec<String> {
    let file = |name: &str| kit_path("cases").join(case).join(name);
    let script = if file("link.ld").exists() { file("link.ld") } else { "board.ld".into() };
    let options =
        format!("-static --no-warn-rwx-segments --deny=all --local-caprelocs={table} start.o -T");
    options
        .split(' ')
        .map(String::from)
        .chain([script, file("main.o")].map(|path| path.display().to_string()))
        .collect()
}

fn each_image(mut test: impl FnMut(&Scratch, &Elf, &str)) {
    let scratch = board();
    for case in RIGHT_IN_GNU_LD.iter().chain(&WRONG_IN_GNU_LD) {
        for (table, section) in [("elf", ".rela.dyn"), ("legacy", "__cap_relocs")] {
            test(&scratch, &scratch.link(arguments(case, table)), section);
        }
    }
}

#[test]
fn every_program_is_sound_in_both_formats() {
    each_image(|scratch, image, table| {
        assert_ne!(image.section(table).size, 0);
        assert_eq!(image.flags, 0x1_0000);
        check_image(scratch, image).succeeds().never_says("\n0 capabilities");
    });
}

#[test]
#[cfg_attr(not(morello_qemu), ignore = "needs MORELLO_QEMU")]
fn every_program_runs_in_both_formats_on_the_emulator() {
    each_image(|scratch, image, _| passes_on_emulator(scratch, image));
}

#[test]
fn addresses_and_bounds_are_gnu_lds_where_it_is_right() {
    let scratch = board();
    for case in RIGHT_IN_GNU_LD {
        let image = scratch.link(arguments(case, "elf"));
        let capabilities = super::image::capabilities(&image).into_iter().map(|it| {
            format!(
                "capability at {:#x}: {} {:#x}+{:#x} offset {:#x}",
                it.slot, it.kind, it.base, it.length, it.offset
            )
        });
        let sections = image.sections.iter().filter(|it| it.is_allocated());
        let sections = sections
            .map(|it| format!("{} address {:#010x} size {:#010x}", it.name, it.address, it.size));
        let veneers = image.symbols.iter().filter(|it| it.name.ends_with("_veneer"));
        let veneers = veneers.map(|it| format!("{:#x} {}", it.value & !1, it.name));
        let mut ours: Vec<String> = capabilities.chain(sections).chain(veneers).collect();
        let reference =
            std::fs::read_to_string(kit_path("cases").join(case).join("reference.txt")).unwrap();
        let facts = reference
            .lines()
            .filter(|line| line.contains("0x"))
            .map(|line| line.split(" align").next().unwrap());
        let mut theirs: Vec<String> =
            facts.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
        ours.sort();
        theirs.sort();
        assert_eq!(ours, theirs, "{case}");
    }
}

#[test]
fn the_error_cases_name_their_cause() {
    for (case, name) in [
        ("addend-out-of-bounds", "`counter'"),
        ("conditional-interwork", "`a64_call'"),
        ("read-only-capability", "`.rodata'"),
    ] {
        board().link_fails(arguments(&format!("error-{case}"), "elf")).says(name);
    }
}

fn with_default_script(mut test: impl FnMut(&Scratch, &Elf)) {
    let scratch = board();
    for case in ["globals", "large-object", "section-bounds", "tls"] {
        let main = kit_path("cases").join(case).join("main.o");
        let image = scratch.link([
            "--fatal-warnings",
            "--deny=all",
            "--verify=bounds",
            "--gc-sections",
            "start.o",
            main.to_str().unwrap(),
        ]);
        test(&scratch, &image);
    }
}

#[test]
fn the_default_script_is_sound() {
    with_default_script(|scratch, image| _ = check_image(scratch, image).succeeds());
}

#[test]
#[cfg_attr(not(morello_qemu), ignore = "needs MORELLO_QEMU")]
fn the_default_script_runs_on_the_emulator() {
    with_default_script(passes_on_emulator);
}

#[test]
fn the_listing_shows_capabilities_and_explains_padding() {
    let scratch = board();
    let listing = |case| {
        let run = scratch
            .tenon([arguments(case, "elf"), vec!["--print-capabilities".into()]].concat())
            .succeeds();
        run.stdout
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n")
            .collect::<String>()
    };
    for (case, lines) in [
        (
            "globals",
            &[
                "Capabilities: 10",
                "0x40200ee0 0x40200d0c 0x6 0x2 r greeting+2",
                "0x40200e60 0x40200000 0xec0 0xa0d rx main",
            ][..],
        ),
        (
            "large-object",
            &[
                "0x40200b61 31 aligns `buffer' to 32",
                "0x40219221 31 pads `buffer' to an exact length",
                "bounds: 62 bytes",
            ],
        ),
        (
            "section-bounds",
            &[
                "0x40200b61 31 aligns `table' to 32",
                "0x40210b81 31 pads `table' to an exact length",
            ],
        ),
        (
            "pcc-high-section",
            &[
                "0x40304b61 7 pads `.constants' to an exact length",
                "0x40304b68 152 ends the PCC after `.constants'",
            ],
        ),
    ] {
        let listing = listing(case);
        assert!(lines.iter().all(|line| listing.contains(&format!("{line}\n"))), "{listing}");
    }
}

#[test]
fn the_manual_shows_what_its_example_prints() {
    let main = kit_path("cases/large-object/main.o");
    let listing = board()
        .tenon(["--print-capabilities", "start.o", main.to_str().unwrap()])
        .succeeds()
        .stdout;
    assert!(include_str!("../../docs/morello.md").contains(&listing), "{listing}");
}
