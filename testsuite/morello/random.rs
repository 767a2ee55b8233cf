//! Links random programs, and judges each image by what its generator knows.

use super::generate::{Contents, Marker, Output, Pool, Problem, RAM, Style};
use super::image::{
    Capability, capabilities, capability_at, capability_in, follow, granule, padded, page_at,
    slot_loaded_at,
};
use super::object::State;
use super::{board, passes_on_emulator};
use crate::harness::{Elf, seeds};

/// The bytes that `main` spends on each target.
const CHECK_SIZE: u64 = 20;

fn is_member(problem: &Problem, name: &str) -> bool {
    match problem.output(name) {
        Some(output) => !matches!(output.contents, Contents::Data | Contents::Zeros),
        None => ![".data", ".slots", ".stack"].contains(&name),
    }
}

/// Whether the pool must stay in `.data`, since start-up code may copy that by itself.
fn ends_inside_data(problem: &Problem) -> bool {
    problem.pool == Pool::Mixed && problem.style == Style::LoadRegion
}

/// The PCC is the least exact range over code, constants, the GOT and the pool, and holds nothing else.
fn check_pcc(problem: &Problem, image: &Elf, pcc: Capability) {
    let (members, others): (Vec<_>, Vec<_>) = problem
        .order
        .iter()
        .map(|name| image.section(name))
        .partition(|it| is_member(problem, &it.name));
    let (low, high) =
        (members[0].address, members.last().unwrap().end().max(image.address("pool_end")));
    assert!(image.address("pool_variable") >= low);
    assert_eq!((pcc.base, pcc.length), (low, padded(high - low)), "the PCC");
    assert!(
        others[usize::from(ends_inside_data(problem))..].iter().all(|it| it.address >= pcc.top()),
        "the PCC reaches writable data"
    );
    assert!(image.address("variable") >= pcc.top());
    assert!(!ends_inside_data(problem) || image.address("variable") == pcc.top());
}

/// The bytes that `compiled` spends on each capability are those that `main` does.
fn check_compiled(problem: &Problem, image: &Elf) {
    let mut at = image.symbol("compiled").value & !1;
    let own = [("variable", 4, "rw"), ("handlers", 16, "r"), ("text", 6, "r")];
    for name in problem.targets.iter().map(String::as_str).chain(own.map(|it| it.0)) {
        assert_eq!(slot_loaded_at(image, at), image.address(&format!("pool_{name}")), "{name}");
        at += CHECK_SIZE;
    }
    for (name, length, kind) in own {
        let made = capability_at(image, &format!("pool_{name}"));
        assert_eq!((made.base, made.length, made.kind), (image.address(name), length, kind));
    }
    assert_eq!(capability_at(image, "handler").address(), image.symbol("compiled").value);
    let table = page_at(image, at + 4, State::C64) + u64::from(image.word_at(at + 8) >> 10 & 0xfff);
    let case = at + 32 + 4 * image.number_at(table + u64::from(problem.switch.1), 1);
    assert_eq!(image.word_at(case), 0xc2c2_53c0, "the case that returns");
}

fn check_capabilities(problem: &Problem, image: &Elf, pcc: Capability) {
    let all = capabilities(image);
    assert_eq!(all.len(), 5 + 3 * problem.targets.len());
    for it in all {
        assert!(
            it.base % granule(it.length) == 0 && it.length % granule(it.length) == 0,
            "{it:x?} is not exact"
        );
    }
    for (index, name) in (0..).zip(&problem.targets) {
        let stored = capability_at(image, &format!("slot_{name}"));
        let loaded = capability_in(
            image,
            slot_loaded_at(image, (image.symbol("main").value & !1) + CHECK_SIZE * index),
        );
        assert_eq!(stored, Capability { slot: stored.slot, ..loaded }, "{name}");
        let pooled = capability_at(image, &format!("pool_{name}"));
        assert_eq!(stored, Capability { slot: stored.slot, ..pooled }, "{name}");
        assert_eq!(stored.address(), image.symbol(name).value, "{name}");
        let owns = |output: &&Output| {
            output.marker_name().as_ref() == Some(name)
                || output.inputs.iter().any(|it| it.name == *name)
        };
        let output = problem.outputs.iter().find(owns).unwrap();
        let (section, start) = (image.section(&output.name), image.symbol(name).value);
        let expected = match (output.contents, output.inputs.iter().find(|it| it.name == *name)) {
            (Contents::Code, _) => (pcc.base, pcc.length),
            (_, Some(input)) => (start, padded(input.size)),
            (_, None) if output.marker == Some(Marker::Middle) => (start, section.end() - start),
            (_, None) => (section.address, section.size),
        };
        assert_eq!((stored.base, stored.length), expected, "{name}");
        assert_eq!(stored.kind, ["rx", "r", "r", "rw", "rw"][output.contents as usize], "{name}");
    }
}

fn check_branches(problem: &Problem, image: &Elf) {
    let mut at =
        ((image.symbol("main").value & !1) + CHECK_SIZE * problem.targets.len() as u64, State::C64);
    for (name, state) in problem.chain.iter().chain(&[("compiled".into(), State::C64)]) {
        at = follow(image, at.0, at.1);
        assert_eq!(at, (image.symbol(name).value & !1, *state), "the jump to {name}");
    }
}

