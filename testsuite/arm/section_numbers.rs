//! GNU ld orders veneers by a hash of section numbers, and it numbers every section that it so
//! much as looks at. So whatever is loaded before a caller reorders that caller's veneers.

use super::function;
use crate::harness::Scratch;

fn inputs() -> Scratch {
    let scratch = Scratch::arm();
    let assemble =
        |name: &str, source: &str| scratch.assemble_with(name, "-mcpu=cortex-m3", source);
    let names = || (0..12).map(|index| format!("far{index}"));
    let calls: String = names().map(|name| format!("bl {name}\n")).collect();
    let callees: String = names().map(|name| function("thumb", &name) + "bx lr\n").collect();
    let caller = function("thumb", "start");
    assemble("last.o", &format!("{caller}{calls}.section .far, \"ax\"\n{callees}"));
    assemble("user.o", ".data\n.word wanted, other");
    assemble("common.o", ".comm shared, 4\n.comm second, 4");
    assemble("unused.o", ".section .one\n.section .two\n.globl unused\nunused:\n.comm shared, 4");
    assemble("wanted.o", ".section .rodata\n.globl wanted\nwanted: .word 1");
    assemble("other.o", ".section .x, \"aG\", %progbits, x, comdat\n.globl other\nother: .word 2");
    assemble("shared.o", ".data\n.globl shared\nshared: .word 3");
    scratch.archive("liba.a", "unused.o other.o wanted.o");
    scratch.archive("libb.a", "wanted.o shared.o other.o");
    scratch.tool("ar", "rcsT libthin.a unused.o other.o wanted.o");
    scratch.tool("ar", "rcs libempty.a");
    scratch.write("raw.bin", "bytes");
    scratch.write("listed.ld", "GROUP(libb.a -la)");
    scratch.write(
        "script.ld",
        "ENTRY(start) size = SIZEOF(.text);
         SECTIONS { .text 0 : { *(.text) } .rest : { *(.rodata .x .data .bss COMMON) }
                    .far 0x20000000 : { *(.far) } }",
    );
    scratch
}

const EARLIER_INPUTS: &[&str] = &[
    "",
    "common.o",
    "other.o other.o",
    "liba.a",
    "-la",
    "-la -la -lb -lempty",
    "user.o liba.a",
    "user.o -la",
    "user.o -lb",
    "user.o libb.a libb.a",
    "user.o -lthin",
    "user.o libthin.a",
    "common.o -la",
    "common.o liba.a libb.a",
    "common.o -la -lb -la",
    "--start-group -la user.o -lb --end-group",
    "--start-group common.o liba.a user.o --end-group",
    "--whole-archive -la --no-whole-archive",
    "--whole-archive libb.a --no-whole-archive",
    "user.o listed.ld",
    "-l:wanted.o",
    "-b binary raw.bin -b elf32-littlearm",
    "-R wanted.o",
];

#[test]
fn without_a_plugin() {
    let scratch = inputs();
    for earlier in EARLIER_INPUTS {
        scratch.same_as_gnu(format!("-T script.ld -L. {earlier} last.o"));
    }
}

/// GCC names its plugin on every link.
#[test]
fn with_a_plugin() {
    let scratch = inputs();
    for earlier in EARLIER_INPUTS {
        let earlier =
            earlier.split_whitespace().map(|word| format!("-Wl,{word} ")).collect::<String>();
        scratch.driver_same_as_gnu("gcc", format!("-nostdlib -T script.ld -L. {earlier} last.o"));
    }
}
