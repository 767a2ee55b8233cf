//! Sends what is not loaded straight to the file. Debug sections are most of an output and nothing
//! reads them again, so they pass through a small buffer that stays in the processor's cache.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::{Mutex, PoisonError};

use super::TargetWriter;
use super::contents::{self, Job};
use super::image::SHORTEST_HOLE;
use super::sections::{Body, FileSection};
use crate::base::diag::Result;
use crate::base::ids::OutputId;
use crate::base::parallel;
use crate::input::Traits;
use crate::layout::View;
use crate::platform::outputs::cannot_write;
use crate::reloc::Failure;

/// A shorter section is not worth a call to the system of its own.
const SHORTEST: u64 = 32 << 10;

pub struct Spill<'f>(Mutex<&'f File>);

impl<'f> Spill<'f> {
    /// The file must be able to seek.
    pub fn new(file: &'f File) -> Self {
        Self(Mutex::new(file))
    }

    pub(super) fn takes(view: View<'_, '_>, section: &FileSection<'_>) -> bool {
        let is_suitable = match section.body {
            Body::Output(id) => {
                view.extent(id).traits & (Traits::DEBUG | Traits::ALLOC) == Traits::DEBUG
                    && contents::blanks(view, id)
                        .all(|(blank, _)| blank.end - blank.start < SHORTEST_HOLE)
            }
            Body::Bytes(_) => section.name != b".shstrtab".as_slice(),
        };
        section.is_in_file() && section.header.sh_size >= SHORTEST && is_suitable
    }

    fn put(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut file = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(bytes)
    }

    fn check<T>(view: View<'_, '_>, result: io::Result<T>) -> Result<T> {
        Ok(result.map_err(|error| cannot_write(view.config.output_path(), &error))?)
    }

    pub(super) fn write_table(&self, view: View<'_, '_>, offset: u64, bytes: &[u8]) -> Result<()> {
        Self::check(view, self.put(offset, bytes))
    }

    /// Writes output sections, each at its offset, while this thread starts with `meanwhile`.
    pub(super) fn write_outputs<T>(
        &self,
        view: View<'_, '_>,
        target: &dyn TargetWriter,
        outputs: &[(OutputId, u64)],
        meanwhile: impl FnOnce() -> Result<T>,
    ) -> Result<(T, Vec<Failure>)> {
        let work = outputs.iter().map(|&(id, _)| view.extent(id).size).sum();
        let jobs = outputs
            .iter()
            .flat_map(|&(id, start)| contents::jobs(view, id).map(move |job| (job, start)));
        let run = |(job, start): (Job<'_>, u64), buffer: &mut Vec<u8>| {
            buffer.clear();
            buffer.resize(job.size() as usize, 0);
            let failures = job.run(view, target, buffer);
            self.put(start + job.offset(), buffer).map(|()| failures)
        };
        let threads = parallel::count(view.config.threads, work);
        let (results, own) = parallel::share(threads, jobs.collect(), run, meanwhile);
        let failures: io::Result<Vec<_>> = results.into_iter().collect();
        Ok((own?, Self::check(view, failures)?.concat()))
    }
}
