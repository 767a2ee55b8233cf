//! Ways to damage a file. Blind changes mostly hit bytes that nothing parses, so these aim at fields
//! and words, and use the values that arithmetic gets wrong.

use std::ops::Range;

use fastrand::Rng;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

const EDGES: [u64; 16] = [
    0,
    1,
    3,
    0x7f,
    0x80,
    0xff00,
    0xfff1,
    0xffff,
    0x0800_0000,
    0x7fff_ffff,
    0x8000_0000,
    0xffff_fffc,
    1 << 32,
    i64::MAX as u64,
    1 << 63,
    u64::MAX - 7,
];

/// Words and statements to put into a script, with `#` for a number.
const PHRASES: &str = ". = #;|. += #;|. -= #;|. = ALIGN(#);|x = x + #;|x = # / 0;|x = # % #;|x = 1 << #;|\
    x = - # / - 1;|x = LOG2CEIL(#);|x = NEXT(#);|x = ALIGN(#, #);|. = SIZEOF(.text) * 2;|. = later; |\
    . = DATA_SEGMENT_ALIGN(#, #);|. = DATA_SEGMENT_RELRO_END(#, .);|. = DATA_SEGMENT_END(.);|\
    . = SIZEOF_HEADERS;|PROVIDE(main = #);|main = #;|counter = .;|later = . + #;|FILL(#)|QUAD(#)|*(*)|\
    KEEP(*(.text*))|*(.debug*)|*(.got*)|*(.rel*)|*(.ARM.exidx*)|*(.eh_frame)|*(.tbss*)|*(.dyn*)|main.o|\
    .new # : { *(.text*) }|.new : AT(#) { *(.data*) }|.new : ALIGN(#) { BYTE(1) }|.new (COPY) : { *(.text*) }|\
    .new : SUBALIGN(#) { *(.bss*) }|.new (TYPE = #) : { LONG(1) }|.new (NOLOAD) : { *(.text*) }|\
    /DISCARD/ : { *(.text*) }|/DISCARD/ : { *(.got* .rel* .plt .dyn* .hash .gnu* .note*) }|/DISCARD/ : { *(*) }|\
    PHDRS { all PT_LOAD FILEHDR PHDRS AT(#); tls PT_TLS FLAGS(#); }|:all|:NONE|> RAM|AT> RAM|= #|\
    INSERT AFTER .text|NOCROSSREFS(.text .data)|INCLUDE board.ld|GROUP(library.a)|OUTPUT_FORMAT(binary)|\
    VERSION { V1 { global: m*; local: *; }; }|(|)|{|}|\"|/*|;";

fn number(rng: &mut Rng) -> u64 {
    match rng.u8(..4) {
        0 => rng.u64(..64),
        1 => 1 << rng.u32(..64),
        _ => EDGES[rng.usize(..EDGES.len())].wrapping_sub(rng.u64(..2)),
    }
}

/// The parts of a file, where one that is listed more often is hit more often.
fn parts(bytes: &[u8], base: usize) -> Vec<Range<usize>> {
    let shifted = |(start, size): (u64, u64)| base + start as usize..base + (start + size) as usize;
    if let Ok(archive) = ArchiveFile::parse(bytes) {
        let mut found = vec![0..bytes.len().min(400); 30];
        for member in archive.members().map(Result::unwrap).filter(|member| !member.is_thin()) {
            let start = member.file_range().0 as usize;
            found.extend(parts(member.data(bytes).unwrap(), start));
        }
        return found;
    }
    let file = object::File::parse(bytes).unwrap();
    let table = file.sections().count() * if file.is_64() { 64 } else { 40 };
    // The section table is last in the files of every tool that makes these.
    let mut found = vec![base + bytes.len() - table..base + bytes.len(); 16];
    found.extend([base..base + 64, base + 52..base + 300]);
    for section in file.sections() {
        let weight = match section.name().unwrap() {
            ".symtab" => 10,
            name if name.starts_with(".rel") && name.contains(".debug") => 1,
            name if ["eh_frame", "ARM", "note", "rel", "annot"]
                .iter()
                .any(|it| name.contains(it)) =>
            {
                2
            }
            _ => 1,
        };
        found.extend(std::iter::repeat_n(section.file_range().map(shifted), weight).flatten());
    }
    found.retain(|part| !part.is_empty());
    found
}

pub fn binary(rng: &mut Rng, original: &[u8]) -> Vec<u8> {
    let (mut bytes, parts) = (original.to_vec(), parts(original, 0));
    for _ in 0..1 << rng.u8(..3) {
        let (part, width) = (&parts[rng.usize(..parts.len())], [1, 1, 2, 4, 4, 8][rng.usize(..6)]);
        let mut place = || part.start + rng.usize(..part.len()) / width * width;
        let (at, other) = (place(), place());
        let value = match rng.u8(..6) {
            0 => original[other..].to_vec(),
            1 => vec![bytes[at] ^ 1 << rng.u8(..8)],
            2 => vec![rng.u8(..)],
            3 => number(rng).to_be_bytes()[8 - width..].to_vec(),
            _ => number(rng).to_le_bytes().to_vec(),
        };
        bytes[at..].iter_mut().zip(value).take(width).for_each(|(old, new)| *old = new);
    }
    if rng.u8(..40) == 0 {
        bytes.truncate(rng.usize(..bytes.len()));
    }
    bytes
}

pub fn script(rng: &mut Rng, original: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(original).replace('\n', " \n");
    let mut words: Vec<String> =
        text.split_inclusive([' ', '(', ')', ',']).map(String::from).collect();
    let phrases: Vec<_> = PHRASES.split('|').collect();
    for _ in 0..rng.u8(1..4) {
        let mut find = |wanted: fn(&str) -> bool| {
            rng.choice((0..words.len()).filter(|&at| wanted(&words[at])).collect::<Vec<_>>())
        };
        let any = find(|_| true).unwrap();
        let digit = find(|word| word.starts_with(|c: char| c.is_ascii_digit())).unwrap_or(any);
        let gap = find(|word| word.contains([';', '{', '}'])).unwrap_or(any);
        let line = find(|word| word.starts_with('\n')).unwrap_or(any);
        let mut phrase = format!(" {} ", phrases[rng.usize(..phrases.len())]);
        while phrase.contains('#') {
            phrase = phrase.replacen('#', &format!("{:#x}", number(rng)), 1);
        }
        match rng.u8(..12) {
            0 => words[any].clear(),
            1 => words[any] = words[rng.usize(..words.len())].clone(),
            2 => words[any] = char::from(rng.u8(..)).into(),
            3..6 => {
                let rest = words[digit].trim_start_matches(char::is_alphanumeric);
                words[digit] = format!("{:#x}{rest}", number(rng));
            }
            6..9 => words[gap] += &phrase,
            _ => words[line] += &phrase,
        }
    }
    words.concat().into()
}
