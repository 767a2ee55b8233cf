//! Indirect functions, whose symbols name only their resolvers.

use super::listed;
use crate::harness::Scratch;

const SCRIPT: &str = "SECTIONS {
    .rel.dyn 0x1000 : { *(.rel*) }
    .plt 0x2000 : { *(.iplt) *(.plt) }
    .text 0x3000 : { *(.text) }
    .data 0x7000 : { *(.data) }
    .got 0x8000 : { *(.got.plt) *(.igot.plt) *(.got) }
}";

/// GNU ld gives the resolver if nothing else has made a PLT entry.
#[test]
fn a_distance_leads_to_the_plt_entry() {
    let scratch = Scratch::arm();
    scratch.write("a.ld", SCRIPT);
    for (core, state) in [("cortex-a7", 0), ("cortex-m4", 1)] {
        for (word, origin) in [("work - .", 0x7000), ("work(GOTOFF)", 0x8000)] {
            let source = format!(
                ".syntax unified
                .globl work
                .hidden work
                .type work, %gnu_indirect_function
                work: bx lr
                .data
                .word {word}"
            );
            scratch.assemble_with("a.o", format!("-mcpu={core}"), &source);
            for kind in ["-static", "-pie", "-shared"] {
                let image = scratch.link(format!("{kind} -e 0 -T a.ld a.o"));
                let target = image.word_at(0x7000).wrapping_add(origin);
                assert_eq!(target, 0x2000 | state, "{core} {word} {kind}");
                assert_eq!(listed(&scratch, "-r", &image, "IRELATIVE").len(), 1);
            }
        }
    }
}

/// GNU ld lists the PLT entry as a Thumb function though it is Arm code, and before Armv6T2 exports
/// a Thumb resolver as the function itself.
#[test]
fn the_symbol_stays_that_of_the_resolver() {
    let scratch = Scratch::arm();
    scratch.write("a.ld", SCRIPT);
    let source = "
        .thumb
        .globl work
        .type work, %gnu_indirect_function
        work: bx lr
        .data
        .word work";
    scratch.assemble_with("a.o", "-march=armv4t", source);
    for (kind, table) in [("-static", "--syms"), ("-shared", "--dyn-syms")] {
        let image = scratch.link(format!("{kind} -e 0 -T a.ld a.o"));
        let line = &listed(&scratch, table, &image, " work")[0];
        assert!(line.contains("00003001") && line.contains("IFUNC"), "{line}");
    }
}
