//! Links that fail, are killed or run out of disk, and outputs that are not plain files.

use std::fs;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::process::Stdio;

use super::in_shell;
use crate::frontend::small_program;
use crate::harness::{Scratch, tenon_path};

const LINK: &str = "-T a.ld a.o helper.o";
const OUTPUTS: &str = "-o out/a.elf -Map=out/a.map --emit=out/a.bin --emit=out/a.hex \
    --report=out/a.json --why-extract=out/why --dependency-file=out/a.d --out-implib=out/lib.o \
    --layout-trace=out/trace --layout-problem=out/problem --emit=out/a.srec --emit=out/b.uf2 \
    --report=out/a.html";

fn outputs(scratch: &Scratch) -> Vec<String> {
    let entries = fs::read_dir(scratch.path("out")).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Leaves the outputs of a good link, for a bad one to deal with.
fn link_well(scratch: &Scratch) {
    fs::create_dir_all(scratch.path("out")).unwrap();
    scratch.tenon(format!("{LINK} {OUTPUTS}")).succeeds();
    assert_eq!(outputs(scratch).len(), 13);
}

#[test]
fn a_failure_in_any_phase_leaves_nothing() {
    let scratch = small_program();
    scratch.write("bad.ld", "SECTIONS {");
    scratch.write("cut.o", &scratch.read("spare.o")[..100]);
    scratch.assemble("needs.o", ".word nowhere");
    for (more, message) in [
        ("missing.o", "cannot find"),
        ("-T bad.ld", "syntax error"),
        ("cut.o", "cut.o"),
        ("helper.o", "multiple definition"),
        ("needs.o", "undefined reference"),
        ("-e nowhere --fatal-warnings", "treated as errors"),
        ("--stack-limit nowhere=1", "nowhere"),
        ("--emit=absent/a.uf2", "cannot open output file absent/a.uf2: No such file"),
        ("--reproduce=/dev/full", "cannot write /dev/full: No space left"),
    ] {
        link_well(&scratch);
        scratch.tenon(format!("{LINK} {OUTPUTS} {more}")).fails().says(message);
        assert_eq!(outputs(&scratch), [""; 0], "{more}");
    }
}

#[test]
fn a_full_region_leaves_only_what_explains_it() {
    let scratch = small_program();
    link_well(&scratch);
    scratch.write("small.ld", "MEMORY { TINY (rwx) : ORIGIN = 0x100, LENGTH = 4 }");
    scratch.tenon(format!("-T small.ld a.o helper.o {OUTPUTS}")).fails().says("overflowed");
    assert!(scratch.read_text("out/a.map").contains("TINY"));
    assert_eq!(outputs(&scratch), ["a.html", "a.json", "a.map", "problem", "trace", "why"]);
}

/// A limit on the size of files stops a write half way, as a full disk does.
#[test]
fn a_write_that_is_cut_short_leaves_nothing() {
    let scratch = small_program();
    scratch.assemble("large.o", ".data; .fill 100000, 1, 1");
    let arguments = format!("{LINK} {OUTPUTS} large.o");
    // In blocks of 512 bytes: too few for the map, for the image, and for its hex form.
    for blocks in [1, 100, 400] {
        link_well(&scratch);
        let run = in_shell(&scratch, &format!("ulimit -f {blocks};"), &arguments, "");
        run.fails().says("cannot write out/").says("File too large");
        assert_eq!(outputs(&scratch), [""; 0]);
    }
}

#[test]
fn a_killed_link_leaves_nothing() {
    let scratch = small_program();
    link_well(&scratch);
    // The last file to be written is a pipe that takes less than there is, so the link waits there.
    scratch.assemble("large.o", ".data; .fill 2000000, 1, 1");
    scratch.run("mkfifo", "pipe").succeeds();
    let arguments = format!("{LINK} {OUTPUTS} large.o --reproduce=pipe");
    let mut link = scratch.command(tenon_path(), arguments).spawn().unwrap();
    let _reader = fs::File::open(scratch.path("pipe")).unwrap();
    assert_eq!(outputs(&scratch), [""; 0]);
    link.kill().unwrap();
    assert_eq!(link.wait().unwrap().code(), None);
    assert_eq!(outputs(&scratch), [""; 0]);
}

#[test]
fn devices_and_descriptors_are_written_and_never_replaced() {
    let scratch = small_program();
    let image = scratch.link(LINK).data;
    symlink("/dev/null", scratch.path("null")).unwrap();
    scratch.tenon(format!("{LINK} -o /dev/null -Map=/dev/null --dependency-file=null")).succeeds();
    scratch.tenon("missing.o -o null").fails();
    assert!(scratch.path("null").metadata().unwrap().file_type().is_char_device());

    symlink("/dev/fd/1", scratch.path("stdout")).unwrap();
    for redirection in ["> copy", "| cat > copy"] {
        in_shell(&scratch, "", format!("{LINK} -o stdout"), redirection).succeeds();
        assert!(scratch.read("copy") == image);
    }
    scratch.write("log", "earlier\n");
    in_shell(&scratch, "", format!("{LINK} -Map=stdout"), ">> log").succeeds();
    in_shell(&scratch, "", "missing.o -Map=stdout", ">> log").fails();
    let log = scratch.read_text("log");
    assert!(log.starts_with("earlier\n") && log.contains("Memory Configuration"), "{log}");
    assert!(scratch.path("stdout").is_symlink());
    scratch.tenon(format!("{LINK} -o .")).fails().says("cannot open output file .: Is a directory");
}

#[test]
fn an_image_replaces_a_link_and_a_map_is_written_through_it() {
    let scratch = small_program();
    scratch.write("release.elf", "precious");
    scratch.write("maps/real.map", "old");
    symlink("release.elf", scratch.path("soft.elf")).unwrap();
    fs::hard_link(scratch.path("release.elf"), scratch.path("hard.elf")).unwrap();
    symlink("maps/real.map", scratch.path("a.map")).unwrap();
    for name in ["soft.elf", "hard.elf"] {
        in_shell(&scratch, "umask 027;", format!("{LINK} -o {name} -Map=a.map"), "").succeeds();
        let mode = |name| scratch.path(name).metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(name), mode("a.map")), (0o750, 0o640));
        assert!(scratch.read_text("maps/real.map").contains(name));
        assert_eq!(scratch.read_text("release.elf"), "precious");

        scratch.tenon("missing.o -Map=a.map").fails();
        assert!(scratch.path("a.map").is_symlink() && !scratch.exists("maps/real.map"));
    }
}

