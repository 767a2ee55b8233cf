//! Loads inputs and scripts in command-line order, and resolves their symbols.

mod archives;
pub mod binding;
mod comdat;
mod common;
pub mod dynamic_list;
pub mod expression;
mod intake;
mod ir;
mod load;
mod names;
mod objects;
mod open;
mod overlay;
mod program;
mod script_symbols;
mod scripts;
mod search;
mod splice;
mod symbols;
pub mod versions;

pub use load::{load, split_archive_pattern};
pub use names::{header_expressions, walk as walk_expression};
pub use program::{Duplicate, Extraction, LoadEvent, Mention, Program, SearchedArchive};
pub use script_symbols::mark_script_symbols;
pub use scripts::{NoCrossRefs, OverlayRole, Region, Scripts, Step};
pub use search::library_file;
pub use symbols::SymbolTable;
