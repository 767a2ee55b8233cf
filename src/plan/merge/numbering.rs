//! Numbers the debug strings of each object on a second thread, while the first loads the rest.
//! Hashing them is most of what merging costs, and it does not depend on what is kept.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::base::HashMap;
use crate::base::ids::SectionId;
use crate::base::parallel::{Helper, lock};
use crate::input::{InputSection, Traits};

/// How many bytes are handed over at a time. Waking a thread costs what hashing a tenth of it does.
const BATCH_SIZE: usize = 64 << 10;
/// With fewer bytes than this, starting the thread costs more than it saves.
const FIRST_BATCH_SIZE: usize = 256 << 10;

/// Equal strings have equal numbers.
#[derive(Default)]
pub struct Numbers<'a> {
    known: HashMap<&'a [u8], u32>,
    /// Where each string starts in its section, and its number.
    sections: HashMap<SectionId, Vec<(u32, u32)>>,
}

impl<'a> Numbers<'a> {
    pub(super) fn count(&self) -> usize {
        self.known.len()
    }

    /// The strings of each section, if all of them have been numbered.
    pub(super) fn take(&mut self, sections: &[SectionId]) -> Option<Vec<Vec<(u32, u32)>>> {
        sections.iter().map(|id| self.sections.remove(id)).collect()
    }

    #[inline]
    fn number(&mut self, string: &'a [u8]) -> u32 {
        let next = self.known.len() as u32;
        *self.known.entry(string).or_insert(next)
    }

    fn read(&mut self, id: SectionId, data: &'a [u8]) {
        let ends = memchr::memchr_iter(0, data);
        let (mut strings, mut start) = (Vec::with_capacity(ends.clone().count()), 0);
        for end in ends {
            strings.push((start as u32, self.number(&data[start..end])));
            start = end + 1;
        }
        self.sections.insert(id, strings);
    }

    fn absorb(&mut self, other: Self) {
        let mut renumbered = vec![0; other.count()];
        for (string, number) in other.known {
            renumbered[number as usize] = self.number(string);
        }
        for (id, mut strings) in other.sections {
            strings.iter_mut().for_each(|(_, number)| *number = renumbered[*number as usize]);
            self.sections.insert(id, strings);
        }
    }
}

#[derive(Default)]
struct Shared<'a> {
    waiting: Mutex<VecDeque<(SectionId, &'a [u8])>>,
    /// The helper's, which it holds while it works.
    numbers: Mutex<Numbers<'a>>,
}

impl<'a> Shared<'a> {
    fn drain_into(&self, numbers: &mut Numbers<'a>, is_wanted: impl Fn(SectionId) -> bool) {
        let sections = std::iter::from_fn(|| lock(&self.waiting).pop_front());
        sections.filter(|&(id, _)| is_wanted(id)).for_each(|(id, data)| numbers.read(id, data));
    }
}

#[derive(Default)]
pub struct Numbering<'a> {
    shared: Arc<Shared<'a>>,
    /// The bytes that the helper has not been told of.
    batch_size: usize,
}

impl<'a> Numbering<'a> {
    #[inline]
    pub fn offer<'s>(&mut self, id: SectionId, section: &InputSection<'a>, helper: &Helper<'s, '_>)
    where
        'a: 's,
    {
        let is_plain = section.traits.contains(Traits::DEBUG | Traits::STRINGS)
            && (section.entry_size, section.alignment, section.data.last()) == (1, 1, Some(&0));
        if is_plain && section.is_live() && super::can_merge(section) {
            lock(&self.shared.waiting).push_back((id, section.data));
            self.batch_size += section.data.len();
            if self.batch_size >= if helper.has_started() { BATCH_SIZE } else { FIRST_BATCH_SIZE } {
                self.flush(helper);
            }
        }
    }

    /// Has the helper number all that is waiting.
    pub fn flush<'s>(&mut self, helper: &Helper<'s, '_>)
    where
        'a: 's,
    {
        self.batch_size = 0;
        let shared = Arc::clone(&self.shared);
        helper.send(move || shared.drain_into(&mut lock(&shared.numbers), |_| true));
    }

    /// Does what the helper has not come to.
    pub fn finish(self, is_wanted: impl Fn(SectionId) -> bool) -> Numbers<'a> {
        let mut own = Numbers::default();
        self.shared.drain_into(&mut own, is_wanted);
        let mut other = std::mem::take(&mut *lock(&self.shared.numbers));
        if own.count() < other.count() {
            std::mem::swap(&mut own, &mut other);
        }
        own.absorb(other);
        own
    }
}
