//! A linker for embedded Arm that gives GNU ld's bytes.

mod allocs;
mod analysis;
mod base;
mod cli;
mod commands;
mod flash;
mod input;
mod layout;
mod lto;
mod output;
mod plan;
mod reloc;
mod resolve;
mod target;
mod script;
mod stack;

pub use base::diag::{Diagnostic, Severity, Snippet};
