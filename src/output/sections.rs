//! The table of sections in the output file.

use std::borrow::Cow;

use object::elf::{self, SectionFlags, SectionType};
use object::write::elf::SectionHeader;

use super::relocatable::{self, Row};
use crate::base::format::Machine;
use crate::base::ids::{IdVec, OutputId};
use crate::input::{SHF_PURECODE, Traits};
use crate::layout::View;

pub enum Body {
    /// It is written straight into the file.
    Output(OutputId),
    /// Tables, and output sections that had to be written beforehand.
    Bytes(Vec<u8>),
}

pub struct FileSection<'a> {
    pub name: Cow<'a, [u8]>,
    pub header: SectionHeader,
    pub body: Body,
}

impl<'a> FileSection<'a> {
    /// A section that is not loaded and that no script places.
    pub fn table(name: impl Into<Cow<'a, [u8]>>, kind: SectionType, bytes: Vec<u8>) -> Self {
        let (sh_type, sh_size) = (kind, bytes.len() as u64);
        let header = SectionHeader { sh_type, sh_size, sh_addralign: 1, ..<_>::default() };
        Self { name: name.into(), header, body: Body::Bytes(bytes) }
    }

    pub fn is_in_file(&self) -> bool {
        self.header.sh_type != elf::SHT_NOBITS
    }
}

pub struct SectionTable<'a> {
    /// Without the null section, so the one at position `n` has index `n + 1`.
    pub sections: Vec<FileSection<'a>>,
    /// 0 for an output section that is not in the file.
    pub index_of: IdVec<OutputId, u32>,
}

impl<'a> SectionTable<'a> {
    pub fn new(view: View<'_, 'a>) -> Self {
        let index_of = relocatable::section_numbers(view);
        let describe = |row| match row {
            Row::Output(id) => FileSection {
                name: view.output_name(id).into(),
                header: header(view, id, &index_of),
                body: Body::Output(id),
            },
            Row::Relocations { of, has_addends } => relocatable::outline(view, of, has_addends),
        };
        Self { sections: relocatable::rows(view).into_iter().map(describe).collect(), index_of }
    }

    /// Returns its index.
    pub fn push(&mut self, section: FileSection<'a>) -> u32 {
        self.sections.push(section);
        self.sections.len() as u32
    }

    pub fn of(&mut self, output: OutputId) -> &mut FileSection<'a> {
        &mut self.sections[self.index_of[output] as usize - 1]
    }

    /// Adds the table of section names, which comes last.
    pub fn add_names(&mut self) {
        self.push(FileSection::table(&b".shstrtab"[..], elf::SHT_STRTAB, Vec::new()));
        let mut names = vec![0];
        for section in &mut self.sections {
            section.header.sh_name = names.len() as u32;
            names.extend_from_slice(&section.name);
            names.push(0);
        }
        let table = self.sections.last_mut().expect("it was just added");
        (table.header.sh_size, table.body) = (names.len() as u64, Body::Bytes(names));
    }
}

fn header(view: View<'_, '_>, id: OutputId, index_of: &IdVec<OutputId, u32>) -> SectionHeader {
    let (output, extent, format) = (&view.plan.outputs[id], view.extent(id), view.program.format);
    let is_unwind_index = format.machine == Machine::Arm
        && (output.name.starts_with(b".ARM.exidx")
            || output.name.starts_with(b".gnu.linkonce.armexidx."));
    let is_zeroed = extent.traits.contains(Traits::ALLOC)
        && !extent.traits.intersects(Traits::LOAD | Traits::CONTENTS);
    let is_in_segment = |kind| {
        let mut segments = view.addresses.segments.iter();
        segments.any(|segment| segment.kind == kind && segment.sections.contains(&id))
    };
    let has_stated_segments = !view.program.scripts.program_headers.is_empty();
    let sh_type = match output.elf_type(extent.traits) {
        _ if has_stated_segments && is_in_segment(elf::PT_NOTE) => elf::SHT_NOTE,
        elf::SHT_NOBITS if !is_unwind_index => elf::SHT_NOBITS,
        _ if is_zeroed && is_in_segment(elf::PT_LOAD) => elf::SHT_NOBITS,
        _ if is_unwind_index => elf::SHT_ARM_EXIDX,
        kind => kind,
    };
    let described = output
        .first_input
        .and_then(|first| view.output_of(view.program.sections[first].linked_to?))
        .map_or(0, |described| index_of[described]);
    let index_named = |name: &[u8]| view.output_named(name).map_or(0, |found| index_of[found]);
    let word = format.word_size();
    let (sh_link, sh_entsize) = match sh_type {
        elf::SHT_REL => (index_named(b".dynsym"), 2 * word),
        elf::SHT_RELA => (index_named(b".dynsym"), 3 * word),
        elf::SHT_HASH => (index_named(b".dynsym"), 4),
        elf::SHT_GNU_HASH => (index_named(b".dynsym"), if format.is_64() { 0 } else { 4 }),
        elf::SHT_GNU_VERSYM => (index_named(b".dynsym"), 2),
        elf::SHT_GNU_VERDEF | elf::SHT_GNU_VERNEED => (index_named(b".dynstr"), 0),
        elf::SHT_DYNAMIC => (index_named(b".dynstr"), 2 * word),
        elf::SHT_DYNSYM => (index_named(b".dynstr"), if format.is_64() { 24 } else { 16 }),
        elf::SHT_RELR | elf::SHT_INIT_ARRAY | elf::SHT_FINI_ARRAY | elf::SHT_PREINIT_ARRAY => {
            (0, word)
        }
        _ if extent.traits.contains(Traits::MERGE) => (0, output.entry_size.into()),
        _ => (described, 0),
    };
    let mut sh_flags = SectionFlags(output.extra_flags.0 & !(elf::SHF_LINK_ORDER | SHF_PURECODE).0);
    let mut set = |flag: SectionFlags, is_on: bool| sh_flags.0 |= if is_on { flag.0 } else { 0 };
    set(elf::SHF_ALLOC, extent.traits.contains(Traits::ALLOC));
    set(elf::SHF_WRITE, !extent.traits.contains(Traits::READ_ONLY));
    set(elf::SHF_EXECINSTR, extent.traits.contains(Traits::CODE));
    set(elf::SHF_TLS, extent.traits.contains(Traits::TLS));
    set(elf::SHF_MERGE, extent.traits.contains(Traits::MERGE));
    set(elf::SHF_STRINGS, extent.traits.contains(Traits::STRINGS));
    set(elf::SHF_LINK_ORDER, described != 0 && sh_link == described);
    set(SHF_PURECODE, view.is_execute_only_output(id));
    SectionHeader {
        sh_type,
        sh_flags,
        sh_addr: extent.address,
        sh_size: extent.size,
        sh_link,
        // An address that the script fixes may be less aligned than the contents ask for.
        sh_addralign: 1 << (extent.alignment | extent.address).trailing_zeros(),
        sh_entsize,
        ..<_>::default()
    }
}
