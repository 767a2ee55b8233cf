//! The two sections in which code tells what cannot be inferred from it. Both hold pointer-sized
//! words. `.annotate.jump_table` is a run of `{indirect_jump, count, targets[count]}`, and
//! `.annotate.noreturn` an array of function addresses.

use super::image::Image;
use crate::base::format::Format;
use crate::base::{HashMap, HashSet};

pub const JUMP_TABLE: &str = ".annotate.jump_table";
pub const NORETURN: &str = ".annotate.noreturn";

/// What an image's annotation sections say. Addresses have no Thumb or C64 bit.
#[derive(Default, Debug)]
pub struct Annotations {
    pub jump_tables: HashMap<u64, Vec<u64>>,
    pub noreturn: HashSet<u64>,
    /// Whether the last jump table claims more targets than its section holds.
    pub truncated: bool,
}

impl Annotations {
    pub fn read(image: &Image<'_>) -> Self {
        let mut annotations = Self::default();
        for section in &image.sections {
            let read = || words(section.contents().unwrap_or_default(), image.format);
            if section.name == NORETURN.as_bytes() {
                // Another linker leaves 0 for a function that is removed or undefined.
                annotations.noreturn.extend(read().iter().filter(|&&it| it != 0).map(|it| it & !1));
            } else if section.name == JUMP_TABLE.as_bytes() {
                let words = read();
                let mut rest = words.as_slice();
                while let Some((jump, targets)) = next_table(&mut rest) {
                    let live = targets.iter().filter(|&&it| it != 0).map(|it| it & !1);
                    annotations.jump_tables.entry(jump & !1).or_default().extend(live);
                }
                annotations.truncated |= !rest.is_empty();
            }
        }
        annotations
    }
}

fn words(bytes: &[u8], format: Format) -> Vec<u64> {
    let read = |word: &[u8]| match word.len() {
        8 => format.order.read_u64(word),
        _ => format.order.read_u32(word).into(),
    };
    bytes.chunks_exact(format.word_size() as usize).map(read).collect()
}

fn next_table<'a>(words: &mut &'a [u64]) -> Option<(u64, &'a [u64])> {
    let [jump, count, rest @ ..] = *words else { return None };
    let (targets, rest) = rest.split_at_checked(usize::try_from(*count).ok()?)?;
    *words = rest;
    Some((*jump, targets))
}

/// The contents of the output section `name` without the entries for removed or undefined code,
/// whose addresses the linker has resolved to 0. None if it is not an annotation section.
pub fn drop_dead_entries(name: &[u8], bytes: &[u8], format: Format) -> Option<Vec<u8>> {
    let is_tables = name == JUMP_TABLE.as_bytes();
    if !is_tables && name != NORETURN.as_bytes() {
        return None;
    }
    let words = words(bytes, format);
    let live = |words: &[u64]| words.iter().copied().filter(|&word| word != 0).collect::<Vec<_>>();
    let kept = if is_tables {
        let (mut kept, mut rest) = (Vec::new(), words.as_slice());
        while let Some((jump, targets)) = next_table(&mut rest) {
            if jump != 0 {
                let targets = live(targets);
                kept.extend([jump, targets.len() as u64].into_iter().chain(targets));
            }
        }
        // A malformed tail stays, for the `cfg` check to report.
        [&kept, rest].concat()
    } else {
        live(&words)
    };
    let mut out = vec![0; kept.len() * format.word_size() as usize];
    for (slot, word) in out.chunks_exact_mut(format.word_size() as usize).zip(kept) {
        match slot.len() {
            8 => format.order.write_u64(slot, word),
            _ => format.order.write_u32(slot, word as u32),
        }
    }
    Some(out)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::format::{ByteOrder, Machine};

    fn dropped(name: &str, words: &[u32]) -> Option<Vec<u64>> {
        let format = Format { machine: Machine::Arm, order: ByteOrder::Big };
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
        drop_dead_entries(name.as_bytes(), &bytes, format).map(|kept| super::words(&kept, format))
    }

    #[test]
    fn entries_for_removed_code_are_dropped() {
        assert_eq!(dropped(NORETURN, &[0, 0x101, 0]), Some(vec![0x101]));
        let tables = [0, 2, 0, 0, 0x100, 3, 0x104, 0, 0x108, 0x200, 0];
        assert_eq!(dropped(JUMP_TABLE, &tables), Some(vec![0x100, 2, 0x104, 0x108, 0x200, 0]));
        assert_eq!(dropped(JUMP_TABLE, &[0x100, 9, 0x104]), Some(vec![0x100, 9, 0x104]));
        assert_eq!(dropped(".comment", &[0]), None);
    }
}
