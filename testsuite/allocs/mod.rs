//! `tenon allocs`, on small programs whose answers are known and on a real kernel.

mod allocators;
mod kernel;
mod newer_slab;
mod slab;
mod types;

use serde_json::Value;

use crate::harness::{Scratch, Toolchain};

/// A toolchain, a compiler and its flags.
type Way<'a> = (Toolchain, &'a str, &'a str);

/// Compilers, targets and levels, which differ in how they describe a variable's place.
const BUILDS: [Way<'static>; 8] = [
    (Toolchain::Arm, "gcc", "-mcpu=cortex-m0 -mthumb -Os"),
    (Toolchain::Arm, "gcc", "-mcpu=cortex-m4 -mthumb -O0"),
    (Toolchain::Arm, "gcc", "-mcpu=cortex-a7 -marm -mbig-endian -O2 -gdwarf-4"),
    (Toolchain::Arm, "clang", "--target=thumbv7m-none-eabi -O2"),
    (Toolchain::AArch64, "gcc", "-O0"),
    (Toolchain::AArch64, "gcc", "-O2 -gz"),
    (Toolchain::AArch64, "clang", "--target=aarch64-none-elf -O0"),
    (Toolchain::AArch64, "clang", "--target=aarch64-none-elf -O2"),
];

/// Links `a.elf` from `source` and empty functions with the names in `stubs`.
#[track_caller]
fn build(way: Way<'_>, file: &str, source: &str, stubs: &str) -> Scratch {
    let stub = |name| format!("void {name}(void) {{ __asm__ volatile(\"nop\"); }}\n");
    build_with(way, file, source, &stubs.split_whitespace().map(stub).collect::<String>(), "-g0")
}

/// Links `a.elf` from `source` and the C text `library`, which has some more flags.
#[track_caller]
fn build_with(
    (toolchain, compiler, flags): Way<'_>,
    file: &str,
    source: &str,
    library: &str,
    library_flags: &str,
) -> Scratch {
    let scratch = Scratch::new(toolchain);
    let apart = if compiler == "gcc" { "-fno-ipa-icf" } else { "" };
    let flags = format!("-g -w -fno-builtin -fno-exceptions {apart} {flags}");
    let compile = if compiler == "gcc" { Scratch::compile } else { Scratch::clang };
    compile(&scratch, file, &flags, source);
    compile(&scratch, "stubs.c", &format!("{flags} {library_flags}"), library);
    let order = if flags.contains("big-endian") { "-EB --be8" } else { "" };
    scratch.tool("ld", format!("{order} -e 0 -o a.elf a.o stubs.o"));
    scratch
}

/// The sites that `tenon allocs` prints.
struct Sites(Vec<Value>);

impl Sites {
    #[track_caller]
    fn new(scratch: &Scratch, arguments: &str) -> Self {
        let run = scratch.tenon(format!("allocs --json {arguments}")).succeeds();
        let json: Value = serde_json::from_str(&run.stdout).unwrap();
        assert_eq!(json["version"], 1);
        Self(json["sites"].as_array().unwrap().clone())
    }

    /// The one site in `function`.
    #[track_caller]
    fn of(&self, function: &str) -> &Value {
        let found: Vec<_> = self.0.iter().filter(|site| site["function"] == function).collect();
        assert_eq!(found.len(), 1, "sites in {function}: {found:#?}");
        found[0]
    }

    /// Checks lines of `function: size, type, cache`, with `?` for unknown, and that there are no more.
    #[track_caller]
    fn are(&self, expected: &str) {
        let text = |value: &Value| value.to_string().replace('"', "").replace("null", "?");
        let line = |site: &Value| {
            let [function, size, kind, cache] =
                ["function", "size", "type", "cache"].map(|key| text(&site[key]));
            format!("{function}: {size}, {kind}, {cache}")
        };
        let found: Vec<String> = self.0.iter().map(line).collect();
        let expected: Vec<&str> = expected.lines().map(str::trim).collect();
        let missing: Vec<_> =
            expected.iter().filter(|line| !found.iter().any(|it| it == *line)).collect();
        let extra: Vec<_> =
            found.iter().filter(|line| !expected.contains(&line.as_str())).collect();
        assert!(
            missing.is_empty() && extra.is_empty(),
            "missing {missing:#?}\nunexpected {extra:#?}"
        );
    }
}
