//! The output file while it is in memory.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::{Deref, DerefMut, Range};

use memmap2::{MmapMut, MmapOptions};

use crate::base::diag::{Result, bail};
use crate::base::ids::{IdVec, OutputId};

/// A run of zeros this long is never touched, so it costs neither memory nor disk.
pub(super) const SHORTEST_HOLE: u64 = 1 << 20;

pub struct Image {
    bytes: MmapMut,
    /// In order.
    holes: Vec<Range<u64>>,
    /// Where each output section starts in the file.
    pub offsets: IdVec<OutputId, u64>,
}

impl Image {
    pub(super) fn zeroed(
        size: u64,
        holes: Vec<Range<u64>>,
        offsets: IdVec<OutputId, u64>,
    ) -> Result<Self> {
        let mut options = MmapOptions::new();
        options.len(size as usize);
        // Asking for all pages at once is several times faster than faulting them in.
        if holes.is_empty() {
            options.populate();
        } else {
            options.no_reserve_swap();
        }
        match options.map_anon() {
            Ok(bytes) => Ok(Self { bytes, holes, offsets }),
            Err(error) => bail!("no memory for an output of {size} bytes: {error}"),
        }
    }

    pub fn write_to(&self, file: &mut File) -> io::Result<()> {
        let mut position = 0;
        if !self.holes.is_empty() && file.metadata()?.is_file() {
            for hole in &self.holes {
                file.write_all(&self.bytes[position..hole.start as usize])?;
                position = file.seek(SeekFrom::Start(hole.end))? as usize;
            }
        }
        file.write_all(&self.bytes[position..])
    }

    /// All but the holes.
    pub(super) fn stretches(&self) -> impl Iterator<Item = &[u8]> {
        let starts = [0].into_iter().chain(self.holes.iter().map(|hole| hole.end as usize));
        let ends = self.holes.iter().map(|hole| hole.start as usize).chain([self.bytes.len()]);
        starts.zip(ends).map(|(start, end)| &self.bytes[start..end])
    }
}

impl Deref for Image {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

impl DerefMut for Image {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.bytes
    }
}
