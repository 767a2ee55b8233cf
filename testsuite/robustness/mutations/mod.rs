//! Damaged objects, archives, scripts and images end in success or a clear error, within 10 s and
//! 2 GiB. Each case follows from its number; `MUTATIONS=1000..50000` in the environment runs others.

mod damage;

use std::fs;
use std::ops::Range;

use fastrand::Rng;

use crate::harness::{Scratch, run, tenon_path};

const SEEDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testsuite/robustness/mutations/seeds");

/// Each case takes a few of these, and of those of its machine. The `optimal` strategy is left out:
/// its search is bounded, but takes a debug build more than 10 s on sound input too.
const OPTIONS: &[&str] = &[
    "--gc-sections",
    "--gc-sections --print-gc-sections --why-live=main --why-extract",
    "-Map=out.map --cref --print-memory-usage",
    "--report=out.json --report=out.html",
    "-r",
    "--emit-relocs",
    "-pie",
    "-shared --hash-style=both",
    "-pie --pack-dyn-relocs=relr",
    "-Oz --gc-sections",
    "--icf=all",
    "--layout-strategy=call-graph --layout-trace=out.trace",
    "--layout-strategy=pack --layout-problem=out.problem",
    "--eh-frame-hdr --build-id",
    "--emit=out.hex --emit=out.uf2",
    "--emit=out.bin",
    "--verify",
    "--execute-only",
    "--stack-limit=main=512",
    "--unresolved-symbols=report-all",
    "--compress-debug-sections=zlib",
    "--sort-section=alignment --sort-common -x",
    "--enable-non-contiguous-regions",
    "--no-check-sections -N",
    "--wrap=scale -z muldefs --whole-archive",
];
const MACHINES: [(&str, &[&str]); 6] = [
    (
        "cortex-m",
        &[
            "--cmse-implib --out-implib=out.o",
            "--checksum=crc32:image_start..image_end@sum",
            "--pic-veneer",
        ],
    ),
    ("cortex-a", &["--be8", "--fix-cortex-a8 --stub-group-size=64", "--fix-v4bx-interworking"]),
    (
        "aarch64",
        &[
            "--fix-cortex-a53-835769 --fix-cortex-a53-843419",
            "-z force-bti -z pac-plt",
            "-maarch64linux",
        ],
    ),
    ("morello-globals", &["--print-capabilities", "--local-caprelocs=legacy"]),
    ("morello-interwork", &["--print-capabilities", "--verify=bounds"]),
    ("morello-tls", &["--print-capabilities", "--local-caprelocs=elf"]),
];
const COMMANDS: &[&str] = &[
    "verify image.elf",
    "verify --checks=all --forbid-calls=.text=.data --json image.elf",
    "stack image.elf --dot=out.dot",
    "stack image.elf --root=* --json",
    "allocs image.elf",
    "diff good.elf image.elf",
    "-R image.elf start.o",
];

fn cases(usual: u64) -> Range<u64> {
    let Ok(range) = std::env::var("MUTATIONS") else { return 0..usual };
    let (first, end) = range.split_once("..").expect("MUTATIONS is FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

fn link_arguments(rng: &mut Rng, own: &[&str], file: &str) -> String {
    let mut options: Vec<_> =
        (0..rng.u8(..4)).map(|_| OPTIONS[rng.usize(..OPTIONS.len())]).collect();
    options.extend(rng.choice(own).filter(|_| rng.bool()));
    // The built-in script places what the board's does not.
    let is_built_in = file != "board.ld" && rng.u8(..4) == 0;
    let inputs = if is_built_in { "@built-in.rsp" } else { "@link.rsp" };
    format!("{inputs} {}", options.join(" "))
}

/// Runs each case on one of `files`, and reports all that went wrong.
fn try_cases(usual: u64, files: &[&str]) {
    let scratch = Scratch::arm();
    scratch.run(format!("{SEEDS}/make"), ".").succeeds();
    for (machine, _) in MACHINES {
        let link = scratch.read_text(&format!("{machine}/link.rsp"));
        let built_in = link.replace("-T board.ld", "--section-start=.gnu.sgstubs=100000");
        scratch.write(&format!("{machine}/built-in.rsp"), built_in);
        let mut command = scratch.command(tenon_path(), "@link.rsp -o good.elf");
        run(command.current_dir(scratch.path(machine))).succeeds();
        scratch
            .write(&format!("{machine}/image.elf"), scratch.read(&format!("{machine}/good.elf")));
    }
    let (mut accepted, mut refused, mut wrong) = (0, 0, Vec::new());
    for case in cases(usual) {
        let rng = &mut Rng::with_seed(case);
        // The Morello programs are small, and share a third of the cases.
        let (machine, own) =
            MACHINES[if rng.u8(..3) == 0 { rng.usize(3..6) } else { rng.usize(..3) }];
        let present = files.iter().filter(|file| scratch.exists(&format!("{machine}/{file}")));
        let file = *rng.choice(present.collect::<Vec<_>>()).unwrap();
        let path = format!("{machine}/{file}");
        let original = scratch.read(&path);
        let damage = if file == "board.ld" { damage::script } else { damage::binary };
        scratch.write(&path, damage(rng, &original));
        let arguments = match file {
            "image.elf" => COMMANDS[rng.usize(..COMMANDS.len())].to_owned(),
            _ => link_arguments(rng, own, file),
        };
        let mut command = scratch.command("prlimit", "--cpu=10 --as=2147483648 --core=0");
        command.arg(tenon_path()).args(arguments.split_whitespace()).env("RUST_BACKTRACE", "0");
        let output = command.current_dir(scratch.path(machine)).output().unwrap();
        let has_output = fs::remove_file(scratch.path(machine).join("a.out")).is_ok();
        let said = String::from_utf8_lossy(&output.stderr);
        let is_clear = said.contains("error: ") || file == "image.elf" && !output.stdout.is_empty();
        // A false size must be refused before memory is sought for it.
        let is_clear = is_clear && !said.contains("error: out of memory");
        match output.status.code() {
            Some(0) if has_output || file == "image.elf" => accepted += 1,
            Some(1) if is_clear && !has_output => refused += 1,
            _ => {
                scratch.run("cp", ["-r", machine, &format!("case-{case}")]).succeeds();
                let said =
                    said.find("panicked").map_or(&*said, |at| &said[at..]).replace('\n', " ");
                let status = output.status;
                wrong.push(format!("case-{case} {path}: tenon {arguments}: {status}: {said:.300}"));
            }
        }
        scratch.write(&path, original);
    }
    println!("{accepted} accepted, {refused} refused, {} neither", wrong.len());
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    // Damage that every link survives, or none, would test little.
    assert!(accepted * 20 > refused && refused * 20 > accepted);
}

#[test]
fn objects_and_archives() {
    try_cases(300, &["main.o", "main.o", "main.o", "start.o", "classes.o", "library.a", "thin.a"]);
}

#[test]
fn scripts() {
    try_cases(200, &["board.ld"]);
}

#[test]
fn images() {
    try_cases(150, &["image.elf"]);
}
