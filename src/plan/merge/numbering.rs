//! Numbers the debug strings of each object on a second thread, while the first loads the rest.
//! Hashing them is most of what merging costs, and it does not depend on what is kept.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, Scope, ScopedJoinHandle};

use crate::base::ids::SectionId;
use crate::base::{HashMap, parallel};
use crate::input::{InputSection, Traits};

/// How many bytes are handed over at a time. Waking a thread costs what hashing a tenth of it does.
const BATCH_SIZE: usize = 64 << 10;
/// With fewer bytes than this, starting the thread costs more than it saves.
const FIRST_BATCH_SIZE: usize = 384 << 10;

type Batch<'a> = Vec<(SectionId, &'a [u8])>;

/// Equal strings have equal numbers.
#[derive(Default)]
pub struct Numbers {
    /// Where each string starts in its section, and its number.
    strings: Vec<(u32, u32)>,
    sections: HashMap<SectionId, Range<usize>>,
    pub(super) count: usize,
}

impl Numbers {
    pub(super) fn of(&self, section: SectionId) -> Option<&[(u32, u32)]> {
        Some(&self.strings[self.sections.get(&section)?.clone()])
    }

    fn read<'a>(sections: impl Iterator<Item = (SectionId, &'a [u8])>) -> Self {
        let mut numbers = Self::default();
        let mut known: HashMap<&[u8], u32> =
            HashMap::with_capacity_and_hasher(1 << 13, <_>::default());
        for (id, data) in sections {
            let (first, mut start) = (numbers.strings.len(), 0);
            for end in memchr::memchr_iter(0, data) {
                let next = known.len() as u32;
                numbers
                    .strings
                    .push((start as u32, *known.entry(&data[start..end]).or_insert(next)));
                start = end + 1;
            }
            numbers.sections.insert(id, first..numbers.strings.len());
        }
        Self { count: known.len(), ..numbers }
    }
}

pub struct Numbering<'s, 'e, 'a> {
    scope: &'s Scope<'s, 'e>,
    thread_limit: Option<usize>,
    batch: Batch<'a>,
    batch_size: usize,
    /// The thread starts with the first full batch, if there is a processor for it.
    worker: OnceCell<Option<(Sender<Batch<'a>>, ScopedJoinHandle<'s, Numbers>)>>,
}

impl<'s, 'e, 'a: 's> Numbering<'s, 'e, 'a> {
    pub fn new(scope: &'s Scope<'s, 'e>, thread_limit: Option<usize>) -> Self {
        Self { scope, thread_limit, batch: Vec::new(), batch_size: 0, worker: <_>::default() }
    }

    #[inline]
    pub fn offer(&mut self, id: SectionId, section: &InputSection<'a>) {
        let is_plain = section.traits.contains(Traits::DEBUG | Traits::STRINGS)
            && (section.entry_size, section.alignment, section.data.last()) == (1, 1, Some(&0));
        if is_plain && section.is_live() && super::can_merge(section) {
            self.batch.push((id, section.data));
            self.batch_size += section.data.len();
            if self.batch_size
                >= if self.worker.get().is_some() { BATCH_SIZE } else { FIRST_BATCH_SIZE }
            {
                self.worker.get_or_init(|| self.start());
                self.flush();
            }
        }
    }

    fn start(&self) -> Option<(Sender<Batch<'a>>, ScopedJoinHandle<'s, Numbers>)> {
        let (sender, batches) = mpsc::channel::<Batch<'a>>();
        let work = move || Numbers::read(batches.into_iter().flatten());
        let is_allowed = parallel::available(self.thread_limit) > 1;
        Some((
            sender,
            is_allowed.then(|| thread::Builder::new().spawn_scoped(self.scope, work))?.ok()?,
        ))
    }

    /// Hands over what is left. It is called once the last object is loaded.
    pub fn flush(&mut self) {
        self.batch_size = 0;
        let batch = std::mem::take(&mut self.batch);
        if let Some(Some((sender, _))) = self.worker.get() {
            // Only a panic ends the thread early, and `finish` passes that on.
            let _ = sender.send(batch);
        }
    }

    /// Has no sections if there was no thread.
    pub fn finish(self) -> Numbers {
        let Some((sender, worker)) = self.worker.into_inner().flatten() else {
            return Numbers::default();
        };
        drop(sender);
        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
