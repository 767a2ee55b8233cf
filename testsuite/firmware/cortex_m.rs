//! Each C library on each core, linked through `gcc -B`.

use super::{Board, M0, M3, M4F, M33, REPORT, STREAMS, sources};

/// Compiles and links `files`, with and without `--gc-sections`, compares with GNU ld and boots.
fn check(board: &Board, driver: &str, specs: &str, files: &str, options: &str, expected: &str) {
    let scratch = sources();
    let flags = format!("{} {specs}", board.flags);
    scratch.tool("gcc", format!("{flags} -Os -g -ffunction-sections -fdata-sections -c {files}"));
    let objects = files.replace(".cpp", ".o").replace(".c", ".o");
    for collection in ["-Wl,--gc-sections", "-Wl,--no-gc-sections"] {
        let arguments = format!("{flags} {objects} -lm {} {options} {collection}", board.memory());
        let elf = scratch.driver_same_as_gnu(driver, arguments);
        assert!(scratch.flash_bytes(&elf) == scratch.flash_bytes(&scratch.elf("gnu.elf")));
        assert!(
            elf.address("in_ram") >= board.ram.into() && elf.address("in_flash") < board.ram.into()
        );
        assert_eq!(scratch.boot(board.machine, &elf), expected);
    }
}

fn newlib(board: &Board) {
    check(
        board,
        "gcc",
        "--specs=rdimon.specs",
        "startup.c report.c in_ram.c",
        "-T board.ld",
        REPORT,
    );
}

fn newlib_nano(board: &Board) {
    let specs = "--specs=rdimon.specs --specs=nano.specs";
    check(board, "gcc", specs, "startup.c report.c in_ram.c", "-T board.ld", REPORT);
}

/// With picolibc's own start-up code and script.
fn picolibc(board: &Board) {
    let specs =
        "--specs=picolibc.specs --oslib=semihost --crt0=semihost -DRAM_SECTION=\".data.ramfunc\"";
    check(board, "gcc", specs, "report.c in_ram.c", "-Wl,--defsym=__stack_size=4K", REPORT);
}

fn iostreams(board: &Board) {
    check(
        board,
        "g++",
        "--specs=rdimon.specs",
        "startup.c streams.cpp in_ram.c",
        "-T board.ld",
        STREAMS,
    );
}

macro_rules! on_each_core {
    ($($program:ident),*) => {$(
        mod $program {
            #[test]
            fn m0() { super::$program(&super::M0) }
            #[test]
            fn m3() { super::$program(&super::M3) }
            #[test]
            fn m4f() { super::$program(&super::M4F) }
            #[test]
            fn m33() { super::$program(&super::M33) }
        }
    )*};
}

on_each_core!(newlib, newlib_nano, picolibc, iostreams);
