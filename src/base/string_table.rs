//! An ELF string table as GNU ld lays it out: in order of first use, but for the names that are
//! the end of another.

/// For each name, the index of the one that holds it: the longest with that ending.
fn hosts(names: &[&[u8]]) -> Vec<usize> {
    // Most comparisons are decided by the last eight bytes, read as one number.
    let ending = |name: &[u8]| {
        name.iter()
            .rev()
            .zip((0..8).rev())
            .map(|(&byte, place)| u64::from(byte) << (8 * place))
            .sum()
    };
    let mut order: Vec<(u64, usize)> = names.iter().map(|name| ending(name)).zip(0..).collect();
    order.sort_unstable_by(|a, b| {
        let backwards = |index: usize| names[index].iter().rev();
        b.0.cmp(&a.0).then_with(|| backwards(b.1).cmp(backwards(a.1))).then(a.1.cmp(&b.1))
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
