//! `.ARM.exidx`: which entries go, and where "cannot unwind" is added.

use fastrand::Rng;

use crate::harness::Scratch;

const SCRIPT: &str =
    "SECTIONS { .text 0x8000 : { *(SORT(.text.*)) } .ARM.extab : { *(.ARM.extab*) }
    .ARM.exidx : { *(.ARM.exidx*) } .late : { *(.late.*) } .far 0x90000000 : { *(.far) } }
    __aeabi_unwind_cpp_pr0 = 0x100; __aeabi_unwind_cpp_pr1 = 0x104;";

const KINDS: &[&str] = &[
    ".fnstart\n.cantunwind\nnop\n.fnend",
    ".fnstart\n.save {r4, lr}\nnop\n.fnend",
    ".fnstart\n.save {r4, r5, lr}\nnop\n.fnend",
    ".fnstart\n.personalityindex 1\nnop\n.handlerdata\n.word 0\n.previous\n.fnend",
    "nop",
    "",
];

#[test]
fn random_tables_are_edited_as_by_gnu_ld() {
    let scratch = Scratch::arm();
    scratch.write("script.ld", SCRIPT);
    for seed in 0..30 {
        let rng = &mut Rng::with_seed(seed);
        let mut source = String::new();
        for index in 0..10 {
            let place = if rng.u8(..4) == 0 { "late" } else { "text" };
            source += &format!(".section .{place}.{}_{index}, \"ax\"\n", rng.u8(..10));
            (0..rng.u8(1..4)).for_each(|_| source += &format!("{}\n", rng.choice(KINDS).unwrap()));
        }
        scratch.assemble("code.o", &source);
        let option = if seed % 3 == 0 { "--no-merge-exidx-entries" } else { "" };
        scratch.same_as_gnu(format!("-e 0 -T script.ld code.o {option}"));
    }
}

#[test]
fn a_distant_entry_is_left_out_only_if_it_says_nothing() {
    let scratch = Scratch::arm();
    scratch.write("script.ld", SCRIPT);
    let source =
        |far| format!(".section .text.a, \"ax\"\n{}\n.section .far, \"ax\"\n{far}", KINDS[1]);
    scratch.assemble("code.o", &source(KINDS[0]));
    let elf = scratch.link("-e 0 -T script.ld code.o");
    let index = elf.section(".ARM.exidx");
    let covers = |entry| (entry + u64::from(elf.word_at(entry))) & 0x7fff_ffff;
    assert_eq!(
        (index.size, covers(index.address), covers(index.address + 8)),
        (16, 0x8000, 0x8004)
    );
    assert_eq!(elf.word_at(index.address + 12), 1);

    scratch.assemble("code.o", &source(KINDS[2]));
    scratch.link_fails("-e 0 -T script.ld code.o").says("R_ARM_PREL31");
}
