//! The short way through debug sections, which hold nine in ten of all relocations. Nearly every
//! one stores the plain address of one of a few section symbols, so each symbol is looked up once.

use super::{Job, Relocator, kept_copy};
use crate::base::ids::SectionId;
use crate::input::{Definition, Relocation, Traits};
use crate::layout::Home;
use crate::plan::MergedSection;

const CACHE_SIZE: usize = 64;

/// What the relocations against one symbol come to.
#[derive(Clone, Copy)]
enum Meaning {
    /// To which the addend is added.
    Address(u64),
    /// Whatever the addend.
    Tombstone(u64),
    /// The addend picks a string from the section at this place in [`Shortcut::merged`].
    String(usize),
    Unusual,
}

pub(super) struct Shortcut<'j, 'a, R> {
    job: &'j Job<'j, 'a, R>,
    /// By the symbol's index in its file, modulo the size.
    cache: [(u32, Meaning); CACHE_SIZE],
    merged: Vec<(u32, MergedSection<'j, 'a>)>,
}

impl<'j, 'a, R: Relocator> Shortcut<'j, 'a, R> {
    pub fn new(job: &'j Job<'j, 'a, R>) -> Self {
        Self { job, cache: [(0, Meaning::Unusual); CACHE_SIZE], merged: Vec::new() }
    }

    /// Returns `None` if the relocation has to go the long way.
    #[inline(always)]
    pub fn apply(&mut self, relocation: Relocation, bytes: &mut [u8]) -> Option<()> {
        let (view, index) = (self.job.view, relocation.symbol_index);
        let format = view.program.format;
        let size = R::plain_address_size(relocation.kind)?;
        let field = bytes.get_mut(usize::try_from(relocation.offset).ok()?..)?.get_mut(..size)?;
        let addend = relocation.addend.unwrap_or_else(|| match size {
            4 => (format.order.read_u32(field) as i32).into(),
            _ => format.order.read_u64(field) as i64,
        });
        let slot = index as usize % CACHE_SIZE;
        if self.cache[slot].0 != index {
            self.cache[slot] = (index, self.look_up(relocation));
        }
        let value = match self.cache[slot].1 {
            Meaning::Address(address) => address.wrapping_add_signed(addend),
            Meaning::Tombstone(value) if size == 4 => value & u64::from(u32::MAX),
            Meaning::Tombstone(value) => value,
            Meaning::String(place) => {
                let (home, offset) = self.merged[place].1.translate(addend as u64)?;
                view.section_address(home)?.wrapping_add(offset)
            }
            Meaning::Unusual => return None,
        };
        match size {
            4 => format.order.write_u32(field, u32::try_from(value).ok()?),
            _ => format.order.write_u64(field, value),
        }
        Some(())
    }

    fn look_up(&mut self, relocation: Relocation) -> Meaning {
        let (view, id) = (self.job.view, relocation.symbol);
        let symbol = &view.program.symbols[id];
        let Definition::Section(section) = symbol.definition else { return Meaning::Unusual };
        if symbol.low_bit() {
            return Meaning::Unusual;
        }
        if symbol.kind == object::elf::STT_SECTION
            && view.program.sections[section].traits.contains(Traits::MERGE)
            && view.plan.merged.size(section).is_some()
        {
            return self
                .look_up_strings(relocation, section)
                .filter(|_| symbol.value == 0)
                .map_or(Meaning::Unusual, Meaning::String);
        }
        let located = view.symbol(id);
        match located.home {
            Home::Output(_) | Home::Absolute => Meaning::Address(located.address),
            Home::Discarded(lost) => match kept_copy(view, self.job.input, lost, id) {
                Some(kept) => Meaning::Address(kept.address),
                None => self.job.tombstone(lost).map_or(Meaning::Unusual, Meaning::Tombstone),
            },
            Home::Undefined => Meaning::Unusual,
        }
    }

    /// A file has one or two sections of debug strings. Others, such as those of the program's own
    /// literals, are too many and too seldom used to be worth an index.
    fn look_up_strings(&mut self, relocation: Relocation, section: SectionId) -> Option<usize> {
        const MOST_INDEXED: usize = 4;
        let (view, index) = (self.job.view, relocation.symbol_index);
        let known = self.merged.iter().position(|(known, _)| *known == index);
        let is_debug = view.program.sections[section].traits.contains(Traits::DEBUG);
        if known.is_some() || !is_debug || self.merged.len() == MOST_INDEXED {
            return known;
        }
        let uses = view.program.relocations(self.job.section).len();
        self.merged.push((index, view.plan.merged.indexed(section, uses)?));
        Some(self.merged.len() - 1)
    }
}
