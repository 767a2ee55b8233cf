//! `-Oz` and `stable` on real projects. With `--nocapture` these print the figures of the manual.

use std::path::Path;

use super::{changed_bytes, stored_size};
use crate::firmware::{M3, REPORT, STREAMS};
use crate::harness::{Elf, Scratch, run, tenon_path};
use crate::real::record::Record;
use crate::real::{boot_micropython, boot_trusted_firmware, boot_u_boot, recorded};

fn record(project: &'static str, output: &str) -> Record {
    let mut record = recorded(project, output);
    // These choose only what is said, and lld knows neither.
    record
        .arguments
        .retain(|word| !["--no-warn-rwx-segments", "--fatal-warnings"].contains(&word.as_str()));
    record
}

/// `None` if the linker cannot do this link.
fn relink(
    scratch: &Scratch,
    record: &Record,
    linker: &Path,
    output: &str,
    options: &str,
) -> Option<Elf> {
    let mut command = record.command(linker, &scratch.path(output));
    let emulation = if record.linker.starts_with("aarch64-linux")
        && !record.arguments.iter().any(|word| word.starts_with("-m"))
    {
        "-maarch64linux"
    } else {
        ""
    };
    let result = run(command.args(format!("{options} {emulation}").split_whitespace()));
    (result.code == Some(0)).then(|| scratch.elf(output))
}

/// Links into `output` with `-Oz --icf=all`, and returns its size over that of the smaller peer's.
fn shrink(scratch: &Scratch, project: &'static str, output: &str) -> f64 {
    let record = record(project, output);
    let size = |linker: &Path, options| {
        relink(scratch, &record, linker, output, options).map(|elf| stored_size(&elf))
    };
    let gnu = size(Path::new(&record.linker), "").unwrap();
    let lld = size(Path::new("ld.lld-22"), "--icf=all -O2");
    let [safe, all] = ["-Oz", "-Oz --icf=all"].map(|options| size(&tenon_path(), options).unwrap());
    let ratio = all as f64 / lld.unwrap_or(gnu).min(gnu) as f64;
    println!(
        "{project} {output}: GNU ld {gnu}, lld {lld:?}, -Oz {safe}, with --icf=all {all}: {:+.2}%",
        100.0 * (ratio - 1.0)
    );
    assert!(ratio <= 1.0);
    ratio
}

#[test]
#[ignore = "slow: testsuite/run --slow"]
fn real_links_shrink_and_boot() {
    let (arm, aarch64, mut ratios) = (Scratch::arm(), Scratch::aarch64(), Vec::new());
    for (project, expected) in [("small-c", REPORT), ("iostreams", STREAMS)] {
        ratios.push(shrink(&arm, project, "firmware.elf"));
        assert_eq!(arm.boot(M3.machine, &arm.elf("firmware.elf")), expected);
    }
    ratios.push(shrink(&arm, "micropython", "firmware.elf"));
    boot_micropython(&arm);
    for stage in ["bl1", "bl2", "bl31"] {
        let ratio = shrink(&aarch64, "tf-a", &format!("{stage}.elf"));
        ratios.extend((stage == "bl31").then_some(ratio));
        aarch64.tool("objcopy", format!("-O binary {stage}.elf {stage}.bin"));
    }
    boot_trusted_firmware("tf-a", &aarch64);
    for (scratch, project, machine) in
        [(&arm, "u-boot-arm", "virt"), (&aarch64, "u-boot-arm64", "virt -cpu cortex-a57")]
    {
        ratios.push(shrink(scratch, project, "u-boot"));
        scratch.tool("objcopy", "-O binary u-boot u-boot.bin");
        boot_u_boot(scratch, machine);
    }
    ratios.push(shrink(&aarch64, "static-glibc", "firmware.elf"));
    assert_eq!(aarch64.run_user("", &aarch64.elf("firmware.elf")).succeeds().text(), STREAMS);
    ratios.push(shrink(&aarch64, "linux", "vmlinux"));
    aarch64.tool("objcopy", "-O binary -S vmlinux Image");
    // It has no root file system, so this is as far as it can get.
    let last_words = "Unable to mount root fs";
    aarch64
        .qemu("virt -cpu cortex-a57 -kernel Image -append console=ttyAMA0", "", Some(last_words))
        .says(last_words);

    let mean = ratios.iter().sum::<f64>() / ratios.len() as f64;
    println!("mean: {:+.2}%", 100.0 * (mean - 1.0));
    assert!(mean <= 0.99);
}

/// A file of MicroPython's `py` folder, a piece of one line, and what it becomes.
const EDITS: [(&str, &str, &str); 4] = [
    ("objrange", "\"range(\"", "\"a range from (\""),
    (
        "objdict",
        "mp_obj_t mp_obj_new_dict(size_t n_args) {",
        "mp_obj_t mp_obj_new_dict(size_t n_args) { if (n_args > 999) mp_printf(&mp_plat_print, \"large\");",
    ),
    (
        "objlist",
        "mp_obj_t mp_obj_list_append(mp_obj_t self_in, mp_obj_t arg) {",
        "mp_obj_t mp_obj_list_append(mp_obj_t self_in, mp_obj_t arg) { if (arg == MP_OBJ_NULL) mp_raise_TypeError(NULL);",
    ),
    (
        "objint",
        "mp_raise_ValueError(MP_ERROR_TEXT(\"can't convert NaN to int\"));",
        "return MP_OBJ_NEW_SMALL_INT(0);",
    ),
];

#[test]
#[ignore = "slow: testsuite/run --slow"]
fn a_line_of_micropython_changes_a_tenth_of_the_bytes_or_less() {
    let (scratch, original) = (Scratch::arm(), record("micropython", "firmware.elf"));
    let (port, build) =
        (original.directory.display(), original.output().parent().unwrap().display().to_string());
    let flash = |record: &Record, options: &str| {
        scratch
            .flash_bytes(&relink(&scratch, record, &tenon_path(), "firmware.elf", options).unwrap())
    };
    let report = scratch.path("old.json");
    let old = flash(&original, &format!("--report={}", report.display()));
    for (name, before, after) in EDITS {
        let source = std::fs::read_to_string(format!("{port}/../../py/{name}.c")).unwrap();
        assert!(source.contains(before), "{before}");
        let flags = format!(
            "-I{port} -I{port}/../.. -I{build} --specs=picolibc.specs -mthumb -mcpu=cortex-m3 -Os -std=gnu99 -DNDEBUG -DMICROPY_ROM_TEXT_COMPRESSION=1 -ffunction-sections -fdata-sections"
        );
        let mut record = original.clone();
        *record
            .arguments
            .iter_mut()
            .find(|word| word.ends_with(&format!("/py/{name}.o")))
            .unwrap() = scratch.path(format!("{name}.o")).display().to_string();
        scratch.compile(&format!("{name}.c"), &flags, &source);
        assert!(flash(&record, "") == old, "{name}.c is not compiled as the build does it");
        scratch.compile(&format!("{name}.c"), &flags, &source.replacen(before, after, 1));
        let (gnu, stable) = (
            flash(&record, ""),
            flash(&record, &format!("--previous-layout={}", report.display())),
        );
        boot_micropython(&scratch);
        let (by_gnu, by_stable) = (changed_bytes(&old, &gnu), changed_bytes(&old, &stable));
        println!(
            "{name}.c: gnu changes {by_gnu} of {} bytes, stable {by_stable} of {}",
            gnu.len(),
            stable.len()
        );
        assert!(by_stable * 10 <= by_gnu);
    }
}
