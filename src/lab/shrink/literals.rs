//! Finds the strings and constants of merged sections that the image uses. A compiler puts all of
//! a file's into one section, so `--gc-sections` leaves behind those of the functions that it removes.

use crate::base::ids::IdVec;
use crate::input::Traits;
use crate::lab::Subject;
use crate::lab::freedom::has_stem;
use crate::lab::graph::{Graph, exposed_symbols};
use crate::plan::UsedLiterals;

pub fn used(subject: Subject<'_>, graph: &Graph) -> UsedLiterals {
    let Subject { program, plan, .. } = subject;
    // A merged section with a name of its own may be read whole, by the program or by a tool.
    let is_literal_pool = |(id, section): (_, &crate::input::InputSection<'_>)| {
        section.traits.contains(Traits::MERGE | Traits::ALLOC | Traits::READ_ONLY)
            && !section.traits.contains(Traits::KEEP)
            && has_stem(section.name, &[".rodata"])
            && plan.output_of(id).is_some()
    };
    let mut used: IdVec<_, Option<Vec<u64>>> =
        program.sections.entries().map(|entry| is_literal_pool(entry).then(Vec::new)).collect();
    for (_, to, edge) in graph.arcs() {
        match (edge.pick(program), &mut used[to]) {
            (Some((offset, _)), Some(offsets)) => offsets.push(offset),
            (_, offsets) => *offsets = None,
        }
    }
    // What has a name may be looked up by it.
    let is_named = |&id: &_| {
        let symbol = &program.symbols[id];
        symbol.mapping().is_none() && !symbol.name.starts_with(b".L")
    };
    let named = graph.symbols.iter().flatten().copied().filter(is_named);
    for symbol in
        named.chain(exposed_symbols(program, subject.config)).map(|id| &program.symbols[id])
    {
        if let Some(offsets) = symbol.section().and_then(|section| used[section].as_mut()) {
            offsets.push(symbol.value);
        }
    }
    used.iter_mut().flatten().for_each(|offsets| offsets.sort_unstable());
    used
}