#[test]
fn two_outputs_cannot_share_a_name() {
    let scratch = small_program();
    scratch.tenon(format!("{LINK} -o a.bin --emit=./a.bin")).fails().says("two outputs");
    assert!(!scratch.exists("a.bin"));
}

#[test]
fn a_report_can_replace_the_one_that_it_follows() {
    let scratch = small_program();
    scratch.link(format!("{LINK} --report=a.json"));
    let again = format!("{LINK} --report=a.json --layout-strategy=stable --previous-layout=a.json");
    scratch.link_fails(format!("{again} missing.o"));
    scratch.link(format!("{again} spare.o"));
    assert!(scratch.read_text("a.json").contains("spare.o"));
}

#[test]
fn only_a_full_standard_output_fails_the_link() {
    let scratch = small_program();
    let arguments = format!("{LINK} -M");
    for redirection in [">&-", ">&- 2>&- <&-"] {
        in_shell(&scratch, "", &arguments, redirection).succeeds();
        assert_eq!(scratch.elf("a.out").address("_start"), 0x100);
    }
    for arguments in [&arguments, "--help", "man", "completions bash", "shim --help"] {
        let (_, nobody_reads) = std::io::pipe().map(|(read, write)| (drop(read), write)).unwrap();
        let mut command = scratch.command(tenon_path(), arguments);
        let output = command.stdout(nobody_reads).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{arguments}: {output:?}");
    }
    in_shell(&scratch, "", &arguments, "> /dev/full")
        .fails()
        .says("cannot write to standard output");
    assert!(!scratch.exists("a.out"));
    assert_eq!(in_shell(&scratch, "", "missing.o", "2> /dev/full").code, Some(1));
}
