//! Relocations are decoded from the input's own bytes each time they are walked, so those of
//! removed sections are never touched and none is ever allocated.

use crate::base::format::Format;
use crate::base::ids::SymbolId;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Relocation {
    /// Within the input section as it was read. It may be out of bounds in a damaged file.
    pub offset: u64,
    pub kind: u32,
    pub symbol: SymbolId,
    /// The symbol's index in its file's table.
    pub symbol_index: u32,
    /// `None` when the addend is in the section's contents (`SHT_REL`).
    pub addend: Option<i64>,
}

/// The contents of an `SHT_REL` or `SHT_RELA` section.
#[derive(Clone, Copy, Default, Debug)]
pub struct RawRelocations<'a> {
    pub bytes: &'a [u8],
    pub has_addends: bool,
}

impl<'a> RawRelocations<'a> {
    pub fn is_empty(self) -> bool {
        self.bytes.is_empty()
    }

    pub fn entry_size(self, format: Format) -> usize {
        format.word_size() as usize * if self.has_addends { 3 } else { 2 }
    }

    /// Decodes the table. An index past the end of `symbols` yields `invalid`.
    #[inline]
    pub fn decode(
        self,
        format: Format,
        symbols: &[SymbolId],
        invalid: SymbolId,
    ) -> impl ExactSizeIterator<Item = Relocation> + DoubleEndedIterator + Clone {
        self.entries(format).map(move |entry| self.decode_entry(entry, format, symbols, invalid))
    }

    pub fn entries(self, format: Format) -> std::slice::ChunksExact<'a, u8> {
        self.bytes.chunks_exact(self.entry_size(format))
    }

    #[inline(always)]
    pub fn decode_entry(
        self,
        entry: &[u8],
        format: Format,
        symbols: &[SymbolId],
        invalid: SymbolId,
    ) -> Relocation {
        let order = format.order;
        let (offset, kind, symbol_index, addend) = if format.is_64() {
            let info = order.read_u64(&entry[8..]);
            let addend = self.has_addends.then(|| order.read_u64(&entry[16..]) as i64);
            (order.read_u64(entry), info as u32, (info >> 32) as u32, addend)
        } else {
            let info = order.read_u32(&entry[4..]);
            let addend = self.has_addends.then(|| (order.read_u32(&entry[8..]) as i32).into());
            (order.read_u32(entry).into(), info & 0xff, info >> 8, addend)
        };
        let symbol = symbols.get(symbol_index as usize).copied().unwrap_or(invalid);
        Relocation { offset, kind, symbol, symbol_index, addend }
    }
}
