//! Links made-up programs in many ways, and compares each result with GNU ld's.
//! `TABLE_SEEDS=FIRST..LAST` in the environment tries others than the usual few.

use fastrand::Rng;
use object::elf;

use super::program::Program;
use crate::harness::{Aspect, Linker, Scratch, Toolchain, difference_in};

const KINDS: [&str; 6] = [
    "",
    "-pie",
    "-pie --no-dynamic-linker",
    "-shared",
    "-shared -Bsymbolic",
    "-shared -Bsymbolic-functions",
];

const OPTIONS: [&str; 15] = [
    "-z nocombreloc",
    "--gc-sections",
    "--hash-style=gnu",
    "--hash-style=sysv",
    "-z now",
    "--eh-frame-hdr",
    "--emit-relocs",
    "-O1",
    "-soname libx.so.1",
    "--version-script versions",
    "-T firmware.ld",
    "--enable-new-dtags",
    "--no-apply-dynamic-relocs",
    "-z pac-plt",
    "-z force-bti",
];
/// How many of those are not for AArch64 alone.
const COMMON_OPTIONS: usize = 12;

const VERSIONS: &str =
    "ONE { global: s0*; xs1_y; local: xxs*; }; TWO { global: xs*; s2_; } ONE; EMPTY { } TWO;";

/// In the manner of U-Boot: some relocations are set apart by name, and much is discarded.
const SCRIPT: &str = "SECTIONS {
    /DISCARD/ : { *(.hash .gnu.hash .dynstr .interp .text.xs1_y .data.s3_y .note*) }
    .text 0x10000 : { *(.text*) *(.plt) *(.iplt) }
    .rodata : { *(.rodata*) *(.dynamic) }
    .early : { *(.rel*.data.rel.ro*) }
    .tdata : { *(.tdata*) }
    .tbss : { *(.tbss*) }
    .data : { *(.data*) __got_start = .; *(.got*) *(.igot*) }
    .dynsym : { *(.dynsym) }
    .rela.plt : { *(.rela.plt) }
}";

fn seeds(usual: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("TABLE_SEEDS") else { return 0..usual };
    let (first, last) = range.split_once("..").expect("TABLE_SEEDS is FIRST..LAST");
    first.parse().unwrap()..last.parse().unwrap()
}

/// `None` if GNU ld itself cannot make this link.
fn compare(scratch: &Scratch, options: &str, inputs: [&str; 2]) -> Option<Option<String>> {
    // The name of the output is a part of it, if it has versions and no other name.
    let options = format!("{options} -o out");
    let gnu = scratch.try_link(Linker::Gnu, format!("{options} {} -Map=gnu.elf.map", inputs[0]));
    if gnu.code != Some(0) || gnu.stderr.contains("assertion fail") {
        return None;
    }
    std::fs::rename(scratch.path("out"), scratch.path("gnu.elf")).unwrap();
    let ours = scratch.try_link(Linker::Tenon, format!("{options} {}", inputs[1]));
    let problem = match ours.code {
        // On Arm ld lists an indirect function whose address is taken one byte into its PLT entry.
        Some(0) => {
            let gnu = scratch.elf("gnu.elf");
            let has_entry = gnu
                .symbols
                .iter()
                .any(|symbol| symbol.kind == elf::STT_FUNC && symbol.name.starts_with('i'));
            let aspects: Vec<_> = Aspect::ALL
                .iter()
                .copied()
                .filter(|&aspect| !has_entry || aspect != Aspect::Symbols)
                .collect();
            difference_in(&aspects, &gnu, &scratch.elf("out"))
        }
        _ => Some(ours.stderr),
    };
    Some(problem.map(|problem| format!("{options} {}: {problem}", inputs[1])))
}

fn check(toolchain: Toolchain) {
    let (mut tried, mut compared, mut problems) = (0, 0, Vec::new());
    for seed in seeds(8) {
        let (scratch, mut rng) = (Scratch::new(toolchain), Rng::with_seed(seed));
        let needed = Program::assemble(&scratch, seed);
        scratch.write("versions", VERSIONS);
        scratch.write("firmware.ld", SCRIPT);
        let partial = format!("-r {} 1.o 0.o", rng.choice(["", "-X", "-x"]).unwrap());
        for linker in [Linker::Gnu, Linker::Tenon] {
            scratch.try_link(linker, format!("{partial} -o {linker:?}.o")).succeeds();
        }
        let count = if toolchain == Toolchain::Arm { COMMON_OPTIONS } else { OPTIONS.len() };
        for kind in KINDS {
            let mut extra: Vec<_> =
                OPTIONS[..count].iter().copied().filter(|_| rng.u8(..4) == 0).collect();
            // ld garbles the PLT of a PIE with BTI that does not start at 0.
            if kind.starts_with("-pie") && extra.contains(&"-T firmware.ld") {
                extra.retain(|&option| option != "-z force-bti");
            }
            let export = if kind == "-pie" && rng.bool() { "-E" } else { "" };
            let emulation = rng
                .choice(["-maarch64linux", "-maarch64elf"])
                .filter(|_| toolchain != Toolchain::Arm)
                .unwrap_or("");
            let options =
                format!("{emulation} {kind} {export} {} {needed} -e _start", extra.join(" "));
            let inputs =
                if rng.u8(..3) == 0 { ["2.o Gnu.o", "2.o Tenon.o"] } else { ["0.o 1.o 2.o"; 2] };
            let outcome = compare(&scratch, &options, inputs);
            (tried, compared) = (tried + 1, compared + usize::from(outcome.is_some()));
            if let Some(problem) = outcome.flatten() {
                problems.push(format!("seed {seed} in {}: {problem}", scratch.root().display()));
                std::mem::forget(scratch);
                break;
            }
        }
    }
    println!("{compared} of {tried} links compared");
    assert!(problems.is_empty(), "{} differences:\n{}", problems.len(), problems.join("\n"));
    assert!(compared * 3 > tried * 2, "GNU ld made only {compared} of {tried} links");
}

#[test]
fn arm_programs_link_as_with_gnu_ld() {
    check(Toolchain::Arm);
}

#[test]
fn aarch64_programs_link_as_with_gnu_ld() {
    check(Toolchain::AArch64);
}
