//! Which script patterns match each section, and which sections `--gc-sections` keeps.

mod gc;
mod index;
mod patterns;
mod stabs;

pub use gc::{Liveness, Reason, collect_garbage};
pub use patterns::{Selection, is_excluded, takes_file};
pub use stabs::join_stabs;
