//! Decides which output section each input section goes to, and in what order.

mod build;
mod constructors;
mod contents;
mod merge;
mod model;
mod next_section;
mod notes;
mod orphans;
mod relro;
mod section_symbols;
mod sort;
mod special_names;
mod statements;

pub use build::place;
pub use merge::{Merged, MergedSection, Numbering, UsedLiterals, can_merge};
pub use model::{Address, Item, List, ListId, OutputSection, Plan, Statement, ValueId};
pub use section_symbols::settle_section_symbols;
pub use sort::{effective as effective_sort, is_sorted};

/// The alignment that `ALIGN` or `SUBALIGN` on an output section means: the next power of two.
pub fn alignment_from(value: u64) -> u64 {
    value.checked_next_power_of_two().unwrap_or(1)
}
