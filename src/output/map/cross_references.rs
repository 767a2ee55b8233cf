//! `--cref`: each global symbol, the files that define it, and those that refer to it.

use std::borrow::Cow;

use super::symbols::break_ties;
use super::text::{Text, readable};
use crate::base::ids::{IdVec, SymbolId};
use crate::layout::View;
use crate::resolve::Mention;

const FILE_COLUMN: usize = 50;

struct Row<'a> {
    id: SymbolId,
    label: Cow<'a, [u8]>,
    /// Its place in the order of first mention.
    index: usize,
}

pub fn table(text: &mut Text, view: View<'_, '_>) {
    let (program, mentions) = (view.program, &view.program.mentions);
    let line = text.put("\nCross Reference Table\n\n").mark();
    text.put("Symbol").pad(line, FILE_COLUMN).put("File\n");
    if mentions.is_empty() {
        text.put("No symbols\n");
    }
    // Each symbol's mentions form a chain from the latest back, which is how ld lists them.
    let mut latest: IdVec<SymbolId, Option<u32>> = IdVec::filled(None, program.symbols.len());
    let (mut rows, mut earlier) = (Vec::new(), Vec::with_capacity(mentions.len()));
    for (at, &(id, ..)) in (0..).zip(mentions) {
        let before = latest[id].replace(at);
        earlier.push(before);
        if before.is_none() {
            let name = program.symbols[id].name;
            let label = if view.config.no_demangle { name.into() } else { readable(name) };
            rows.push(Row { id, label, index: rows.len() });
        }
    }
    rows.sort_unstable_by(|a, b| a.label.cmp(&b.label));
    let (count, name) = (rows.len(), |row: &Row<'_>| (row.index, program.symbols[row.id].name));
    break_ties(&mut rows, |a, b| a.label == b.label, name, count, view);
    for row in &rows {
        let mut line = text.mark();
        text.put(&row.label).put(" ");
        let chain = std::iter::successors(latest[row.id], |&at| earlier[at as usize]);
        let mut last_file = None;
        for kind in [Mention::Definition, Mention::Common, Mention::Reference] {
            for (_, file, mention) in chain.clone().map(|at| mentions[at as usize]) {
                // Under `--wrap`, one file can mention a symbol twice.
                if mention == kind && last_file.replace(file) != Some(file) {
                    text.pad(line, FILE_COLUMN).file(program.files[file].name).end_line();
                    line = text.mark();
                }
            }
        }
    }
}
