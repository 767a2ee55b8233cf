//! `--verify`, `--forbid-calls`, `tenon verify` and the execute-only warnings.

mod annotations;
mod bti;
mod execute_only;
mod flow;
mod forbid_calls;
mod libraries;
mod pac;

use serde_json::Value;

use crate::harness::{Scratch, Toolchain};

/// The folder of the annotation macros.
const MACROS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/ldscripts");

/// Assembles `a.o`. `fn NAME` opens a function and `end NAME` closes it.
#[track_caller]
fn assemble(scratch: &Scratch, flags: &str, source: &str) {
    let prelude = "
        .include \"tenon-annotate.inc\"
        .macro fn name; .globl \\name; .type \\name, %function; \\name: ; .endm
        .macro end name; .size \\name, . - \\name; .endm";
    let syntax = if scratch.toolchain == Toolchain::Arm { ".syntax unified" } else { "" };
    scratch.assemble_with(
        "a.o",
        format!("-I{MACROS} {flags}"),
        &format!("{syntax}\n{prelude}\n{source}"),
    );
}

/// What `tenon verify --json` says.
struct Verdict(Value);

impl Verdict {
    #[track_caller]
    fn new(scratch: &Scratch, arguments: &str) -> Self {
        let run = scratch.tenon(format!("verify --json {arguments}"));
        let verdict = Self(serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run}")));
        assert_eq!(verdict.0["version"], 1);
        assert_eq!(run.code, Some(i32::from(!verdict.list("findings").is_empty())), "{run}");
        verdict
    }

    fn list(&self, key: &str) -> &[Value] {
        self.0[key].as_array().unwrap()
    }

    /// The functions with findings, or with doubts.
    fn functions(&self, key: &str) -> Vec<&str> {
        self.list(key).iter().filter_map(|entry| entry["function"].as_str()).collect()
    }

    #[track_caller]
    fn is_sound(&self) -> &Self {
        assert!(self.list("findings").is_empty(), "{:#}", self.0["findings"]);
        self
    }

    fn jumps(&self, kind: &str) -> u64 {
        self.0["indirect_jumps"][kind].as_u64().unwrap()
    }
}

#[test]
fn what_cannot_be_verified_is_refused() {
    let scratch = Scratch::arm();
    assemble(&scratch, "", "fn _start; b .; end _start");
    let elf = scratch.link("a.o");
    scratch.tenon("verify tenon.elf").succeeds().says("0 findings");
    scratch.tenon("verify a.o").fails().says("a.o: not a linked image");
    scratch.tenon("verify a.s").fails().says("a.s: not an ELF file");
    scratch.tenon("verify none").fails().says("cannot read none");
    scratch.tenon("verify --execute-only=8..4 tenon.elf").fails().says("END must be above START");
    scratch.link_fails("a.o --verify=cgf").says("xom, bti, pac, cfg");
    scratch.link_fails("a.o --verify=cfg -r").says("cannot be used with -r");
    scratch.write("short.elf", &elf.data[..elf.data.len() - 50]);
    scratch.tenon("verify short.elf").fails().says("damaged");
}

/// Whatever is damaged in an image, the commands end with a verdict or a message.
#[test]
fn damaged_images_never_crash_an_analysis() {
    let source = "void *malloc(unsigned long); struct s { int a; } *volatile kept; int (*volatile hook)(int);
        int start(int x) { kept = malloc(sizeof *kept); switch (x) { case 0: return hook(3); case 1: kept->a++; case 2: kept = 0;
            case 3: hook = 0; break; case 4: return start(x - 9) * 3; case 5: kept->a = 9; } return 0; }
        __attribute__((noipa)) void *malloc(unsigned long size) { return 0; }";
    let mut random = fastrand::Rng::with_seed(5);
    for (toolchain, flags) in [
        (Toolchain::Arm, "-mcpu=cortex-m3 -mpure-code"),
        (Toolchain::AArch64, "-mbranch-protection=standard"),
    ] {
        let scratch = Scratch::new(toolchain);
        scratch.compile("a.c", format!("{flags} -w -O2 -g -fno-pie"), source);
        let elf = scratch.link("a.o -e start -n");
        let rounds = std::env::var("TENON_ROUNDS").map_or(40, |rounds| rounds.parse().unwrap());
        for _ in 0..rounds {
            let mut bytes = elf.data.clone();
            for _ in 0..random.usize(1..30) {
                let (at, length) =
                    (random.usize(..bytes.len() - 8), [1, 1, 4, 8][random.usize(..4)]);
                bytes[at..at + length].fill([0, 0xff, random.u8(..)][random.usize(..3)]);
            }
            scratch.write("damaged.elf", bytes);
            for command in ["verify --forbid-calls=*=.t*", "stack", "allocs"] {
                let run = scratch.tenon(format!("{command} damaged.elf"));
                assert!(matches!(run.code, Some(0 | 1)), "{run}");
            }
        }
    }
}
