use super::with_objects;
use crate::harness::{Linker, Scratch};

#[test]
fn strong_beats_common_beats_weak() {
    let scratch = with_objects(&[
        ("weak.o", ".data; .weak x, y, z; x: y: z: .word 1, x, y, z, absent; .weak absent"),
        ("common.o", ".comm x, 8, 4; .comm y, 8, 4"),
        ("larger.o", ".comm y, 32, 16"),
        ("strong.o", ".data; .globl x; x: .word 3"),
    ]);
    for order in ["weak.o common.o larger.o strong.o", "strong.o larger.o common.o weak.o"] {
        let elf = scratch.same_as_gnu(format!("-T a.ld {order}"));
        assert_eq!(elf.word_at(elf.address("x")), 3);
        assert_eq!((elf.symbol("y").section.as_str(), elf.symbol("y").size), (".bss", 32));
        assert_eq!(elf.word_at(elf.address("z") + 16), 0);
    }
}

#[test]
fn many_commons_lie_in_gnu_order() {
    let source: String = (0..5000)
        .map(|n| format!(".comm c{n}_{}, {}, {}\n", n * 7, 1 + n % 9, 1 << (n % 4)))
        .collect();
    let scratch = with_objects(&[("a.o", &source)]);
    for option in ["", "--sort-common", "--sort-common=ascending"] {
        scratch.same_as_gnu(format!("-T a.ld a.o {option}"));
    }
}

#[test]
fn first_comdat_group_wins() {
    let group = |value| {
        format!(
            ".section .data.k, \"awG\", %progbits, k, comdat; .globl k; k: .word {value}\n.data; .word k"
        )
    };
    let scratch = with_objects(&[("a.o", &group(1)), ("b.o", &group(2))]);
    let elf = scratch.same_as_gnu("-T a.ld b.o a.o");
    assert_eq!((elf.word_at(elf.address("k")), elf.section(".data").size), (2, 12));
}

#[test]
fn wrap_and_defsym_redirect_references() {
    let scratch = with_objects(&[
        ("use.o", ".data; .word f, __real_f, alias"),
        ("def.o", ".data; .globl f, __wrap_f; f: .word 1; __wrap_f: .word 2"),
    ]);
    let elf = scratch.same_as_gnu("-T a.ld use.o def.o --wrap=f --defsym=alias=__wrap_f+2");
    assert_eq!([0, 4, 8].map(|at| elf.word_at(0x8000 + at)), [0x8010, 0x800c, 0x8012]);
}

#[test]
fn archives_are_searched_in_order() {
    let scratch = with_objects(&[
        ("main.o", ".data; .word one, maybe; .weak maybe; .comm shared, 4, 4"),
        ("one.o", ".data; .globl one; one: .word two"),
        ("two.o", ".data; .globl two; two: .word three"),
        ("three.o", ".data; .globl three; three: .word 3"),
        ("maybe.o", ".data; .globl maybe; maybe: .word 4"),
        ("shared.o", ".data; .globl shared; shared: .word 5"),
    ]);
    scratch.archive("liba.a", "three.o one.o maybe.o shared.o");
    scratch.tool("ar", "rcsT libb.a two.o");
    let elf = scratch.same_as_gnu("-T a.ld main.o -L. --start-group -la -lb --end-group");
    assert_eq!((elf.word_at(0x8004), elf.word_at(elf.address("shared"))), (0, 5));
    scratch.same_as_gnu("-T a.ld main.o liba.a libb.a liba.a -u maybe");
    scratch.same_as_gnu("-T a.ld main.o --whole-archive libb.a liba.a");
    scratch
        .link_fails("-T a.ld main.o liba.a libb.a")
        .says("undefined reference to `three'")
        .says("liba.a defines it");
}

#[test]
fn collection_keeps_what_is_reached() {
    let section = |name: &str, body: &str| {
        format!(".section .data.{name}, \"aw\"; .globl {name}; {name}: {body}\n")
    };
    let source = section("root", ".word used, __start_list")
        + &section("used", ".word 1")
        + &section("unused", ".word missing")
        + &section("asked", ".word 2")
        + ".section list, \"aw\"; .word 3\n.section .data.retained, \"awR\"; .word 4";
    let scratch = with_objects(&[("a.o", &source)]);
    let arguments = "-T a.ld a.o -e root -u asked --gc-sections --print-gc-sections";
    let elf = scratch.same_as_gnu(arguments);
    assert!(elf.find_symbol("unused").is_none() && elf.find_symbol("missing").is_none());
    assert_eq!((elf.section(".data").size, elf.section("list").size), (20, 4));
    scratch
        .try_link(crate::harness::Linker::Tenon, arguments)
        .says("removing unused section '.data.unused' in file 'a.o'");
}

#[test]
fn undefined_symbols_can_be_tolerated() {
    let scratch = with_objects(&[("a.o", ".data; .word missing + 4")]);
    for option in ["--unresolved-symbols=ignore-all", "--warn-unresolved-symbols"] {
        assert_eq!(scratch.same_as_gnu(format!("-T a.ld a.o {option}")).word_at(0x8000), 4);
    }
    scratch.link_fails("-T a.ld a.o --warn-unresolved-symbols --fatal-warnings");
    scratch
        .link_fails("-T a.ld a.o -z undefs --require-defined=other")
        .says("required symbol `other' not defined");
}

#[test]
fn a_hidden_symbol_that_nothing_uses_may_be_undefined() {
    let scratch = Scratch::arm();
    scratch.assemble("plain.o", "nop");
    scratch.assemble("declares.o", ".hidden absent; nop");
    scratch.try_link(Linker::Gnu, "declares.o").fails();
    let expected = scratch.flash_bytes(&scratch.link_with(Linker::Gnu, "plain.o"));
    assert_eq!(scratch.flash_bytes(&scratch.link("declares.o")), expected);
}