/// Lays an output section out with just the padding that exact bounds need, and compares.
/// Returns the alignment that its start needs.
fn check_inside(output: &Output, image: &Elf) -> u64 {
    let (section, end) =
        (image.section(&output.name), image.address(&format!("{}_end", output.name)));
    let bounded = output.marker_name().map(|name| image.address(&name));
    let mut alignment = output.inputs.iter().map(|input| input.alignment).max().unwrap();
    let mut next = section.address;
    for (index, input) in output.inputs.iter().enumerate() {
        if output.marker == Some(Marker::Middle) && index + 1 == output.inputs.len() {
            let start = bounded.unwrap();
            assert!(
                start >= next && start - next < granule(end - next),
                "the marker in {}",
                output.name
            );
            next = start;
        }
        let is_bounded = input.has_capability && output.contents != Contents::Code;
        let needed = input.alignment.max(if is_bounded { granule(input.size) } else { 1 });
        alignment = alignment.max(if index == 0 { needed } else { 1 });
        next = next.next_multiple_of(needed);
        assert_eq!(
            image.symbol(&input.name).value & !u64::from(output.contents == Contents::Code),
            next,
            "{}",
            input.name
        );
        next += if is_bounded { padded(input.size) } else { input.size };
    }
    let veneers = image
        .symbols
        .iter()
        .filter(|it| it.name.ends_with("_veneer") && it.section == output.name)
        .count() as u64;
    let island = if veneers == 0 { 0 } else { 12 + 24 * veneers };
    assert!((next..=next + island).contains(&end), "the contents of {}", output.name);
    assert_eq!(
        section.end(),
        bounded.map_or(end, |start| start + padded(end - start)),
        "the end of {}",
        output.name
    );
    alignment.max(if bounded == Some(section.address) { granule(section.size) } else { 1 })
}

/// Nothing overlaps a capability's bounds, and no padding is larger than it must be.
fn check_layout(problem: &Problem, image: &Elf, pcc: Capability) {
    let mut next = problem.origin;
    for (index, name) in problem.order.iter().enumerate() {
        let section = image.section(name);
        let natural = [(".text", 2048), (problem.table, 8)]
            .iter()
            .find(|it| it.0 == name)
            .map_or(16, |it| it.1);
        let own = problem.output(name).map_or(natural, |output| check_inside(output, image));
        if problem.style == Style::LoadRegion && name == ".got" {
            next = RAM;
        }
        let alignment = own.max(if index == 0 { granule(pcc.length) } else { 1 });
        assert_eq!(section.address, next.next_multiple_of(alignment), "the start of {name}");
        let is_last = !problem.order[index + 1..].iter().any(|name| is_member(problem, name));
        let ends_pcc = is_member(problem, name) && is_last && !ends_inside_data(problem);
        next = if ends_pcc { pcc.top() } else { section.end() };
    }
}

#[test]
fn random_programs_are_sound_and_tight() {
    check_programs(seeds(50));
}

#[test]
#[ignore = "slow: half of the programs have a section of over 100 MiB"]
fn two_hundred_random_programs_are_sound_and_tight() {
    check_programs(0..200);
}

fn check_programs(seeds: std::ops::Range<u64>) {
    let (mut huge, mut far, mut crossing) = (0, 0, 0);
    for seed in seeds.clone() {
        let (scratch, problem) = (board(), Problem::random(seed));
        println!("seed {seed}");
        let allowed = "--deny=inexact-bounds --deny=writable-in-pcc --verify=bounds";
        let image = scratch.link(format!("{} {allowed}", problem.write(&scratch)));
        let pcc = capabilities(&image)[0];
        assert_eq!(pcc.address(), image.symbol("main").value);
        check_pcc(&problem, &image, pcc);
        check_capabilities(&problem, &image, pcc);
        check_compiled(&problem, &image);
        check_branches(&problem, &image);
        check_layout(&problem, &image, pcc);
        let has_veneer = |is_wanted: fn(&str) -> bool| {
            image.symbols.iter().any(|it| it.name.ends_with("_veneer") && is_wanted(&it.name))
        };
        huge += u64::from(image.sections.iter().any(|section| section.size > 100 << 20));
        far += u64::from(has_veneer(|name| !name.contains("64_veneer")));
        crossing += u64::from(has_veneer(|name| name.contains("64_veneer")));
    }
    println!(
        "{huge} have a section over 100 MiB, {far} a range veneer and {crossing} an interworking veneer"
    );
    assert!([huge, far, crossing].iter().all(|&count| count >= (seeds.end - seeds.start) / 20));
}

#[test]
#[cfg_attr(not(morello_qemu), ignore = "needs MORELLO_QEMU")]
fn random_programs_run_on_the_emulator() {
    // The kit's start-up code copies nothing from a load address.
    for problem in
        seeds(15).map(Problem::random).filter(|problem| problem.style != Style::LoadRegion)
    {
        let scratch = board();
        passes_on_emulator(&scratch, &scratch.link(problem.write(&scratch)));
    }
}
