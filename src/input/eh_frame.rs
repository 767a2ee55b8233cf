//! Splits `.eh_frame` into its records, which live and die one by one.

use std::ops::Range;

use crate::base::format::ByteOrder;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum RecordKind {
    Cie,
    /// Describes the code that the relocation at [`FDE_ADDRESS_OFFSET`] points at. `cie` is an
    /// index into the same section's records.
    Fde {
        cie: usize,
    },
    /// A length of zero.
    Terminator,
}

#[derive(Clone, PartialEq, Eq, Debug)]
pub struct Record {
    /// Its bytes, the length field included.
    pub range: Range<usize>,
    pub kind: RecordKind,
}

/// Where in an FDE the address of its code is.
pub const FDE_ADDRESS_OFFSET: usize = 8;

/// The records of a section, or `None` if it is not in a form that can be edited.
pub fn split(data: &[u8], order: ByteOrder) -> Option<Vec<Record>> {
    let word = |at: usize| data.get(at..at + 4).map(|bytes| order.read_u32(bytes) as usize);
    let mut records: Vec<Record> = Vec::new();
    let mut start = 0;
    while start < data.len() {
        let length = word(start)?;
        let end = (start + 4).checked_add(length).filter(|&end| end <= data.len())?;
        let kind = match length {
            0 => RecordKind::Terminator,
            1..4 => return None,
            _ => match word(start + 4)? {
                0 => RecordKind::Cie,
                distance => {
                    let cie_start = (start + 4).checked_sub(distance)?;
                    let cie = records.binary_search_by_key(&cie_start, |r| r.range.start).ok()?;
                    (records[cie].kind == RecordKind::Cie).then_some(RecordKind::Fde { cie })?
                }
            },
        };
        records.push(Record { range: start..end, kind });
        start = end;
    }
    Some(records)
}
