//! No false alarms on whole real libraries, and nearly all of their indirect jumps resolved.

use super::Verdict;
use crate::harness::{Scratch, Toolchain};

fn verify_all(toolchain: Toolchain, flags: &str, libraries: &str, least_percent: u64) {
    let scratch = Scratch::new(toolchain);
    let options =
        "-nostdlib -static -Wl,-S,-e0,-z,muldefs,--unresolved-symbols=ignore-all,--whole-archive";
    let hidden =
        "-Wl,--defsym=__dso_handle=0,--defsym=_init=0,--defsym=_fini=0,--defsym=_DYNAMIC=0";
    scratch.tool("gcc", format!("{flags} {options} {hidden} {libraries} -o all.elf"));
    let verdict = Verdict::new(&scratch, "all.elf");
    let [resolved, pointers, unresolved] =
        ["resolved", "tail_calls", "unresolved"].map(|kind| verdict.is_sound().jumps(kind));
    println!(
        "{toolchain:?} {flags}: {resolved} resolved, {pointers} tail calls through pointers, {unresolved} unresolved"
    );
    assert!(resolved >= 10 && resolved * 100 >= least_percent * (resolved + unresolved));
}

#[test]
fn newlib_is_sound() {
    verify_all(Toolchain::Arm, "-mcpu=cortex-m4 -mfloat-abi=hard", "-lc -lm -lgcc", 100);
}

#[test]
#[ignore = "slow: testsuite/run --slow"]
fn newlib_glibc_and_libstdcxx_are_sound() {
    let all = "-lstdc++ -lc -lm -lgcc";
    for flags in [
        "-mcpu=cortex-m0",
        "-mcpu=cortex-m3",
        "-mcpu=cortex-m55 -mfloat-abi=hard",
        "-mcpu=cortex-a7 -mthumb -mfloat-abi=hard",
        "-marm",
    ] {
        verify_all(Toolchain::Arm, flags, all, 85);
    }
    // The computed gotos of glibc's `printf` go through two tables, and are not followed.
    verify_all(Toolchain::AArch64, "", all, 55);
}

#[test]
#[ignore = "slow: testsuite/run --slow"]
fn trusted_firmware_with_branch_protection_is_sound() {
    let (scratch, build) = (Scratch::aarch64(), crate::real::built("tf-a-bti"));
    for stage in ["bl1", "bl2", "bl31"] {
        let verdict = Verdict::new(
            &scratch,
            build.join(format!("qemu/release/{stage}/{stage}.elf")).to_str().unwrap(),
        );
        assert_eq!(verdict.is_sound().list("checks"), ["bti", "pac", "cfg"]);
        assert_eq!(verdict.jumps("unresolved"), 0);
    }
}
