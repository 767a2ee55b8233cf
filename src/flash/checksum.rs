//! `--checksum`: stores a digest of a range of flash in the image, as the device will read the range.

use std::ops::Range;

use bstr::{BStr, ByteSlice};
use crc::Crc;
use object::Endianness;
use sha2::{Digest, Sha256};

use super::contents::{Contents, FILLER_SIZE, Loaded};
use super::{ERASED, MAX_FILLED_SPAN};
use crate::base::diag::{Diagnostic, Result, bail};
use crate::cli::{Checksum, Config, parse_number};

#[derive(Clone, Copy)]
enum Algorithm {
    Crc16(&'static crc::Algorithm<u16>),
    Crc32(&'static crc::Algorithm<u32>),
    /// The STM32 peripheral, which takes little-endian words and starts at their top bit.
    Stm32,
    Sha256,
}

const ALGORITHMS: &[(&str, Algorithm)] = &[
    ("crc32", Algorithm::Crc32(&crc::CRC_32_ISO_HDLC)),
    ("crc32c", Algorithm::Crc32(&crc::CRC_32_ISCSI)),
    ("crc32-mpeg2", Algorithm::Crc32(&crc::CRC_32_MPEG_2)),
    ("crc32-stm32", Algorithm::Stm32),
    ("crc16-ccitt-false", Algorithm::Crc16(&crc::CRC_16_IBM_3740)),
    ("crc16-xmodem", Algorithm::Crc16(&crc::CRC_16_XMODEM)),
    ("crc16-modbus", Algorithm::Crc16(&crc::CRC_16_MODBUS)),
    ("sha256", Algorithm::Sha256),
];

/// Stores each checksum in order, so that a later one may cover an earlier. `address_of` gives the
/// address of a global symbol, since the file may have no symbol table.
pub fn store_checksums(
    elf: &mut [u8],
    config: &Config,
    address_of: &dyn Fn(&[u8]) -> Option<u64>,
) -> Result<()> {
    if config.checksums.is_empty() {
        return Ok(());
    }
    let contents = Contents::read(elf)?;
    let erased = config.gap_fill.unwrap_or(ERASED);
    let mut covered = Vec::new();
    for checksum in &config.checksums {
        let (algorithm, range, address) = resolve(checksum, address_of)?;
        erase_gaps(elf, &contents, &range, erased);
        let digest = algorithm.digest(elf, &contents, &range, erased);
        covered.push(range);
        let symbol = BStr::new(&checksum.symbol);
        let Some((section, offset)) = find_room(&contents, address, digest.len()) else {
            let error = format!(
                "--checksum: there are not {} loaded bytes at `{symbol}' ({address:#x})",
                digest.len()
            );
            return Err(Diagnostic::error(error)
                .note(format!("reserve them in flash, as in `.crc : {{ {symbol} = .; LONG(0) }}`"))
                .into());
        };
        let start = section.load_address + offset as u64;
        if let Some(range) = covered
            .iter()
            .find(|range| start < range.end && range.start < start + digest.len() as u64)
        {
            bail!(
                "--checksum: storing `{symbol}' at {start:#x} would change the checksummed range {:#x}..{:#x}",
                range.start,
                range.end
            );
        }
        elf[section.in_file.start + offset..][..digest.len()].copy_from_slice(&digest);
    }
    Ok(())
}

fn resolve(
    checksum: &Checksum,
    address_of: &dyn Fn(&[u8]) -> Option<u64>,
) -> Result<(Algorithm, Range<u64>, u64)> {
    let Some(&(_, algorithm)) = ALGORITHMS.iter().find(|(name, _)| *name == checksum.algorithm)
    else {
        let names: Vec<_> = ALGORITHMS.iter().map(|&(name, _)| name).collect();
        bail!(
            "--checksum: unknown algorithm `{}'; there are {}",
            checksum.algorithm,
            names.join(", ")
        );
    };
    let value = |word: &[u8]| {
        let found = parse_number(&word.to_str_lossy()).ok().or_else(|| address_of(word));
        found.ok_or_else(|| {
            Diagnostic::error(format!("--checksum: undefined symbol `{}'", word.as_bstr()))
        })
    };
    let range = value(&checksum.start)?..value(&checksum.end)?;
    if range.is_empty() || range.end - range.start > MAX_FILLED_SPAN {
        bail!(
            "--checksum: the range {:#x}..{:#x} is empty or over the limit of {} GiB",
            range.start,
            range.end,
            MAX_FILLED_SPAN >> 30
        );
    }
    if matches!(algorithm, Algorithm::Stm32) && (range.start | range.end) % 4 != 0 {
        bail!(
            "--checksum: crc32-stm32 reads whole words, but the range is {:#x}..{:#x}",
            range.start,
            range.end
        );
    }
    Ok((algorithm, range, value(&checksum.symbol)?))
}

/// The section that holds `size` bytes at a run-time address, or else at that load address.
fn find_room(contents: &Contents, address: u64, size: usize) -> Option<(&Loaded, usize)> {
    let search = |start: fn(&Loaded) -> u64| {
        contents.sections.iter().find_map(|section| {
            let offset = usize::try_from(address.checked_sub(start(section))?).ok()?;
            (offset <= section.in_file.len().checked_sub(size)?).then_some((section, offset))
        })
    };
    search(|section| section.address).or_else(|| search(|section| section.load_address))
}

/// The part of the file that `part` loads into `range`.
fn overlap(part: &Loaded, range: &Range<u64>) -> Range<usize> {
    let offset = |address: u64| {
        part.in_file.start
            + (address.clamp(part.load_address, part.end()) - part.load_address) as usize
    };
    offset(range.start)..offset(range.end).max(offset(range.start))
}

/// Tools that flash an ELF file write whole segments, so the padding in them must look erased too.
fn erase_gaps(elf: &mut [u8], contents: &Contents, range: &Range<u64>, erased: u8) {
    // The file's own headers can be in a segment, before its first section.
    let headers_end =
        contents.sections.iter().map(|section| section.in_file.start).min().unwrap_or(elf.len());
    let starts = std::iter::once(0).chain(contents.sections.iter().map(Loaded::end));
    let ends = contents.sections.iter().map(|section| section.load_address).chain([u64::MAX]);
    for gap in starts
        .zip(ends)
        .map(|(start, end)| start.max(range.start)..end.min(range.end))
        .filter(|gap| !gap.is_empty())
    {
        for padding in contents.segments.iter().map(|segment| overlap(segment, &gap)) {
            elf.get_mut(padding.start.max(headers_end)..padding.end)
                .unwrap_or_default()
                .fill(erased);
        }
    }
}

/// Hands over the bytes of `range` in order.
fn read(
    elf: &[u8],
    contents: &Contents,
    range: &Range<u64>,
    erased: u8,
    mut take: impl FnMut(&[u8]),
) {
    let filler = [erased; FILLER_SIZE];
    let mut address = range.start;
    let parts = contents
        .sections
        .iter()
        .map(|section| (section.load_address, &elf[overlap(section, range)]));
    for (start, bytes) in parts.filter(|(_, bytes)| !bytes.is_empty()).chain([(range.end, &[][..])])
    {
        while address < start {
            let size = FILLER_SIZE.min((start - address) as usize);
            take(&filler[..size]);
            address += size as u64;
        }
        take(bytes);
        address += bytes.len() as u64;
    }
}

impl Algorithm {
    /// The bytes to store: a CRC is a number in the image's byte order.
    fn digest(self, elf: &[u8], contents: &Contents, range: &Range<u64>, erased: u8) -> Vec<u8> {
        let feed = |take: &mut dyn FnMut(&[u8])| read(elf, contents, range, erased, take);
        let mut number = match self {
            Self::Crc16(parameters) => {
                let crc = Crc::<u16>::new(parameters);
                let mut digest = crc.digest();
                feed(&mut |bytes| digest.update(bytes));
                digest.finalize().to_le_bytes().to_vec()
            }
            Self::Crc32(parameters) => {
                let crc = Crc::<u32>::new(parameters);
                let mut digest = crc.digest();
                feed(&mut |bytes| digest.update(bytes));
                digest.finalize().to_le_bytes().to_vec()
            }
            Self::Stm32 => {
                let crc = Crc::<u32>::new(&crc::CRC_32_MPEG_2);
                let (mut digest, mut word) = (crc.digest(), Vec::with_capacity(4));
                feed(&mut |bytes| {
                    for &byte in bytes {
                        word.insert(0, byte);
                        if word.len() == 4 {
                            digest.update(&word);
                            word.clear();
                        }
                    }
                });
                digest.finalize().to_le_bytes().to_vec()
            }
            Self::Sha256 => {
                let mut digest = Sha256::new();
                feed(&mut |bytes| digest.update(bytes));
                return digest.finalize().to_vec();
            }
        };
        if contents.endian == Endianness::Big {
            number.reverse();
        }
        number
    }
}
