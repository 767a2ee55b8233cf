//! The ELF file: segments, merged sections, symbols and debug information.

mod debug;
mod merging;
mod options;
mod segments;
