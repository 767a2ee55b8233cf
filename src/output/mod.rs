//! Turns a settled layout into the bytes of an ELF file, and into listings.

mod build_id;
mod compress;
mod contents;
mod eh_frame;
mod entry;
mod file;
mod image;
pub mod map;
mod offsets;
mod relocatable;
mod sections;
mod spill;
mod symtab;
mod writer;

pub use build_id::{add_build_id, store_build_id};
pub use entry::entry_point;
pub use file::write;
pub use image::Image;
pub use relocatable::section_numbers;
pub use spill::Spill;
pub use symtab::FIRST_NAMES;
pub use writer::{ExtraSymbol, HeaderFields, TargetWriter};
