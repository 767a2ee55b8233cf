//! The order in which GNU ld visits a table of names.
//!
//! ld allocates common symbols and lays out veneers while walking its hash tables, so their
//! addresses depend on its hash function, its table sizes and its collision rule.

/// The number of buckets that a table starts with, unless `--hash-size` says otherwise.
const DEFAULT_BUCKETS: u64 = 4051;

fn hash(name: &[u8]) -> u64 {
    let mix = |state: u64, term: u32| {
        let sum = state.wrapping_add(u64::from(term.wrapping_add(term << 17)));
        sum ^ (sum >> 2)
    };
    let state = name.iter().fold(0, |state, &byte| mix(state, byte.into()));
    mix(state, name.len() as u32)
}

/// The largest prime below each power of two from 32 up: the sizes that a table grows through.
fn growth_sizes() -> impl Iterator<Item = u64> {
    let is_prime = |n: u64| (2..=n.isqrt()).all(|divisor| !n.is_multiple_of(divisor));
    (5..=32).filter_map(move |power| (2..1u64 << power).rev().find(|&n| is_prime(n)))
}

/// The indices of `names`, given in the order of insertion, in the order that ld visits them.
pub fn visiting_order<'n>(
    names: impl IntoIterator<Item = &'n [u8]>,
    hash_size: Option<u64>,
) -> Vec<usize> {
    let requested = hash_size.and_then(|size| growth_sizes().find(|&prime| prime >= size));
    let mut buckets = requested.unwrap_or(DEFAULT_BUCKETS);
    // Oldest first. Within a bucket ld sees the newest entry first, and growing re-inserts the
    // entries in the order of a visit.
    let mut entries: Vec<(u64, usize)> = Vec::new();
    let visit = |entries: &mut Vec<(u64, usize)>, buckets: u64| {
        entries.reverse();
        entries.sort_by_cached_key(|&(hash, _)| hash % buckets);
    };
    for (index, name) in names.into_iter().enumerate() {
        entries.push((hash(name), index));
        if entries.len() as u64 > buckets * 3 / 4
            && let Some(larger) = growth_sizes().find(|&prime| prime > buckets)
        {
            visit(&mut entries, buckets);
            // Names with equal hashes move as one run, and so keep their order.
            entries.chunk_by_mut(|a, b| a.0 == b.0).for_each(<[_]>::reverse);
            buckets = larger;
        }
    }
    visit(&mut entries, buckets);
    entries.into_iter().map(|(_, index)| index).collect()
}
