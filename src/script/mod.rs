//! The linker-script language: its texts, syntax tree, parser and expressions.

pub mod ast;
pub mod builtin;
pub mod eval;
mod parse;
mod source;
pub mod value;

pub use parse::{Include, parse_defsym, parse_script, parse_version_script};
pub use source::{Origin, Sources, Span};
