//! A linker for embedded Arm that gives GNU ld's bytes.
//!
//! [`link()`] does what the `tenon` program does. To try a layout algorithm, load a [`Link`] once,
//! and lay it out with any number of [`Strategy`] values. Each [`Layout`] has passed a checker, and
//! can be measured and written. The library neither prints nor exits.
//!
//! Later releases may add fields, variants and methods with defaults, and will take none away.

mod allocs;
mod analysis;
mod audit;
mod base;
mod cli;
mod commands;
mod flash;
#[cfg(fuzzing)]
pub mod fuzzing;
mod input;
mod lab;
mod layout;
mod link;
mod lint;
#[cfg_attr(not(unix), allow(dead_code, reason = "only Unix hosts run plugins"))]
mod lto;
mod output;
mod plan;
mod platform;
mod reloc;
mod report;
mod resolve;
mod script;
mod select;
mod stack;
mod target;

pub use base::diag::{Diagnostic, Severity, Snippet};
pub use commands::{Allocator, run_program};
pub use lab::{
    Block, Call, Error, Gap, Island, Loop, Measures, Problem, Rule, Run, Section, Solution, Step,
    Strategy,
};
pub use link::library::{Layout, Link, Linked, link};
