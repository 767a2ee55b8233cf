//! How build systems find the linker, recognise it and ask what it can do.

use super::small_program;
use crate::harness::{Linker, Scratch};

const VERSION_LINE: &str = concat!("GNU ld (tenon ", env!("CARGO_PKG_VERSION"), ") 2.40\n");

/// The options of forty real links, as they were spelled.
const SEEN: &str = "-lm|-L .|-T a.ld|-e x|-u x|-X|-s|-g|-r|-M|-N|-A cortex-r5|-EL|-Bstatic|-Bsymbolic|\
-nostdlib|-pie|-no-pie|-shared|-maarch64linux|-Map m|-Ttext 0|-Ttext-segment=0x100|-dynamic-linker x|\
--no-dynamic-linker|--apply-dynamic-relocs|--gc-sections|--start-group --end-group|--whole-archive|\
--no-whole-archive|--push-state --pop-state|--as-needed|--build-id|--build-id=none|--cref|--defsym a=1|\
--entry=0|--undefined=x|-wrap=x|--library-path=.|--sysroot=/|--section-start=.a=0|--hash-style=gnu|\
--fatal-warnings|--no-warn-rwx-segments|--no-warn-rwx-segment|--no-warn-mismatch|--orphan-handling=warn|\
--unresolved-symbols=ignore-all|--no-relax|--print-memory-usage|--sort-section=alignment|--sort-common|\
--eh-frame-hdr|--cmse-implib|--in-implib=a|--out-implib=b|--fix-cortex-a53-835769|--fix-cortex-a53-843419|\
-z max-page-size=4096|-z common-page-size=4096|-zexecstack|-z noexecstack|-z notext|-znocombreloc|-z norelro";

#[test]
fn the_version_line_is_the_one_that_all_builds_accept() {
    let scratch = Scratch::arm();
    for option in ["-v", "--version", "-version", "--version --nonsense missing.o"] {
        assert_eq!(scratch.tenon(option).succeeds().stdout, VERSION_LINE);
    }
    assert!(scratch.tenon("-V").succeeds().says("aarch64elf").stdout.starts_with(VERSION_LINE));
    scratch.tenon("").fails().says("no input files");
    assert!(!scratch.exists("a.out"));
}

#[test]
fn a_probe_succeeds_exactly_for_what_is_supported() {
    let scratch = Scratch::arm();
    for option in SEEN.split('|') {
        // With `-l` or `-T`, `-v` would go on to link.
        let query =
            if option.starts_with("-l") || option == "-T a.ld" { "--version" } else { "-v" };
        let run = scratch.tenon(format!("{option} {query}")).succeeds();
        assert_eq!(run.stderr, "", "{option}");
    }
    scratch.tenon("--no-such-option -v").fails().says("unrecognized option '--no-such-option'");
    scratch.tenon("--noinhibit-exec -v").fails().says("--noinhibit-exec is not supported");
    scratch.tenon("-m elf_x86_64 -v").fails().says("unrecognised emulation mode");
    scratch.tenon("-z nonsense -v").succeeds().says("warning: -z nonsense ignored");
    scratch.tenon("--fatal-warnings -z nonsense -v").fails();
}

#[test]
fn a_probe_through_gcc_does_too() {
    let scratch = Scratch::arm();
    let probe = |option| {
        scratch.try_driver_link("gcc", Linker::Tenon, format!("-Xlinker {option} -Xlinker --help"))
    };
    probe("--no-warn-rwx-segments").succeeds().says("tenon: supported targets");
    probe("--no-such-option").fails();
}

#[test]
fn help_has_what_builds_search_for_and_nothing_that_is_refused() {
    let run = Scratch::arm().tenon("--help").succeeds().never_says("noinhibit").never_says("\x1b");
    run.says("no-warn-rwx-segments").says("--dependency-file").says("supported targets: elf32");
}

#[test]
fn a_link_without_script_or_entry_only_warns() {
    let scratch = small_program();
    scratch.tenon("helper.o -o /dev/null").succeeds().says("cannot find entry symbol _start");
    assert_eq!(scratch.tenon("--entry=0 helper.o -o /dev/null").succeeds().text(), "");
}

#[test]
fn the_script_that_verbose_prints_is_the_one_in_use() {
    let scratch = small_program();
    let text = scratch.tenon("--verbose").succeeds().stdout;
    scratch.write("default.ld", text.split(&"=".repeat(50)).nth(1).unwrap());
    let built_in = scratch.link("a.o helper.o");
    assert_eq!(scratch.link("-T default.ld a.o helper.o").sections, built_in.sections);
}

#[test]
fn a_shim_answers_to_every_name_and_takes_commands_for_files() {
    let scratch = small_program();
    for _ in 0..2 {
        scratch.tenon("shim bin --prefix arm-zephyr-eabi").succeeds().says("-B bin");
    }
    for name in ["ld", "ld.bfd", "ld.tenon", "arm-none-eabi-ld.bfd", "arm-zephyr-eabi-ld"] {
        let program = scratch.path("bin").join(name);
        assert_eq!(scratch.run(&program, "-v").succeeds().stdout, VERSION_LINE);
        scratch
            .run(&program, "shim elsewhere")
            .fails()
            .says(&format!("{name}: error: cannot find shim"));
    }
    let format = |name| scratch.run(scratch.path(name), "--print-output-format").succeeds().stdout;
    assert_eq!(format("bin/aarch64-none-elf-ld"), "elf64-littleaarch64\n");
    assert_eq!(format("bin/arm-none-eabi-ld"), "elf32-littlearm\n");
    scratch.tenon("a.o shim").fails().says("cannot find shim");
}

#[test]
fn a_shim_never_replaces_another_linker() {
    let scratch = Scratch::arm();
    scratch.write("bin/ld", "precious");
    scratch.tenon("shim bin").fails().says("bin/ld is in the way");
    assert_eq!(scratch.read_text("bin/ld"), "precious");
}

#[test]
fn the_man_page_renders() {
    let scratch = Scratch::arm();
    scratch.write("tenon.1", scratch.tenon("man").succeeds().stdout);
    let run = scratch.run("groff", "-man -Tascii -P-cbou -rLL=200n -rHY=0 tenon.1").succeeds();
    assert_eq!(run.stderr, "");
    run.says("--gc-sections").says("max-page-size").says("shim");
}

#[test]
fn completions_complete() {
    let scratch = Scratch::arm();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        let run = scratch.tenon(["completions", shell]).succeeds().says("gc-sections");
        scratch.write(shell, run.stdout);
    }
    scratch.run("zsh", "-n zsh").succeeds();
    let complete = |before: &str, word: &str| {
        let script = format!(
            "source ./bash; COMP_WORDS=(tenon {before} {word}); COMP_CWORD=2; \
             _tenon tenon {word} {before}; echo ${{COMPREPLY[@]}}"
        );
        scratch.run("bash", ["-c", &script]).succeeds().stdout
    };
    assert_eq!(complete("a.o", "--print-mem"), "--print-memory-usage\n");
    assert_eq!(complete("--icf", "s"), "safe\n");
}
