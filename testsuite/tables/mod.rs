//! The GOT, the PLT, position-independent output, call frame tables and partial links.

mod build_id;
mod dynamic;
mod frames;
mod generated;
mod got;
mod partial;
mod program;
mod thread_local;

use crate::harness::{Elf, Scratch};

/// The lines of `readelf OPTION` that contain `word`, with single spaces.
fn listed(scratch: &Scratch, option: &str, elf: &Elf, word: &str) -> Vec<String> {
    let text = scratch.tool("readelf", ["-W", option, elf.path.to_str().unwrap()]);
    let lines = text.lines().filter(|line| line.contains(word));
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}
