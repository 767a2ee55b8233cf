//! The ready scripts in `ldscripts/boards`, and the build systems that the manual shows.

use super::{REPORT, sources};
use crate::harness::{Linker, Scratch, difference};

const BOARDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/ldscripts/boards");
/// Gives `startup.c` the names that vendors' start-up files use.
const VENDOR_NAMES: &str = "-Dreset=Reset_Handler -Dstack_top=_estack -Ddata_start=_sdata \
    -Ddata_end=_edata -Ddata_source=_sidata";
const LIBRARY: &str = "--specs=rdimon.specs --specs=nano.specs";

#[test]
fn every_board_boots() {
    let boards = [
        ("microbit", "cortex-m0", "microbit"),
        ("mps2-an385", "cortex-m3", "mps2-an385"),
        ("stm32f405", "cortex-m4", "netduinoplus2"),
        ("stm32vldiscovery", "cortex-m3", "stm32vldiscovery"),
    ];
    assert_eq!(std::fs::read_dir(BOARDS).unwrap().count(), boards.len() + 1);
    let scratch = sources();
    for (board, core, machine) in boards {
        let flags = format!("-mcpu={core} {LIBRARY}");
        scratch.tool("gcc", format!("{flags} {VENDOR_NAMES} -Os -c startup.c report.c in_ram.c"));
        let link = format!(
            "{flags} startup.o report.o in_ram.o -lm -Wl,--gc-sections,--build-id -L{BOARDS} -T {board}.ld"
        );
        let elf = scratch.driver_same_as_gnu("gcc", &link);
        assert_eq!(scratch.boot(machine, &elf), REPORT);
        assert_eq!(scratch.try_driver_link("gcc", Linker::Tenon, &link).text(), "");
        let greedy =
            scratch.try_driver_link("gcc", Linker::Tenon, link + " -Wl,--defsym=__stack_size=4M");
        greedy.fails().says("no room left for the stack");
    }
}

/// Builds with each linker's shim, and checks which linker really ran.
fn build_with_each(scratch: &Scratch, build: impl Fn(&str) -> String) {
    let [gnu, tenon] = [Linker::Gnu, Linker::Tenon].map(|linker| {
        let output = build(scratch.shim(linker).to_str().unwrap());
        assert_eq!(output.contains("tenon "), linker == Linker::Tenon, "{output}");
        scratch.elf("build/firmware.elf")
    });
    assert_eq!(difference(&gnu, &tenon), None);
    assert_eq!(scratch.boot("mps2-an385", &tenon), REPORT);
}

#[test]
fn make_takes_the_shim_from_the_environment() {
    let scratch = sources();
    let makefile = format!(
        "build/firmware.elf: startup.c report.c in_ram.c\n\tmkdir -p build\n\
         \t@arm-none-eabi-gcc -mcpu=cortex-m3 {LIBRARY} {VENDOR_NAMES} $^ -lm -Wl,-v -L{BOARDS} -T mps2-an385.ld -o $@\n"
    );
    scratch.write("Makefile", makefile);
    build_with_each(&scratch, |shim| {
        scratch.run("make", format!("--always-make COMPILER_PATH={shim}")).succeeds().stdout
    });
}

#[test]
fn cmake_takes_the_shim_as_a_linker_flag() {
    let scratch = sources();
    let project = format!(
        "cmake_minimum_required(VERSION 3.20)
         set(CMAKE_SYSTEM_NAME Generic)
         set(CMAKE_C_COMPILER arm-none-eabi-gcc)
         set(CMAKE_C_FLAGS \"-mcpu=cortex-m3 {LIBRARY} {VENDOR_NAMES}\")
         project(firmware C)
         add_executable(firmware.elf startup.c report.c in_ram.c)
         target_link_libraries(firmware.elf m)
         target_link_options(firmware.elf PRIVATE -Wl,-v -L{BOARDS} -Tmps2-an385.ld)"
    );
    scratch.write("CMakeLists.txt", project);
    build_with_each(&scratch, |shim| {
        scratch
            .run("cmake", format!("--fresh -B build -DCMAKE_EXE_LINKER_FLAGS=-B{shim}"))
            .succeeds();
        scratch.run("cmake", "--build build").succeeds().stdout
    });
}
