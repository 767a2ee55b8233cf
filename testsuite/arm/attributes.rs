//! `.ARM.attributes`: the merged bytes are GNU ld's, and a conflict names both files.

use fastrand::Rng;

use crate::harness::{Linker, Scratch};

fn object(scratch: &Scratch, name: &str, attributes: &str) {
    scratch.assemble(name, &format!("{attributes}\n.text\n.word 0"));
}

/// Tags, each with the number of values that the ABI gives it.
#[rustfmt::skip]
const TAGS: &[(u32, u32)] = &[
    (8, 2), (9, 4), (10, 9), (11, 3), (12, 5), (13, 3), (15, 4), (16, 3), (17, 3), (19, 2), (20, 3),
    (21, 2), (23, 4), (24, 5), (25, 3), (26, 4), (28, 4), (30, 7), (34, 2), (36, 3), (38, 2), (42, 2),
    (44, 3), (46, 2), (48, 3), (50, 3), (52, 3), (64, 1), (68, 4),
];

#[rustfmt::skip]
const CORES: &[&str] = &[
    ".arch armv4", ".arch armv4t", ".cpu arm926ej-s", ".arch armv6", ".cpu arm1176jzf-s", ".arch armv6k",
    ".arch armv6t2", ".arch armv7", ".cpu cortex-a9", ".cpu cortex-r5", ".arch armv8-a", ".cpu cortex-r52",
    ".arch armv6-m", ".cpu cortex-m0", ".cpu cortex-m3", ".cpu cortex-m4", ".cpu cortex-m23",
    ".cpu cortex-m33", ".arch armv8.1-m.main",
];

#[test]
fn random_sets_merge_or_clash_as_in_gnu_ld() {
    let (scratch, rng) = (Scratch::arm(), &mut Rng::with_seed(1));
    const OBJECTS: usize = 3 * CORES.len();
    for index in 0..OBJECTS {
        let mut text = format!("{}\n", CORES[index % CORES.len()]);
        for &(tag, count) in TAGS {
            if rng.u8(..4) == 0 {
                text += &format!(".eabi_attribute {tag}, {}\n", rng.u32(..count));
            }
        }
        text += ["", ".eabi_attribute 67, \"2.09\"\n", ".eabi_attribute 14, 3\n"][rng.usize(..3)];
        object(&scratch, &format!("{index}.o"), &text);
    }
    let mut merged = 0;
    for _ in 0..200 {
        let files: String =
            (0..rng.usize(2..4)).map(|_| format!(" {}.o", rng.usize(..OBJECTS))).collect();
        let [gnu, tenon] =
            [Linker::Gnu, Linker::Tenon].map(|it| scratch.try_link(it, format!("-e 0 {files}")));
        assert_eq!(gnu.code, tenon.code, "{gnu}\n{tenon}");
        if gnu.code == Some(0) {
            let [gnu, tenon] = ["gnu.elf", "tenon.elf"].map(|name| scratch.elf(name));
            assert_eq!(
                tenon.contents(".ARM.attributes"),
                gnu.contents(".ARM.attributes"),
                "{files}"
            );
            assert_eq!(tenon.flags, gnu.flags);
            merged += 1;
        }
    }
    assert!(merged > 50, "only {merged} sets were compatible");
}

#[test]
fn conflicts_name_both_files() {
    let scratch = Scratch::arm();
    object(&scratch, "neutral.o", "");
    for (first, second, message, is_error) in [
        (
            ".eabi_attribute 23, 3\n.eabi_attribute 28, 1",
            ".eabi_attribute 23, 3",
            "first.o uses VFP register arguments, second.o does not",
            true,
        ),
        (".cpu cortex-m4", ".cpu cortex-a9", "conflicting architecture profiles A/M", true),
        (".cpu cortex-m23", ".cpu cortex-m3", "conflicting CPU architectures 16/10", true),
        (".eabi_attribute 38, 1", ".eabi_attribute 38, 2", "fp16 format mismatch", true),
        (".eabi_attribute 18, 4", ".eabi_attribute 18, 2", "second.o uses 2-byte wchar_t", false),
        (".eabi_attribute 26, 1", ".eabi_attribute 26, 2", "second.o uses 32-bit enums", false),
    ] {
        object(&scratch, "first.o", first);
        object(&scratch, "second.o", second);
        let run = scratch.try_link(Linker::Tenon, "-e 0 first.o second.o");
        assert_eq!(run.code, Some(is_error.into()), "{run}");
        run.says(message).says("first.o").says("second.o");
        let quiet = scratch.try_link(Linker::Tenon, "-e 0 first.o second.o --no-warn-mismatch");
        assert_eq!(quiet.succeeds().text(), "");
    }
    let run = scratch.try_link(Linker::Tenon, "-e 0 neutral.o first.o second.o");
    run.says("first.o").never_says("neutral.o");
    scratch
        .try_link(Linker::Tenon, "-e 0 first.o second.o --no-enum-size-warning")
        .never_says("enum");
}

#[test]
fn damaged_and_unknown_attributes_are_refused() {
    let scratch = Scratch::arm();
    object(&scratch, "unknown.o", ".eabi_attribute 60, 1");
    scratch.link_fails("unknown.o").says("unknown.o: unknown mandatory EABI object attribute 60");
    object(&scratch, "damaged.o", "");
    scratch.write("bytes", b"A\xff\0\0\0aeabi\0");
    scratch.tool("objcopy", "--update-section .ARM.attributes=bytes damaged.o");
    scratch.link_fails("damaged.o").says("damaged.o: .ARM.attributes is damaged");
}

#[test]
fn code_for_the_old_abi_does_not_mix_with_eabi_code() {
    let scratch = Scratch::arm();
    scratch.assemble("new.o", "nop");
    scratch.assemble_with("old.o", "-meabi=gnu", "nop");
    scratch
        .link_fails("-e 0 new.o old.o")
        .says("old.o has EABI version 0, but new.o has EABI version 5");
}
