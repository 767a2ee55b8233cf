//! The options that choose dynamic symbols or add to `.dynamic`.

use super::{exported, listed, machines};
use crate::harness::{Linker, Scratch, run};

const PROGRAM: &str = r#"
    .globl _start, called, unused, variable, _Znwj, _ZTI5Shape
    .type called, %function
    .type variable, %object
    .weak absent
    _start: bl called
    .section .text.called, "ax"
    called: nop
    .section .text.unused, "ax"
    unused: nop
    _Znwj: nop
    .data
    .balign 8
    variable: .dc.a called, variable, _Znwj, _ZTI5Shape, absent
    _ZTI5Shape: .dc.a 0"#;

#[test]
fn dynamic_lists_choose_what_is_exported_or_can_be_replaced() {
    for (scratch, emulation) in machines() {
        scratch.assemble("a.o", PROGRAM);
        scratch.write("some.list", "{ unu*; };\r\n{ called; };\r\n");
        for kind in ["-shared", "-shared -Bsymbolic", "-pie", "--no-dynamic-linker"] {
            for list in [
                "--dynamic-list some.list --gc-sections",
                "--dynamic-list-data",
                "--dynamic-list-cpp-new --dynamic-list-cpp-typeinfo",
                "--export-dynamic-symbol=call*",
                "--export-dynamic-symbol-list some.list",
                "-E",
            ] {
                scratch.same_as_gnu(format!("{emulation} {kind} {list} a.o"));
            }
        }
        let image = scratch.link("--no-dynamic-linker --gc-sections --dynamic-list some.list a.o");
        assert_eq!(exported(&scratch, &image), ["called", "unused"]);
        let fixed = scratch.same_as_gnu(format!("{emulation} --dynamic-list some.list a.o"));
        assert!(fixed.find_section(".dynamic").is_none());
    }
}

#[test]
fn an_excluded_archive_exports_nothing() {
    for (scratch, emulation) in machines() {
        scratch.assemble("a.o", PROGRAM);
        scratch.assemble("user.o", ".globl user; user: bl called");
        scratch.archive("libown.a", "a.o");
        for (names, is_hidden) in
            [("ALL", true), ("x,libown", true), ("x:libown.a", true), ("own", false)]
        {
            let library = scratch.same_as_gnu(format!(
                "{emulation} -shared --exclude-libs {names} user.o ./libown.a"
            ));
            assert_eq!(exported(&scratch, &library).contains(&"called".into()), !is_hidden);
        }
    }
}

#[test]
fn paths_and_flags_reach_the_dynamic_section() {
    for (scratch, emulation) in machines() {
        scratch.assemble("a.o", PROGRAM);
        for kind in ["-shared -soname a.so", "-pie"] {
            for options in [
                "-rpath /a:/b -rpath /b -R . --audit one --audit two -P three",
                "-rpath /a --disable-new-dtags -z origin -z nodelete -z global -z unique",
                "--enable-new-dtags -z origin -z initfirst -z nodlopen -z interpose -z nodump",
                "-init called -fini unused --gc-sections -Bgroup -z loadfltr -z nodefaultlib",
                "--spare-dynamic-tags 1",
                "--spare-dynamic-tags 2 -z globalaudit",
            ] {
                scratch.same_as_gnu(format!("{emulation} {kind} {options} a.o"));
            }
        }
    }
}

/// GNU ld writes the count of relative relocations over it.
#[test]
fn the_terminator_stays_without_spare_tags() {
    let scratch = Scratch::arm();
    scratch.assemble("a.o", PROGRAM);
    let image = scratch.link("-pie --spare-dynamic-tags 0 a.o");
    assert_eq!(listed(&scratch, "-d", &image, "(NULL)").len(), 1);
}

#[test]
fn the_environment_adds_no_run_path() {
    let scratch = Scratch::aarch64();
    scratch.assemble("a.o", PROGRAM);
    let mut command = scratch.command(crate::harness::tenon_path(), "-shared a.o -o a.so");
    run(command.env("LD_RUN_PATH", "/elsewhere")).succeeds();
    assert_eq!(listed(&scratch, "-d", &scratch.elf("a.so"), "PATH"), [""; 0]);
}

#[test]
fn a_long_plt_reaches_a_distant_got() {
    let scratch = Scratch::arm();
    scratch.assemble("a.o", "bl outside");
    scratch.link_fails("-shared a.o --section-start=.got=0xf0000000").says("--long-plt");
    scratch.same_as_gnu("-shared --long-plt a.o --section-start=.got=0xf0000000");
}

#[test]
fn what_a_reference_says_of_a_symbol_is_exported_with_it() {
    let scratch = Scratch::aarch64();
    let source = "
        .variant_pcs vector
        .type constant, %function
        bl vector
        bl constant";
    scratch.assemble("a.o", source);
    let library = scratch.same_as_gnu("-maarch64linux -shared --defsym constant=0x1000 a.o");
    assert_eq!(listed(&scratch, "-d", &library, "VARIANT_PCS").len(), 1);
}

#[test]
fn aliases_of_hidden_symbols_are_exported_as_by_gnu_ld() {
    for (scratch, emulation) in machines() {
        let source = "
            .globl secret
            .hidden secret
            .type secret, %function
            secret: bl alias
            .data
            .dc.a alias";
        scratch.assemble("a.o", source);
        scratch.write("alias.ld", "other = secret; further = secret + 4;");
        for inputs in ["a.o --defsym alias=secret alias.ld", "--defsym alias=secret alias.ld a.o"] {
            scratch.same_as_gnu(format!("{emulation} -shared {inputs}"));
        }
    }
}

#[test]
fn an_unresolved_symbol_that_is_only_warned_of_counts_as_zero() {
    for ((scratch, emulation), slot) in machines()
        .into_iter()
        .zip([".word missing(GOT)", "ldr x0, :got:missing; bl missing; adrp x0, missing"])
    {
        scratch.assemble(
            "a.o",
            &format!(".globl _start; _start: {slot}; .data; .dc.a missing + 8, missing - ."),
        );
        let arguments = format!("{emulation} --warn-unresolved-symbols a.o");
        scratch.same_as_gnu(&arguments);
        scratch.try_link(Linker::Tenon, &arguments).says("undefined reference to `missing'");
    }
}

#[test]
fn the_slot_of_an_exported_variable_needs_no_loader_in_a_fixed_image() {
    let scratch = Scratch::aarch64();
    let source = "
        .globl _start, status
        _start: adrp x0, :got:status
        ldr x0, [x0, :got_lo12:status]
        ldr w0, [x0]
        mov x8, #93
        svc #0
        .data
        status: .word 42";
    scratch.assemble("a.o", source);
    let elf = scratch.link("-maarch64linux --no-dynamic-linker -E a.o");
    assert_eq!(scratch.run_user("", &elf).code, Some(42));
}
