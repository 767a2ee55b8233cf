//! Debug information, which is neither inflated nor parsed until something asks for it.

use std::fmt;

use gimli::{EndianSlice, RunTimeEndian};
use object::elf;

use super::{Image, Section};
use crate::base::HashSet;
use crate::base::format::ByteOrder;
use crate::input::compression::inflate;

pub type DwarfReader<'a> = EndianSlice<'a, RunTimeEndian>;

/// The contents of a section with `SHF_COMPRESSED`.
#[derive(Debug)]
pub(super) struct Compression<'a> {
    pub kind: elf::CompressionType,
    pub size: u64,
    pub stream: &'a [u8],
}

impl Section<'_> {
    /// The contents, inflated if need be; none if that fails.
    pub fn contents(&self) -> Option<&[u8]> {
        match &self.compression {
            Some(Compression { kind, size, stream }) => {
                self.inflated.get_or_init(|| inflate(*kind, stream, *size).ok()).as_deref()
            }
            None => Some(self.bytes),
        }
    }
}

/// A line of a source file.
#[derive(Clone, PartialEq, Eq, Debug, serde::Serialize)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// Finds the source line of an address.
pub struct SourceLines<'a>(Option<addr2line::Context<DwarfReader<'a>>>);

impl SourceLines<'_> {
    pub fn at(&self, address: u64) -> Option<SourceLine> {
        let location = self.0.as_ref()?.find_location(address).ok()??;
        Some(SourceLine { file: location.file?.to_owned(), line: location.line? })
    }
}

impl Image<'_> {
    /// The DWARF sections. One that is missing or cannot be inflated is empty.
    pub fn dwarf(&self) -> gimli::Dwarf<DwarfReader<'_>> {
        let endian = self.endian();
        let Ok(dwarf) = gimli::Dwarf::load(|id| {
            let bytes = self.section_named(id.name()).and_then(Section::contents);
            Ok::<_, std::convert::Infallible>(EndianSlice::new(bytes.unwrap_or_default(), endian))
        });
        dwarf
    }

    /// The symbol names of the functions that are declared not to return. This reads every unit.
    pub fn declared_noreturn(&self) -> HashSet<Vec<u8>> {
        let (dwarf, mut names) = (self.dwarf(), HashSet::default());
        let mut headers = dwarf.units();
        while let Ok(Some(header)) = headers.next() {
            let Ok(unit) = dwarf.unit(header) else { continue };
            let mut entries = unit.entries();
            while let Ok(Some(entry)) = entries.next_dfs() {
                if entry.tag() == gimli::DW_TAG_subprogram && entry.has_attr(gimli::DW_AT_noreturn)
                {
                    let name = entry
                        .attr_value(gimli::DW_AT_linkage_name)
                        .or(entry.attr_value(gimli::DW_AT_name));
                    let name = name.and_then(|name| dwarf.attr_string(&unit, name).ok());
                    names.extend(name.map(|name| name.to_vec()));
                }
            }
        }
        names
    }

    /// Whether `.eh_frame` describes an address, as it does all that a compiler makes for AArch64.
    pub fn has_frame_description(&self, address: u64) -> bool {
        use gimli::UnwindSection;
        self.section_named(".eh_frame").is_some_and(|section| {
            let mut frames = gimli::EhFrame::new(section.bytes, self.endian());
            frames.set_address_size(self.format.word_size() as u8);
            let bases = gimli::BaseAddresses::default().set_eh_frame(section.address);
            frames.fde_for_address(&bases, address, gimli::EhFrame::cie_from_offset).is_ok()
        })
    }

    fn endian(&self) -> RunTimeEndian {
        match self.format.order {
            ByteOrder::Little => RunTimeEndian::Little,
            ByteOrder::Big => RunTimeEndian::Big,
        }
    }

    /// Indexes the compilation units, so keep the result for more than one question.
    pub fn source_lines(&self) -> SourceLines<'_> {
        SourceLines(addr2line::Context::from_dwarf(self.dwarf()).ok())
    }
}
