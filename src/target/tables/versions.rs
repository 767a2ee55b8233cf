//! Version scripts: which globals stay visible, and the version that each belongs to.

use object::elf;

use super::fixups::Writer;
use crate::base::demangle::demangle;
use crate::base::format::Format;
use crate::base::glob;
use crate::base::ids::SymbolId;
use crate::input::Marks;
use crate::resolve::Program;
use crate::script::ast::{VersionNode, VersionPattern};

/// The index of the version that stands for the output itself.
pub const BASE: u16 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Local,
    /// In the node with this index.
    Global(usize),
}

/// How closely a pattern names a symbol.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    Everything,
    Wildcard,
    Exact,
}

fn best_match(patterns: &[VersionPattern], name: &[u8]) -> Option<Match> {
    let matching = |pattern: &VersionPattern| {
        let demangled = pattern.demangled.then(|| demangle(name));
        let name = demangled.as_ref().map_or(name, |name| name.as_bytes());
        match &pattern.glob[..] {
            exact if pattern.literal || !glob::has_wildcard(exact) => {
                (exact == name).then_some(Match::Exact)
            }
            b"*" => Some(Match::Everything),
            wildcard => glob::matches(wildcard, name).then_some(Match::Wildcard),
        }
    };
    patterns.iter().filter_map(matching).max()
}

/// The first exact name wins. Otherwise the closest pattern does, a global one before a local one,
/// and the last of those.
pub fn scope_of(nodes: &[&VersionNode], name: &[u8]) -> Option<Scope> {
    let mut best = None;
    for (index, node) in nodes.iter().enumerate() {
        for (patterns, scope) in
            [(&node.globals, Scope::Global(index)), (&node.locals, Scope::Local)]
        {
            match best_match(patterns, name) {
                Some(Match::Exact) => return Some(scope),
                Some(closeness) => {
                    let rank = (closeness, scope != Scope::Local);
                    best = best.filter(|&(other, _)| other > rank).or(Some((rank, scope)));
                }
                None => {}
            }
        }
    }
    best.map(|(_, scope)| scope)
}

/// Runs before garbage collection, for which a visible symbol is a root.
pub fn hide_locals(program: &mut Program<'_>) {
    let nodes = &program.scripts.versions;
    let is_local = |&id: &SymbolId| {
        let symbol = &program.symbols[id];
        !symbol.is_undefined() && scope_of(nodes, symbol.name) == Some(Scope::Local)
    };
    let globals = program.symbols.globals().take_while(|_| !nodes.is_empty());
    for id in globals.filter(is_local).collect::<Vec<_>>() {
        program.symbols[id].marks |= Marks::FORCED_LOCAL;
    }
}

/// `.gnu.version_d`, in which `offset_of` gives the place of a name in `.dynstr`.
pub fn encode_definitions(
    format: Format,
    base_name: &[u8],
    nodes: &[&VersionNode],
    offset_of: impl Fn(&[u8]) -> u64,
) -> Vec<u8> {
    const DEFINITION_SIZE: u64 = 20;
    const NAME_SIZE: u64 = 8;
    let named = nodes.iter().filter_map(|node| {
        let is_empty = node.globals.is_empty() && node.locals.is_empty();
        let names = node.name.iter().chain(&node.parents).map(|name| &name[..]);
        node.name
            .as_ref()
            .map(|_| (names.collect(), if is_empty { elf::VER_FLG_WEAK.0 } else { 0 }))
    });
    let definitions: Vec<(Vec<_>, _)> =
        [(vec![base_name], elf::VER_FLG_BASE.0)].into_iter().chain(named).collect();
    let mut writer = Writer::new(format);
    for (index, (names, flags)) in definitions.iter().enumerate() {
        let count = names.len() as u64;
        let next =
            if index + 1 == definitions.len() { 0 } else { DEFINITION_SIZE + count * NAME_SIZE };
        writer.numbers(2, [1, (*flags).into(), u64::from(BASE) + index as u64, count]);
        writer.numbers(4, [elf::hash(names[0]).into(), DEFINITION_SIZE, next]);
        for (position, name) in (1..).zip(names) {
            writer.numbers(4, [offset_of(name), if position == count { 0 } else { NAME_SIZE }]);
        }
    }
    writer.bytes
}
