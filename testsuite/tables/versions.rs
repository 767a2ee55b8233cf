//! Versions in symbols' names.

use super::{exported, machines};
use crate::harness::{Linker, Scratch};

const DEFINITIONS: &str = "
    .globl old_api, new_api, twin, _start
    .type new_api, %function
    _start: nop
    old_api: nop
    new_api: nop
    twin: nop
    .symver old_api, api@V1
    .symver new_api, api@@V2
    .symver twin, twin@V1";

const USES: &str = "
    .symver first, api@V1
    .symver second, api@V2
    .data
    .globl uses
    uses: .dc.a api, first, second, twin";

const SCRIPT: &str = "V1 { global: api; twin; local: *; }; V2 { global: api; } V1; V3 {} V1 V2;";

fn prepare(scratch: &Scratch) {
    scratch.assemble("api.o", DEFINITIONS);
    scratch.assemble("uses.o", USES);
    scratch.archive("libapi.a", "api.o");
    scratch.write("api.map", SCRIPT);
}

#[test]
fn every_spelling_finds_its_version_in_any_order() {
    for (scratch, emulation) in machines() {
        prepare(&scratch);
        for inputs in ["api.o uses.o", "uses.o api.o", "uses.o libapi.a"] {
            let image = scratch.same_as_gnu(format!("{emulation} {inputs}"));
            let word = if image.is_64 { 8 } else { 4 };
            let used =
                [0, 1, 2].map(|n| image.number_at(image.address("uses") + n * word, word as usize));
            assert_eq!(used, ["new_api", "old_api", "new_api"].map(|name| image.address(name)));
            let shared = "-shared -soname libapi.so --gc-sections --version-script api.map";
            let library = scratch.same_as_gnu(format!("{emulation} {shared} {inputs}"));
            let names = exported(&scratch, &library);
            assert_eq!(names, ["V1", "V2", "V3", "api@V1", "api@@V2", "twin@V1"]);
        }
    }
}

#[test]
fn a_plain_reference_extracts_the_default_version() {
    let scratch = Scratch::arm();
    prepare(&scratch);
    scratch.assemble("plain.o", ".word api");
    scratch.same_as_gnu("-e api plain.o libapi.a");
    // GNU ld does not take such an entry point for a root.
    let image = scratch.link("-e api --gc-sections api.o");
    assert_eq!(image.entry, image.address("new_api"));
    scratch.tenon("-r plain.o libapi.a -o both.o").succeeds();
    scratch.same_as_gnu("-e 0 both.o");
}

#[test]
fn only_an_executable_makes_up_a_version() {
    for (scratch, emulation) in machines() {
        prepare(&scratch);
        scratch.assemble("one.o", ".globl f; f: nop; .symver f, g@@NEW");
        scratch.write("plain.map", "V1 { global: twin; absent; };");
        let image = scratch.same_as_gnu(format!("{emulation} -e f -pie -E -soname a one.o"));
        assert!(exported(&scratch, &image).contains(&"g@@NEW".into()));
        for (arguments, words) in [
            ("one.o", "version node not found for symbol g@@NEW"),
            ("uses.o", "api@V1"),
            ("--version-script plain.map --no-undefined-version uses.o", "undefined version: V1"),
        ] {
            scratch.try_link(Linker::Gnu, format!("-shared {arguments}")).fails();
            scratch.link_fails(format!("-shared {arguments}")).says(words);
        }
    }
}

#[test]
fn the_output_can_lend_its_name_to_a_version() {
    for (scratch, emulation) in machines() {
        prepare(&scratch);
        scratch.write("some.map", "V1 { twin; }; V2 {};");
        let options = "-shared -soname libapi.so --default-symver --version-script some.map";
        let library = scratch.same_as_gnu(format!("{emulation} {options} api.o"));
        assert!(exported(&scratch, &library).contains(&"new_api@@libapi.so".into()));
    }
}
