//! UF2, for boot loaders that pose as a USB drive: each 512-byte block carries one aligned page.

use std::io::{self, Write};

use super::Piece;

/// The only payload size that every boot loader takes.
const PAGE: u64 = 256;
const HEADER_SIZE: usize = 32;
const MAGIC_START: [u32; 2] = [0x0a32_4655, 0x9e5d_5157];
const MAGIC_END: u32 = 0x0ab1_6f30;
const HAS_FAMILY: u32 = 0x2000;

pub fn write(
    out: &mut impl Write,
    pieces: &[Piece<'_>],
    fill: u8,
    family: Option<u32>,
) -> io::Result<()> {
    let parts: Vec<_> = pieces.iter().flat_map(|piece| piece.cut(PAGE, PAGE)).collect();
    let pages = || parts.chunk_by(|a, b| a.address / PAGE == b.address / PAGE);
    let (count, flags) = (pages().count() as u32, family.map_or(0, |_| HAS_FAMILY));
    for (number, page) in (0..).zip(pages()) {
        let address = (page[0].address / PAGE * PAGE) as u32;
        let header = [
            MAGIC_START[0],
            MAGIC_START[1],
            flags,
            address,
            PAGE as u32,
            number,
            count,
            family.unwrap_or(0),
        ];
        let mut block = [0; 512];
        block[..HEADER_SIZE].copy_from_slice(header.map(u32::to_le_bytes).as_flattened());
        block[508..].copy_from_slice(&MAGIC_END.to_le_bytes());
        let payload = &mut block[HEADER_SIZE..][..PAGE as usize];
        payload.fill(fill);
        for part in page {
            payload[(part.address % PAGE) as usize..][..part.bytes.len()]
                .copy_from_slice(part.bytes);
        }
        out.write_all(&block)?;
    }
    Ok(())
}
