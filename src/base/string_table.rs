//! An ELF string table as GNU ld lays it out: in order of first use, but for the names that are
//! the end of another.

use std::cmp::Ordering;

/// The last eight bytes as a number that sorts as they do when read backwards. It decides most
/// comparisons without a look at the string.
pub fn ending(text: &[u8]) -> u64 {
    let last = &text[text.len().saturating_sub(8)..];
    let mut bytes = [0; 8];
    bytes[8 - last.len()..].copy_from_slice(last);
    u64::from_le_bytes(bytes)
}

/// Compares two strings from their ends.
pub fn compare_endings(mut a: &[u8], mut b: &[u8]) -> Ordering {
    while let (Some((rest_a, end_a)), Some((rest_b, end_b))) =
        (a.split_last_chunk(), b.split_last_chunk())
    {
        if end_a != end_b {
            return u64::from_le_bytes(*end_a).cmp(&u64::from_le_bytes(*end_b));
        }
        (a, b) = (rest_a, rest_b);
    }
    ending(a).cmp(&ending(b)).then(a.len().cmp(&b.len()))
}

/// For each name, the index of the one that holds it: the longest with that ending.
fn hosts(names: &[&[u8]]) -> Vec<usize> {
    let mut order: Vec<(u64, usize)> = names.iter().map(|name| ending(name)).zip(0..).collect();
    order.sort_unstable_by(|a, b| {
        b.0.cmp(&a.0).then_with(|| compare_endings(names[b.1], names[a.1])).then(a.1.cmp(&b.1))
    });
    let (mut hosts, mut host) = (vec![0; names.len()], None);
    for (_, index) in order {
        let found =
            host.filter(|&host: &usize| names[host].ends_with(names[index])).unwrap_or(index);
        (hosts[index], host) = (found, Some(found));
    }
    hosts
}

/// The table, and the offset of each name in it.
pub fn build(names: &[&[u8]]) -> (Vec<u8>, Vec<u32>) {
    let hosts = hosts(names);
    let (mut bytes, mut ends) = (vec![0], vec![0; names.len()]);
    for (index, name) in names.iter().enumerate() {
        if hosts[index] == index && !name.is_empty() {
            bytes.extend_from_slice(name);
            ends[index] = bytes.len();
            bytes.push(0);
        }
    }
    let offset = |(name, host): (&&[u8], usize)| {
        if name.is_empty() { 0 } else { (ends[host] - name.len()) as u32 }
    };
    (bytes, names.iter().zip(hosts).map(offset).collect())
}
