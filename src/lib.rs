//! A linker for embedded Arm that gives GNU ld's bytes.

mod allocs;
mod analysis;
mod base;
mod cli;
mod commands;
mod flash;
mod input;
mod lto;
mod script;
mod stack;

pub use base::diag::{Diagnostic, Severity, Snippet};
