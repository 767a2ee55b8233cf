//! Loads inputs and scripts in command-line order, and resolves their symbols.

pub mod expression;
mod program;
mod scripts;
mod symbols;

pub use program::{Duplicate, Extraction, LoadEvent, Program, SearchedArchive};
pub use scripts::{NoCrossRefs, OverlayRole, Region, Scripts, Step};
pub use symbols::SymbolTable;
