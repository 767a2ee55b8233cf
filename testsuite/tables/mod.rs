//! The GOT, the PLT, position-independent output, call frame tables and partial links.

mod build_id;
mod dynamic;
mod exports;
mod frames;
mod generated;
mod got;
mod indirect;
mod partial;
mod program;
mod thread_local;
mod versions;

use crate::harness::{Elf, Scratch};

/// A scratch folder for each machine, and the option that makes both linkers use its usual script.
fn machines() -> [(Scratch, &'static str); 2] {
    [(Scratch::arm(), "-marmelf"), (Scratch::aarch64(), "-maarch64linux")]
}

/// The names of the defined dynamic symbols, sorted, with their versions.
fn exported(scratch: &Scratch, elf: &Elf) -> Vec<String> {
    let options = ["-D", "--defined-only", "--format=just-symbols", elf.path.to_str().unwrap()];
    scratch.tool("nm", options).lines().map(String::from).collect()
}

/// The lines of `readelf OPTION` that contain `word`, with single spaces.
fn listed(scratch: &Scratch, option: &str, elf: &Elf, word: &str) -> Vec<String> {
    let text = scratch.tool("readelf", ["-W", option, elf.path.to_str().unwrap()]);
    let lines = text.lines().filter(|line| line.contains(word));
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}
