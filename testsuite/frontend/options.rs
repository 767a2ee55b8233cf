//! GNU ld's loose syntax, and the options whose place matters.

use super::small_program;
use crate::harness::{Linker, Scratch};

#[test]
fn every_spelling_means_what_it_does_in_gnu_ld() {
    let scratch = small_program();
    scratch.assemble("wrap.o", ".globl __wrap_helper; __wrap_helper: b __real_helper");
    for arguments in [
        "a.o -L. -lhelp -Ta.ld",
        "-script a.ld a.o --library help --library-path=.",
        "--scr=a.ld a.o -l :libhelp.a -L .",
        "-dT a.ld a.o libhelp.a -uspare -espare",
        "-T a.ld a.o libhelp.a -undefined spare -entry=0x10",
        "-T a.ld a.o wrap.o libhelp.a -wrap=helper",
        "-T a.ld a.o helper.o spare.o -gc-sections",
        "-T a.ld a.o helper.o spare.o --gc-sec --no-gc-s",
        "-T a.ld a.o helper.o -Ttext 2000 -Tdata=0x3000",
        "-T a.ld a.o helper.o -Ttext=1000 -section-start .text=4000",
        "-T a.ld a.o helper.o -zmax-page-size=0x100 -z common-page-size=16 -zexecstack",
        "-T a.ld a.o helper.o -defsym x=helper+4 --defsym=y=x*2",
        "-T a.ld a.o helper.o -g -A cortex-r5 -EL -static -nostdlib -N",
    ] {
        scratch.same_as_gnu(arguments);
    }
    // With one dash, this is `-o` and its value.
    scratch.tenon("-T a.ld a.o helper.o -output").succeeds();
    assert!(scratch.exists("utput"));
}

#[test]
fn switches_act_on_the_inputs_after_them() {
    let scratch = small_program();
    for (arguments, has_spare) in [
        ("a.o libhelp.a --whole-archive", false),
        ("a.o --whole-archive libhelp.a --no-whole-archive", true),
        ("a.o --push-state --whole-archive --pop-state libhelp.a", false),
        ("a.o --whole-archive --push-state --no-whole-archive --pop-state libhelp.a", true),
        ("-( libhelp.a a.o -)", false),
        ("--start-group libhelp.a --start-group a.o --end-group --end-group", false),
        ("a.o -b binary spare.o -b elf32-littlearm helper.o", false),
        ("a.o libhelp.a -u spare", true),
    ] {
        let elf = scratch.same_as_gnu(format!("-T a.ld {arguments}"));
        assert_eq!(elf.find_symbol("spare").is_some(), has_spare, "{arguments}");
    }
    scratch.link_fails("-T a.ld libhelp.a a.o").says("undefined reference to `helper'");
}

#[test]
fn a_script_is_sought_only_in_earlier_folders() {
    let scratch = small_program();
    scratch.write("scripts/b.ld", scratch.read("a.ld"));
    scratch.same_as_gnu("-L scripts -T b.ld a.o helper.o");
    for linker in [Linker::Gnu, Linker::Tenon] {
        let run = scratch.try_link(linker, "-T b.ld -L scripts a.o helper.o");
        run.fails().says("cannot open linker script file b.ld");
    }
}

#[test]
fn response_files_nest_and_keep_their_place() {
    let scratch = small_program();
    scratch.write("outer", "-T\n@inner --whole-archive");
    scratch.write("inner", "a.ld\t'a.o'");
    scratch.write("empty", "");
    assert!(scratch.same_as_gnu("@outer @empty libhelp.a").find_symbol("spare").is_some());
    scratch.link_fails("a.o @absent").says("cannot find @absent");
}

#[test]
fn a_mistake_is_named() {
    let scratch = small_program();
    for (arguments, message) in [
        ("--gc-sectoins", "did you mean --gc-sections?"),
        ("--no-warn", "is ambiguous"),
        ("--gc-sections=yes", "doesn't allow an argument"),
        ("-Map", "'-Map' requires an argument"),
        ("-z", "'-z' requires an argument"),
        ("-Ttext=zzz", "invalid hex number"),
        ("--sort-section=size", "expected one of name, alignment"),
        ("-z max-page-size=3", "power of two"),
        ("-nostartfiles", "unrecognized option '-nostartfiles'"),
        ("--end-group", "group ended before it began"),
        ("--pop-state", "no state pushed"),
        ("-r -pie", "-r may not be used together"),
        ("--build-id=uuid", "use sha1"),
        ("--vfp11-denorm-fix=scalar", "no workaround"),
    ] {
        scratch.link_fails(format!("a.o helper.o {arguments}")).says(message);
    }
}

#[test]
fn an_option_of_the_other_machine_is_not_dropped() {
    let arm = small_program();
    arm.link_fails("a.o helper.o --fix-cortex-a53-843419").says("843419 is not supported for Arm");
    arm.try_link(Linker::Tenon, "a.o helper.o -z pac-plt").succeeds().says("-z pac-plt ignored");
    let aarch64 = Scratch::aarch64();
    aarch64.assemble("a.o", ".globl _start; _start: ret");
    for option in ["--be8", "--cmse-implib", "--target2=abs"] {
        let name = option.split('=').next().unwrap();
        aarch64.link_fails(["a.o", option]).says(&format!("{name} is not supported for AArch64"));
    }
}

#[test]
fn a_second_match_is_reported_on_request() {
    let scratch = small_program();
    scratch.write("twice.ld", "SECTIONS { .a : { *(.text) } .b : { *(.text) } }");
    let arguments = "-T twice.ld a.o helper.o --enable-non-contiguous-regions";
    let message = "may change behaviour for section `.text' from `helper.o'";
    scratch.try_link(Linker::Tenon, arguments).succeeds().never_says(message);
    for linker in [Linker::Gnu, Linker::Tenon] {
        let arguments = format!("{arguments} --enable-non-contiguous-regions-warnings");
        scratch.try_link(linker, arguments).succeeds().says(message);
    }
}

#[test]
fn every_option_in_gnu_lds_help_is_known() {
    for scratch in [Scratch::arm(), Scratch::aarch64()] {
        let help = scratch.tool("ld", "--help");
        let usages = help.lines().filter(|line| line.starts_with("  -"));
        let usages = usages.flat_map(|line| line.trim().split("  ").next().unwrap().split(", "));
        let mut count = 0;
        for usage in usages.filter(|usage| usage.starts_with('-') && !usage.contains("[no-]")) {
            let words: Vec<_> = usage.split(['=', '[', ' ', '/', '<']).collect();
            let option =
                if words[0] == "-z" { format!("-z{}=1", words[1]) } else { words[0].into() };
            if option != "-zKEYWORD=1" {
                let run = scratch.tenon([&option, "1", "--version"]);
                run.never_says("unrecognized").never_says("ambiguous").never_says("1 ignored");
                count += 1;
            }
        }
        assert!(count > 200, "{count}");
    }
}
