//! The marks that editors leave on scripts and response files.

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
