//! Compressed debug sections.

use std::io::Read;

use object::elf::{self, CompressionType};

/// The most that one section may inflate to.
const SIZE_LIMIT: u64 = 1 << 30;

pub fn inflate(method: CompressionType, compressed: &[u8], size: u64) -> Result<Vec<u8>, String> {
    if size > SIZE_LIMIT {
        return Err(format!("it inflates to {size} bytes, and the limit is {SIZE_LIMIT}"));
    }
    let reader: Box<dyn Read> = match method {
        elf::ELFCOMPRESS_ZLIB => Box::new(flate2::bufread::ZlibDecoder::new(compressed)),
        elf::ELFCOMPRESS_ZSTD => Box::new(
            ruzstd::decoding::StreamingDecoder::new(compressed).map_err(|e| e.to_string())?,
        ),
        _ => return Err(format!("compression method {} is not supported", method.0)),
    };
    // The buffer grows with the data, so that a false size costs no memory.
    let mut bytes = Vec::with_capacity((size as usize).min(compressed.len() * 16));
    reader.take(size + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 != size {
        return Err("its size does not match its compression header".into());
    }
    Ok(bytes)
}
