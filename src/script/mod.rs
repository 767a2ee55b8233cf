//! The linker-script language: its texts, syntax tree and parser.

pub mod ast;
pub mod builtin;
mod parse;
mod source;

pub use parse::{copy_text, parse_defsym, parse_script, parse_version_script};
pub use source::{Origin, Sources, Span};
