//! Decides which output section each input section goes to, and in what order.

mod merge;
mod model;

pub use merge::Merged;
pub use model::{Address, Item, List, ListId, OutputSection, Plan, Statement, ValueId};
