//! Bad input, faults and odd surroundings: none may end in a crash, a hang or a misleading file.

mod containers;
mod determinism;
mod faults;
mod limits;
mod mutations;
mod overwriting;
mod resources;
mod saved_text;

use crate::harness::{Arguments, Run, Scratch, tenon_path};

/// Runs tenon from `sh`, where `before` sets limits and `after` redirects.
fn in_shell(scratch: &Scratch, before: &str, arguments: impl Arguments, after: &str) -> Run {
    let line = format!("{before} \"$0\" \"$@\" {after}");
    let start = ["-c", &line, tenon_path().to_str().unwrap()].words();
    scratch.run("sh", [start, arguments.words()].concat())
}
