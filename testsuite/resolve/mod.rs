//! Loading inputs and resolving their symbols, and what is said when that fails.

mod duplicates;
mod inputs;
mod messages;
mod symbols;

use crate::harness::Scratch;

const SCRIPT: &str = "SECTIONS { .text 0x1000 : { *(.text*) } .data 0x8000 : { *(.data*) } .bss : { *(.bss*) *(COMMON) } }";

/// A folder with `a.ld` and an object for each source.
fn with_objects(sources: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::arm();
    scratch.write("a.ld", SCRIPT);
    sources.iter().for_each(|(object, source)| scratch.assemble(object, source));
    scratch
}
