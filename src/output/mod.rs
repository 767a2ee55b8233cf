//! Turns a settled layout into the bytes of an ELF file, and into listings.

mod writer;

pub use writer::{ExtraSymbol, HeaderFields, TargetWriter};
