//! Takes out of a link what is there twice, and what is never used.

mod code;
mod comparisons;
mod fold;
mod literals;
mod partition;
mod parts;
mod signature;
mod split;

pub use split::split_libraries;

use super::Subject;
use super::graph::Graph;
use crate::base::diag::Diagnostics;
use crate::base::ids::SectionId;
use crate::cli::Icf;
use crate::plan::UsedLiterals;

/// The sections to fold, each with its replacement, and with `-Oz` the literals to keep.
pub fn find(
    subject: Subject<'_>,
    diagnostics: &Diagnostics,
) -> (Vec<(SectionId, SectionId)>, Option<UsedLiterals>) {
    let config = subject.config;
    let mode = config.icf.unwrap_or(if config.optimize_size { Icf::Safe } else { Icf::None });
    if mode == Icf::None && !config.optimize_size || config.is_relocatable() {
        return (Vec::new(), None);
    }
    let graph = Graph::new(subject);
    (
        fold::fold(subject, &graph, mode, diagnostics),
        config.optimize_size.then(|| literals::used(subject, &graph)),
    )
}
