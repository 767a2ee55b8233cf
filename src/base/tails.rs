//! Many chains may end alike, as paths into one long run of calls do. Showing each in full would
//! cost their number times their length, so a long end is shown once and then referred to.

use std::hash::Hash;

use super::HashMap;

/// A shared end of up to this many links is easier to read again than to look up.
const MOST_REPEATED: usize = 32;

/// The links that have been shown, each with a `Place` that says where.
pub struct Tails<Link, Place>(HashMap<Link, Place>);

impl<Link: Copy + Eq + Hash, Place: Clone> Tails<Link, Place> {
    pub fn new() -> Self {
        Self(HashMap::default())
    }

    /// The links of `chain` to show. If they stop early, the last of them was shown before, at the
    /// place that is returned too. `place` names a position in this chain, which may be endless.
    pub fn follow(
        &mut self,
        mut chain: impl Iterator<Item = Link>,
        place: impl Fn(usize) -> Place,
    ) -> (Vec<Link>, Option<Place>) {
        let mut links = Vec::new();
        while let Some(link) = chain.next() {
            links.push(link);
            if let Some(earlier) = self.0.get(&link) {
                let rest: Vec<Link> = chain.take(MOST_REPEATED).collect();
                if rest.len() == MOST_REPEATED {
                    return (links, Some(earlier.clone()));
                }
                links.extend(rest);
                break;
            }
            self.0.insert(link, place(links.len() - 1));
        }
        (links, None)
    }
}
