//! The marks that editors leave on scripts, response files and lists.

use std::io;
use std::path::Path;

use bstr::ByteSlice;

/// Reads a list, hints or the like, with whatever ends its lines as `\n`.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    let bytes = crate::platform::inputs::read(path)?;
    if is_utf16(&bytes) {
        return Err(io::Error::other("it is in UTF-16; save it as UTF-8"));
    }
    Ok(without_bom(&bytes).replace("\r\n", "\n").replace("\r", "\n"))
}

/// Windows tools write UTF-16 with a byte-order mark; without one, every other byte of ASCII is zero.
pub fn is_utf16(bytes: &[u8]) -> bool {
    matches!(
        bytes,
        [0xff, 0xfe, ..]
            | [0xfe, 0xff, ..]
            | [1..0x7f, 0, 1..0x7f, 0, ..]
            | [0, 1..0x7f, 0, 1..0x7f, ..]
    )
}

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)
}
