//! Orders the veneers within their islands. GNU ld files all veneers in one hash table, under a
//! text made of section numbers, and lays them out as it walks that table.

use super::templates::{self, is_detour, needs_word_alignment};
use super::{Key, key};
use crate::base::gnu_hash_order::visiting_order;
use crate::base::ids::{Id, IdVec};
use crate::base::{IndexSet, align_up};
use crate::layout::{Destination, Island, IslandId, Veneer, View};

/// The number that GNU ld gives the section of absolute symbols.
const ABSOLUTE_SECTION: u32 = 2;

fn gnu_name(view: View<'_, '_>, island: &Island, veneer: &Veneer) -> Vec<u8> {
    let program = view.program;
    let (caller, offset) = (&program.sections[veneer.cause.0], veneer.cause.1);
    if is_detour(veneer.template) {
        return format!("{:x}:{offset:x}", caller.gnu_id).into();
    }
    let local;
    let callee = match veneer.destination {
        Destination::Symbol(id, _) if program.symbols[id].is_local() => {
            let section = program.symbols[id].section();
            let section = section.map_or(ABSOLUTE_SECTION, |id| program.sections[id].gnu_id);
            let first = program.files[caller.file].locals().first();
            let index = first.map_or(0, |first| (id.index() + 1).saturating_sub(first.index()));
            local = format!("{section:x}:{index:x}");
            local.as_bytes()
        }
        Destination::Symbol(id, _) => program.symbols[id].name,
        Destination::Section(..) => super::callee_name(&veneer.name),
    };
    let group = format!("{:08x}_", program.sections[island.after].gnu_id);
    let kind = format!("+0_{}", templates::number(veneer.template));
    [group.as_bytes(), callee, kind.as_bytes()].concat()
}

/// Sets every offset and size. `history` remembers the order in which veneers were first needed,
/// across all islands, which decides the order of those that share a bucket.
pub fn arrange(
    view: View<'_, '_>,
    islands: &mut IdVec<IslandId, Island>,
    history: &mut IndexSet<Key>,
) {
    let mut all = Vec::new();
    for (id, island) in islands.entries() {
        for (index, veneer) in island.veneers.iter().enumerate() {
            let age = match is_detour(veneer.template) {
                true => usize::MAX,
                false => history.insert_full(key(id, veneer)).0,
            };
            all.push((age, id, index, gnu_name(view, island, veneer)));
        }
    }
    all.sort_by_key(|&(age, ..)| age);
    let mut order = visiting_order(all.iter().map(|(.., name)| &name[..]), view.config.hash_size);
    order.sort_by_cached_key(|&at| {
        let template = islands[all[at].1].veneers[all[at].2].template;
        is_detour(template) && !needs_word_alignment(template)
    });

    islands.iter_mut().for_each(|island| island.size = 0);
    let mut used = IdVec::filled(0, islands.len());
    for (_, id, index, _) in order.into_iter().map(|at| &all[at]) {
        let island = &mut islands[*id];
        let veneer = &mut island.veneers[*index];
        let (template, size) = (veneer.template, veneer.template.size());
        veneer.offset = align_up(used[*id], if needs_word_alignment(template) { 4 } else { 2 });
        used[*id] = veneer.offset + size;
        // ld reserves multiples of eight bytes, packs the veneers, and leaves the rest as zeros.
        island.size += if is_detour(template) { size } else { align_up(size, 8) };
    }
}
