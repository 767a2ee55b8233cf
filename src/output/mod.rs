//! Turns a settled layout into the bytes of an ELF file, and into listings.

pub mod map;
mod writer;

pub use writer::{ExtraSymbol, HeaderFields, TargetWriter};
