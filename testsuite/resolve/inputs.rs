use super::with_objects;
use crate::harness::{Linker, Scratch};

#[test]
fn raw_files_become_data() {
    let scratch = with_objects(&[("a.o", ".data; .word _binary_my_logo_bin_size")]);
    scratch.write("my-logo.bin", "12345");
    let elf = scratch.same_as_gnu("-T a.ld a.o -b binary my-logo.bin -b elf32-littlearm");
    assert_eq!(elf.contents(".data"), b"\x05\0\0\x0012345");
}

#[test]
fn just_symbols_takes_addresses_alone() {
    let scratch = with_objects(&[
        ("rom.o", ".globl service; .word 0; service: .word 0"),
        ("a.o", ".data; .word service"),
    ]);
    scratch.tool("ld", "-Ttext=0x400 -e 0 rom.o -o rom.elf");
    assert_eq!(scratch.same_as_gnu("-T a.ld a.o --just-symbols=rom.elf").word_at(0x8000), 0x404);
}

#[test]
fn scripts_name_inputs() {
    let scratch = with_objects(&[
        ("first.o", ".word 1"),
        ("a.o", ".word b"),
        ("b.o", ".globl b; b: .word limit"),
    ]);
    scratch.archive("libb.a", "b.o");
    scratch.write("libs.txt", "GROUP(-lb) limit = 7;");
    scratch.write("more.ld", "STARTUP(first.o) SEARCH_DIR(.) INPUT(a.o) INCLUDE a.ld");
    assert_eq!(
        scratch.same_as_gnu("-T more.ld libs.txt").contents(".text"),
        [1, 0, 0, 0, 8, 0x10, 0, 0, 7, 0, 0, 0]
    );
}

#[test]
fn inputs_choose_the_machine() {
    let scratch = Scratch::aarch64();
    scratch.assemble_with("big.o", "-EB", ".globl _start; _start: .word 1");
    let elf = scratch.link("big.o");
    assert!(elf.is_64 && elf.is_big_endian);
}

#[test]
fn foreign_inputs_are_refused_by_name() {
    let scratch = with_objects(&[("a.o", ".globl _start; _start: .word 1")]);
    scratch.write("empty.s", "");
    scratch.run("aarch64-linux-gnu-as", "empty.s -o wide.o").succeeds();
    scratch.run("aarch64-linux-gnu-as", "-mabi=ilp32 empty.s -o ilp32.o").succeeds();
    scratch.tool("ld", "-shared a.o -o libshared.so");
    scratch.write("cut.o", &scratch.read("a.o")[..100]);
    scratch.link_fails("a.o wide.o").says("wide.o").says("wrong format");
    scratch.link_fails("ilp32.o").says("ilp32.o").says("ILP32");
    scratch.link_fails("a.o libshared.so").says("shared libraries is not supported");
    scratch.link_fails("cut.o").says("cut.o: file not recognized");
    scratch.link_fails("a.o absent.o").says("cannot find absent.o");
    scratch.link_fails("a.o -labsent").says("cannot find -labsent");
}

#[test]
fn symbols_are_traced() {
    let scratch = with_objects(&[("a.o", ".word f"), ("b.o", ".globl f; f:")]);
    let run = scratch.try_link(Linker::Tenon, "-T a.ld a.o b.o -y f").succeeds();
    run.says("a.o: reference to f").says("b.o: definition of f");
}

#[test]
fn the_entry_option_wins_over_every_script() {
    let source = r#"
        .section .text.usual, "ax"
        .globl usual
        usual: nop
        .section .text.loader, "ax"
        .globl loader
        loader: nop"#;
    let scratch = with_objects(&[("a.o", source)]);
    scratch.write("top.ld", "ENTRY(usual)");
    scratch.write("inner.ld", "SECTIONS { ENTRY(usual) }");
    for script in ["top.ld", "inner.ld", "-T top.ld"] {
        for (option, entry) in [("-e loader", "loader"), ("", "usual")] {
            let elf = scratch.same_as_gnu(format!("-T a.ld {script} a.o --gc-sections {option}"));
            assert_eq!((elf.entry, elf.section(".text").size), (elf.address(entry), 4));
        }
    }
}

#[test]
fn a_script_among_the_inputs_does_not_choose_the_output() {
    let scratch = with_objects(&[("a.o", "nop")]);
    scratch.write("late.ld", "OUTPUT(other.bin) OUTPUT_FORMAT(binary)");
    scratch.same_as_gnu("-T a.ld a.o late.ld");
    scratch.tenon("-T a.ld a.o late.ld").succeeds();
    assert!(scratch.exists("a.out") && !scratch.exists("other.bin"));
}
