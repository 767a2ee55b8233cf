//! `--why-live` and `--why-extract`.

use super::{LINK, assemble, firmware};
use crate::harness::{Linker, Run, Scratch};

fn ask(scratch: &Scratch, options: &str) -> Run {
    scratch.try_link(Linker::Tenon, format!("{LINK} {options}")).succeeds()
}

#[test]
fn a_chain_leads_from_the_symbol_to_a_root() {
    let expected = "\
scale is live, in libsensor.a(scale.o):(.text.scale)
  libsensor.a(sensor.o):(.text._ZN6Sensor4readEi) refers to scale
  main.o:(.text.main) refers to Sensor::read(int)
  main.o:(.text.reset) refers to main
  reset is a root: the entry point, or named by -u, EXTERN or an export
";
    assert_eq!(ask(&firmware(), "--why-live=scale").stdout, expected);
}

#[test]
fn every_kind_of_answer() {
    let scratch = firmware();
    ask(&scratch, "--why-live=tick").says("main.o:(.vectors) refers to tick").says("under KEEP");
    ask(&scratch, "--why-live=table").says("main.o:(.text.main) refers to");
    ask(&scratch, "--why-live=unused")
        .says("unused is not live: main.o:(.text.unused) was removed");
    for pattern in ["_ZN6Sensor4readEi", "Sensor::read(int)", "Sensor::read", "Sensor::*"] {
        ask(&scratch, &format!("--why-live={pattern}")).says("Sensor::read(int) is live");
    }
    ask(&scratch, "--defsym=limit=16 --why-live=limit").says("limit is 0x10, in no input section");
    ask(&scratch, "--why-live=spare").says("--why-live: no symbol in the link matches `spare'");
    ask(&scratch, "--no-gc-sections --why-live=scale")
        .says("--gc-sections is off")
        .says("libsensor.a(scale.o) was extracted for scale, wanted by libsensor.a(sensor.o)")
        .says("libsensor.a(sensor.o) was extracted for Sensor::read(int), wanted by main.o");
    assemble(&scratch, "dropped.o", "function dropped, .unwanted; done dropped");
    ask(&scratch, "--no-gc-sections dropped.o --why-live=dropped").says("went to /DISCARD/");
}

#[test]
fn extractions_are_listed_as_lld_lists_them() {
    let scratch = firmware();
    scratch.link(format!("{LINK} --why-extract=tenon.txt"));
    scratch.link_with(Linker::Lld, format!("{LINK} --why-extract=lld.txt"));
    let [tenon, lld] = ["tenon.txt", "lld.txt"].map(|name| {
        let mut lines: Vec<_> = scratch.read_text(name).lines().map(String::from).collect();
        lines.sort();
        lines
    });
    assert_eq!((tenon.len(), &tenon), (3, &lld));
    ask(&scratch, "--why-extract -u spare")
        .says("the command line or a script\tlibsensor.a(spare.o)\tspare\n");
}
