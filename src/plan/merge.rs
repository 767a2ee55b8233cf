//! Shares equal strings and constants between `SHF_MERGE` sections.

use super::Plan;
use crate::base::ids::SectionId;
use crate::cli::Config;
use crate::resolve::Program;

#[derive(Default)]
pub struct Merged;

impl Merged {
    pub fn new(_: &Program<'_>, _: &Plan<'_>, _: &Config) -> Self {
        Self
    }

    /// The size that is left of a merged section, or `None` if it was not merged. A section with
    /// nothing left is absent, and does not even align.
    pub fn size(&self, _: SectionId) -> Option<u64> {
        None
    }

    /// Where a byte of a merged section went, or `None` if the section was not merged.
    pub fn translate(&self, _: SectionId, _offset: u64) -> Option<(SectionId, u64)> {
        None
    }
}
