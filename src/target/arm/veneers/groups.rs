//! Divides the code into groups that share an island, as GNU ld does.

use crate::base::ids::{IdVec, SectionId};
use crate::input::Traits;
use crate::layout::{PieceKind, View};

/// The reach of a Thumb-1 `bl`, less room for about two thousand veneers.
const DEFAULT_SIZE: u64 = 4_170_000;

/// For each section of code, the section that its group's island follows.
pub fn anchors(view: View<'_, '_>, only_forwards: bool) -> IdVec<SectionId, Option<SectionId>> {
    let asked = view.config.stub_group_size.unwrap_or(1);
    let limit = if asked.unsigned_abs() == 1 { DEFAULT_SIZE } else { asked.unsigned_abs() };
    let only_forwards = only_forwards || asked < 0;
    let mut anchors = IdVec::filled(None, view.program.sections.len());
    let mut code = Vec::new();
    for (_, extent) in view.outputs().filter(|(_, extent)| extent.traits.contains(Traits::CODE)) {
        code.clear();
        code.extend(extent.pieces.iter().filter_map(|piece| {
            let PieceKind::Section(id) = piece.kind else { return None };
            let section = &view.program.sections[id];
            let is_code = section.is_live() && section.traits.contains(Traits::CODE);
            is_code.then_some((id, piece.offset, piece.offset.wrapping_add(piece.size)))
        }));
        let mut rest = &code[..];
        while let Some(&(_, start, _)) = rest.first() {
            let count_within = |skipped: usize, from: u64| {
                let near =
                    rest[skipped..].iter().take_while(|(.., end)| end.wrapping_sub(from) < limit);
                skipped + near.count()
            };
            let before = count_within(1, start);
            let (anchor, _, island) = rest[before - 1];
            let (group, later) =
                rest.split_at(if only_forwards { before } else { count_within(before, island) });
            group.iter().for_each(|&(id, ..)| anchors[id] = Some(anchor));
            rest = later;
        }
    }
    anchors
}
