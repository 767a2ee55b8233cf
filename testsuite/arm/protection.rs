//! Armv8.1-M's branch target identification and return-address signing.

use super::function;
use crate::harness::{Linker, Scratch};

const MARKED: &str = ".eabi_attribute 52, 1\n.eabi_attribute 74, 1\n.eabi_attribute 76, 1\n";

fn assemble(scratch: &Scratch, name: &str, source: &str) {
    scratch.assemble_with(name, "-march=armv8.1-m.main+pacbti", source);
}

#[test]
fn the_output_claims_only_what_all_code_has() {
    let scratch = Scratch::arm();
    assemble(&scratch, "marked.o", &format!("{MARKED}{}bl helper", function("thumb", "_start")));
    assemble(&scratch, "good.o", &format!("{MARKED}{}bx lr", function("thumb", "helper")));
    assemble(&scratch, "plain.o", &(function("thumb", "helper") + "bx lr"));
    assemble(&scratch, "data.o", ".data\n.word 1");
    scratch.archive("libhelp.a", "plain.o");
    let claims = |arguments: &str| {
        scratch.link(arguments);
        let attributes = scratch.tool("readelf", "-A tenon.elf");
        ["Tag_BTI_use", "Tag_PACRET_use"].map(|tag| attributes.contains(tag))
    };
    assert_eq!(claims("marked.o data.o good.o -z bti-report=error"), [true, true]);
    assert_eq!(claims("marked.o libhelp.a"), [false, false]);
    assert_eq!(claims("marked.o libhelp.a -z force-bti"), [true, false]);

    let run = scratch.try_link(Linker::Tenon, "marked.o libhelp.a -z force-bti").succeeds();
    run.says("libhelp.a(plain.o): -z force-bti")
        .says(".eabi_attribute 74, 1")
        .never_says("marked.o");
    scratch.link_fails("marked.o libhelp.a -z bti-report=error").says("libhelp.a(plain.o)");
}

#[test]
fn a_veneer_leads_to_a_landing_pad() {
    let scratch = Scratch::arm();
    let source = format!(
        "{}bl bare\n bl padded\n.section .far, \"ax\"\n{}bx lr\n{}pacbti ip, lr, sp\n bx lr",
        function("thumb", "_start"),
        function("thumb", "bare"),
        function("thumb", "padded"),
    );
    let arguments = "code.o --section-start=.far=0x20000000";
    assemble(&scratch, "code.o", &format!("{MARKED}{source}"));
    let elf = scratch.link(arguments);
    let leads_to = |veneer| u64::from(elf.word_at(elf.address(veneer) + 4) & !1);
    assert_eq!(leads_to("__padded_veneer"), elf.address("padded"));
    assert_eq!(leads_to("__bare_veneer"), elf.address("__bare_bti_veneer"));
    let pad = scratch.tool("objdump", "--disassemble=__bare_bti_veneer tenon.elf");
    assert!(pad.contains("\tbti") && pad.contains("b.w\t20000000 <bare>"), "{pad}");

    assemble(&scratch, "code.o", &source);
    assert!(scratch.same_as_gnu(arguments).find_symbol("__bare_bti_veneer").is_none());
}
