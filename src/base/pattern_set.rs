//! Finds which of many wildcard patterns match a name, without trying each.
//!
//! A pattern is filed under the run of its literal bytes that the fewest other patterns have, so
//! `.text.*_x7` is found by its end and `*_task7_*` by its middle.

use super::{HashMap, IndexSet, glob};

/// Where in a name some literal bytes must be.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Anchor {
    Start,
    End,
    Anywhere,
    Whole,
}

type Key<'a> = (Anchor, &'a [u8]);

pub struct PatternSet<'a> {
    patterns: Vec<&'a [u8]>,
    filed: HashMap<Key<'a>, Vec<usize>>,
    /// The anchors and lengths that the keys have, apart from whole names.
    shapes: IndexSet<(Anchor, usize)>,
}

/// Runs of bytes that every match of `pattern` has.
fn keys(pattern: &[u8]) -> Vec<Key<'_>> {
    if !glob::has_wildcard(pattern) {
        return vec![(Anchor::Whole, pattern)];
    }
    // Whatever lies between the first and the last class or escape is passed over.
    let is_syntax = |byte: &u8| b"[]\\".contains(byte);
    let head = pattern.split(is_syntax).next().unwrap_or_default();
    let tail = pattern.rsplit(is_syntax).next().unwrap_or_default();
    let is_wild = |byte: &u8| b"*?".contains(byte);
    let (mut first, mut last) = (head.split(is_wild), tail.split(is_wild));
    let ends = [(Anchor::Start, first.next()), (Anchor::End, last.next_back())];
    let ends = ends.into_iter().filter_map(|(anchor, run)| Some((anchor, run?)));
    let inner = first.chain(last).map(|run| (Anchor::Anywhere, run));
    let keys: IndexSet<Key<'_>> = ends.chain(inner).filter(|(_, run)| !run.is_empty()).collect();
    keys.into_iter().collect()
}

impl<'a> PatternSet<'a> {
    pub fn new(patterns: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let patterns: Vec<&[u8]> = patterns.into_iter().collect();
        let keys: Vec<_> = patterns.iter().map(|pattern| keys(pattern)).collect();
        let mut sharers = HashMap::<Key<'_>, usize>::default();
        keys.iter().flatten().for_each(|&key| *sharers.entry(key).or_default() += 1);

        let mut set = Self { patterns, filed: HashMap::default(), shapes: IndexSet::default() };
        for (index, keys) in keys.into_iter().enumerate() {
            let rarest =
                keys.into_iter().min_by_key(|key| (sharers[key], std::cmp::Reverse(key.1.len())));
            let (anchor, run) = rarest.unwrap_or((Anchor::Start, b""));
            set.filed.entry((anchor, run)).or_default().push(index);
            if anchor != Anchor::Whole {
                set.shapes.insert((anchor, run.len()));
            }
        }
        set
    }

    /// The positions of the patterns that match `name`, in order.
    pub fn matches(&self, name: &[u8]) -> Vec<usize> {
        let mut found = Vec::new();
        let mut look_up = |key: Key<'_>| found.extend(self.filed.get(&key).into_iter().flatten());
        look_up((Anchor::Whole, name));
        for &(anchor, length) in self.shapes.iter().filter(|shape| shape.1 <= name.len()) {
            match anchor {
                Anchor::Start | Anchor::Whole => look_up((anchor, &name[..length])),
                Anchor::End => look_up((anchor, &name[name.len() - length..])),
                Anchor::Anywhere => name.windows(length).for_each(|run| look_up((anchor, run))),
            }
        }
        found.sort_unstable();
        found.dedup();
        found.retain(|&index: &usize| glob::matches(self.patterns[index], name));
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_trying_every_pattern_finds() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut word = |letters: &[u8]| -> Vec<u8> {
            (0..random.usize(..7)).map(|_| letters[random.usize(..letters.len())]).collect()
        };
        let patterns: Vec<_> = (0..600).map(|_| word(b"aaabbb***?[]!-\\")).collect();
        let set = PatternSet::new(patterns.iter().map(Vec::as_slice));
        for name in (0..300).map(|_| word(b"aaaabbbb*[]\\")) {
            let expected = (0..patterns.len()).filter(|&it| glob::matches(&patterns[it], &name));
            assert_eq!(set.matches(&name), Vec::from_iter(expected));
        }
    }
}
