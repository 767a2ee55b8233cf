//! Groups output sections into program headers.

use object::elf::{ProgramFlags, ProgramType};

use super::View;
use crate::base::diag::Result;
use crate::base::ids::OutputId;

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Segment {
    pub kind: ProgramType,
    pub flags: ProgramFlags,
    pub sections: Vec<OutputId>,
}

/// The number of program headers to leave room for before there are addresses.
pub fn estimate_count(_: View<'_, '_>) -> usize {
    0
}

pub fn map(_: View<'_, '_>) -> Result<Vec<Segment>> {
    Ok(Vec::new())
}

/// The address of the ELF header and the first section after it, if a segment loads it.
pub fn file_header(_: View<'_, '_>) -> Option<(u64, OutputId)> {
    None
}
