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

// What is put into a script, parted by `|`, with `#` for a number.
const STATEMENTS: &str = ". = #;|. += #;|. -= #;|. = ALIGN(#);|x = x + #;|x = # / 0;|x = # % #;|\
    x = 1 << #;|x = - # / - 1;|x = LOG2CEIL(#);|x = NEXT(#);|x = ALIGN(#, #);|. = SIZEOF(.text) * 2;|\
    . = DATA_SEGMENT_ALIGN(#, #); . = DATA_SEGMENT_RELRO_END(#, .); . = DATA_SEGMENT_END(.);|\
    . = SIZEOF_HEADERS;|PROVIDE(main = #);|main = #;|counter = .;|local = #;|. = later; later = . + #;";
const CONTENTS: &str = "FILL(#)|QUAD(#)|*(*)|KEEP(*(.text*))|*(.debug*)|*(.got*)|*(.rel*)|*(.ARM.exidx*)|\
    *(.eh_frame)|*(.tbss*)|*(.tdata*)|*(.dyn*)|*(.plt .hash .note*)|*(.ARM.attributes)|main.o";
const HEADS: &str = ".new # :|.new : AT(#)|.new : ALIGN(#)|.new (COPY) :|.new : SUBALIGN(#)|\
    .new (TYPE = #) :|.new (NOLOAD) :|/DISCARD/ :|.text :|.symtab :|.got :|.ARM.exidx :|.eh_frame_hdr :";
const TAILS: &str = "|||:all|:NONE|> RAM|AT> RAM|= #";
const COMMANDS: &str = "PHDRS { all PT_LOAD FILEHDR PHDRS AT(#); tls PT_TLS FLAGS(#); }|\
    PHDRS { all PT_LOAD; }|INSERT AFTER .text|NOCROSSREFS(.text .data)|INCLUDE board.ld|GROUP(library.a)|\
    OUTPUT_FORMAT(binary)|VERSION { V1 { global: m*; local: *; }; }|(|)|{|}|\"|/*|;";

fn phrase(rng: &mut Rng, list: &str) -> String {
    let mut phrase = format!(" {} ", rng.choice(list.split('|').collect::<Vec<_>>()).unwrap());
    while phrase.contains('#') {
        phrase = phrase.replacen('#', &format!("{:#x}", number(rng)), 1);
    }
    phrase
}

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

/// Most changes keep the syntax, so that they come as far as layout.
pub fn script(rng: &mut Rng, original: &[u8]) -> Vec<u8> {
    let text = String::from_utf8_lossy(original).replace('\n', " \n");
    let mut words: Vec<String> =
        text.split_inclusive([' ', '(', ')', ',']).map(String::from).collect();
    let body = words.iter().position(|word| word.contains("SECTIONS")).unwrap() + 2;
    for _ in 0..rng.u8(1..4) {
        let mut find = |from: usize, wanted: fn(&str) -> bool| {
            let places = (from..words.len() - 1).filter(|&at| wanted(&words[at]));
            rng.choice(places.collect::<Vec<_>>()).unwrap_or(body)
        };
        let any = find(0, |_| true);
        let digit = find(0, |word| word.starts_with(|c: char| c.is_ascii_digit()));
        let inside = find(body, |word| word == "{ ");
        let between = find(body, |word| word == "\n ");
        match rng.u8(..16) {
            0 => words[any].clear(),
            1 => words[any] = words[rng.usize(..words.len())].clone(),
            2 => words[any] = char::from(rng.u8(..)).into(),
            3..6 => {
                let rest = words[digit].trim_start_matches(char::is_alphanumeric);
                words[digit] = format!("{:#x}{rest}", number(rng));
            }
            6..8 => words[inside] += &phrase(rng, STATEMENTS),
            8..10 => words[inside] += &phrase(rng, CONTENTS),
            10 => words[between] += &phrase(rng, STATEMENTS),
            11..15 => {
                let [head, contents, tail] = [HEADS, CONTENTS, TAILS].map(|list| phrase(rng, list));
                words[between] += &format!("{head}{{{contents}}}{tail}");
            }
            _ => words.push(phrase(rng, COMMANDS)),
        }
    }
    words.concat().into()
}
