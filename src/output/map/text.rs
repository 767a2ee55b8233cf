//! Appends words, numbers and columns to one buffer. Many builds write a map at every link, so this
//! avoids `fmt`, which would take longer than the link.

use crate::input::{FileKind, FileName, InputFile};
use crate::layout::View;

/// Where addresses start.
pub const ADDRESS_COLUMN: usize = 16;

const DIGITS: &[u8; 16] = b"0123456789abcdef";

pub struct Text {
    pub bytes: Vec<u8>,
    /// The digits of an address.
    pub address_width: usize,
}

impl Text {
    pub fn new(view: View<'_, '_>, capacity: usize) -> Self {
        Self {
            bytes: Vec::with_capacity(capacity),
            address_width: 2 * view.program.format.word_size() as usize,
        }
    }

    #[inline]
    pub fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.bytes.extend_from_slice(text.as_ref());
        self
    }

    #[inline]
    pub fn end_line(&mut self) {
        self.bytes.push(b'\n');
    }

    /// Where the next byte goes, for [`Self::pad`].
    pub fn mark(&self) -> usize {
        self.bytes.len()
    }

    #[inline]
    pub fn spaces(&mut self, count: usize) -> &mut Self {
        self.bytes.resize(self.bytes.len() + count, b' ');
        self
    }

    /// Widens what was written since `mark` to `width`.
    #[inline]
    pub fn pad(&mut self, mark: usize, width: usize) -> &mut Self {
        self.spaces((mark + width).saturating_sub(self.mark()))
    }

    /// As [`Self::pad`], but if that would leave fewer than two spaces, goes on in the next line.
    #[inline]
    pub fn pad_or_wrap(&mut self, mark: usize, width: usize) -> &mut Self {
        if self.mark() + 2 > mark + width {
            self.put("\n").spaces(width)
        } else {
            self.pad(mark, width)
        }
    }

    #[inline]
    fn digits(&mut self, value: u64, count: usize) -> &mut Self {
        let all: [u8; 16] =
            std::array::from_fn(|place| DIGITS[(value >> (60 - 4 * place)) as usize & 15]);
        self.put(&all[16 - count..])
    }

    /// With all its leading zeros, and cut to the target's width.
    #[inline]
    pub fn address(&mut self, address: u64) -> &mut Self {
        let width = self.address_width;
        self.put("0x").digits(address, width)
    }

    #[inline]
    pub fn number(&mut self, value: u64) -> &mut Self {
        self.put("0x").digits(value, digit_count(value))
    }

    /// A space and a number, which ends 11 columns on if it fits.
    #[inline]
    pub fn size(&mut self, size: u64) -> &mut Self {
        self.spaces(1 + 8usize.saturating_sub(digit_count(size))).number(size)
    }

    pub fn pattern(&mut self, bytes: &[u8]) -> &mut Self {
        bytes.iter().fold(self, |text, &byte| text.digits(byte.into(), 2))
    }

    #[inline]
    pub fn file(&mut self, file: FileName<'_>) -> &mut Self {
        match file.archive {
            Some(archive) if !file.thin => self.put(archive).put("(").put(file.name).put(")"),
            _ => self.put(file.name),
        }
    }

    /// A file that defines or uses a symbol.
    #[inline]
    pub fn source(&mut self, file: &InputFile<'_>) -> &mut Self {
        match file.kind {
            FileKind::Ir => self.put(file.name.name).put(" (symbol from plugin)"),
            _ => self.file(file.name),
        }
    }

    /// The line of an input section, whose name comes in parts.
    #[inline]
    pub fn section(&mut self, name: [&[u8]; 2], address: u64, size: u64, file: FileName<'_>) {
        let line = self.mark();
        self.put(" ").put(name[0]).put(name[1]).pad_or_wrap(line, ADDRESS_COLUMN);
        self.address(address).size(size).put(" ").file(file).end_line();
    }
}

fn digit_count(value: u64) -> usize {
    (value | 1).ilog2() as usize / 4 + 1
}
