//! A linker for embedded Arm that gives GNU ld's bytes.

mod allocs;
mod analysis;
mod base;
mod cli;
mod commands;
mod flash;
mod input;
mod layout;
mod link;
mod lint;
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
pub use commands::run_program;
