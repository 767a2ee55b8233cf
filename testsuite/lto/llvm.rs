//! Clang's bitcode, through LLVMgold.

use super::{CALLEE, CALLER, DIVIDER, DIVISION, SHARER, SPOILER, WRAPPER, firmware, status};
use crate::harness::Scratch;

const LINK: &str = "-plugin /usr/lib/llvm-22/lib/LLVMgold.so -plugin-opt=mcpu=cortex-m0 -z noexecstack \
    -T board.ld start.o";

fn bitcode(scratch: &Scratch, kind: &str, name: &str, source: &str) {
    scratch.clang(
        name,
        format!("--target=thumbv6m-none-eabi -fshort-enums -Os -flto={kind}"),
        source,
    );
}

#[test]
fn full_and_thin_lto_have_the_bytes_of_gnu_ld() {
    for kind in ["full", "thin"] {
        let scratch = firmware();
        bitcode(&scratch, kind, "main.c", CALLER);
        bitcode(
            &scratch,
            kind,
            "answer.c",
            "int answer(void) { volatile int a = 84, b = 2; return a / b; }",
        );
        scratch.run("llvm-ar-22", "rcs libanswer.a answer.o").succeeds();
        let libgcc = scratch.tool("gcc", "-mcpu=cortex-m0 -print-libgcc-file-name");
        let script = scratch
            .read_text("board.ld")
            .replace(".data 0x2", ".ARM.exidx : { *(.ARM.exidx*) } .data 0x2");
        scratch.write("board.ld", script);
        scratch.same_as_gnu(format!("{LINK} main.o libanswer.a {libgcc}"));
        assert_eq!(status(&scratch), Some(42));
        scratch.link_fails("start.o main.o").says("main.o: plugin needed to handle lto object");
    }
}

#[test]
fn wrapping_works_between_bitcode_files() {
    for kind in ["full", "thin"] {
        let scratch = firmware();
        for (name, source) in [("main.c", CALLER), ("answer.c", CALLEE), ("wrap.c", WRAPPER)] {
            bitcode(&scratch, kind, name, source);
        }
        scratch.link(format!("{LINK} main.o answer.o wrap.o --wrap=answer"));
        assert_eq!(status(&scratch), Some(42));
    }
}

#[test]
fn damaged_bitcode_is_an_error() {
    let scratch = firmware();
    bitcode(&scratch, "full", "main.c", CALLER);
    scratch.write("main.o", &scratch.read("main.o")[..200]);
    scratch.link_fails(format!("{LINK} main.o"));
}

#[test]
fn a_member_that_is_only_looked_at_adds_no_constructor() {
    for kind in ["full -fcommon", "thin -fcommon"] {
        let scratch = firmware();
        bitcode(&scratch, kind, "main.c", SHARER);
        bitcode(&scratch, kind, "member.c", SPOILER);
        scratch.run("llvm-ar-22", "rcs libmember.a member.o").succeeds();
        let image = scratch.link(format!("{LINK} main.o libmember.a"));
        assert!(image.find_section(".init_array").is_none());
    }
}

#[test]
fn a_fat_member_serves_a_call_that_the_compiler_invents() {
    let scratch = firmware();
    bitcode(&scratch, "full", "main.c", DIVIDER);
    bitcode(&scratch, "full -ffat-lto-objects", "divide.c", DIVISION);
    scratch.run("llvm-ar-22", "rcs libdivide.a divide.o").succeeds();
    scratch.write("no-index.ld", "SECTIONS { /DISCARD/ : { *(.ARM.exidx*) } }");
    scratch.link(format!("{LINK} no-index.ld main.o libdivide.a"));
    assert_eq!(status(&scratch), Some(42));
}
