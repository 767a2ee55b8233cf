//! `-Map`, `--cref` and `--print-memory-usage`, line for line as GNU ld 2.40 writes them, because
//! tools parse them. That includes its oddities, which are named where they are reproduced.

mod cross_references;
mod expressions;
mod inputs;
mod memory;
mod order;
mod patterns;
mod script;
mod symbols;
mod text;

pub use cross_references::cross_references;
pub use memory::memory_usage;

use crate::layout::View;
use text::Text;

/// Enough for most sections' lines, so that the buffer is seldom moved.
const BYTES_PER_SECTION: usize = 192;

/// The map file, without the cross-reference table.
pub fn map(view: View<'_, '_>) -> Vec<u8> {
    let mut text = Text::new(view, view.program.sections.len() * BYTES_PER_SECTION);
    inputs::archive_members(&mut text, view);
    inputs::common_symbols(&mut text, view);
    if !view.config.no_print_map_discarded {
        inputs::discarded_sections(&mut text, view);
    }
    memory::configuration(&mut text, view);
    script::statements(&mut text, view);
    text.bytes
}
