//! Judges the capabilities of a settled layout: those that cannot be made, and those that reach
//! more than they should.

use bstr::BStr;
use object::elf;

use super::Morello;
use super::padding::{Obstacle, spacing_for_object};
use super::pcc::{Pcc, bounds_of, in_memory, is_relro};
use super::reach::{Access, Reach, Source};
use super::slots::{Entry, is_got};
use crate::base::HashSet;
use crate::base::capability::{Bounds, representable_length, required_alignment};
use crate::base::diag::{Diagnostic, Diagnostics};
use crate::base::ids::{OutputId, SectionId, SymbolId};
use crate::cli::CapabilityTable;
use crate::input::{Definition, Traits};
use crate::layout::{Home, PieceKind, View};

/// How many neighbours one message lists.
const SHOWN: usize = 8;

impl Morello {
    pub(super) fn review(&self, view: View<'_, '_>, diagnostics: &Diagnostics) {
        let (program, pcc) = (view.program, self.pcc(view));
        let (mut absolute, mut stores) = (HashSet::default(), HashSet::default());
        for entry in &self.entries {
            let Some(reach) = self.reach(view, entry) else { continue };
            let place = || program.describe_place(entry.cause.0, entry.cause.1);
            let name = || program.describe_symbol(entry.symbol);
            let made = self.capability(view, entry, reach, pcc.as_ref().map(|pcc| pcc.bounds));
            let is_writable = made.as_ref().is_ok_and(|made| made.access == Access::Write);
            if let Some(problem) = self.obstacle(view, entry, reach).or(made.err()) {
                diagnostics.push(Diagnostic::error(format!(
                    "{}: cannot make a capability to `{}': {problem}",
                    place(),
                    name()
                )));
                continue;
            }
            if reach.source == Source::Absolute && is_writable && absolute.insert(entry.symbol) {
                let message = format!(
                    "{}: `{}' is absolute, so the capability to it is taken to be writable, with length {}",
                    place(),
                    name(),
                    reach.wanted.length()
                );
                diagnostics.push(Diagnostic::warning(message));
            }
            let store = view.output_of(entry.slot.0).filter(|&output| stores.insert(output));
            diagnostics.extend(store.and_then(|output| stored_in_rom(view, output)));
        }
        let mut seen = HashSet::default();
        for (symbol, reach) in self.reaches(view) {
            let is_padded_for = || matches!(reach.source, Source::Object(section, offset) if spacing_for_object(view, section, offset, reach.wanted).is_ok() && reach.wanted.rounded().base == reach.wanted.base);
            if reach.access != Access::Execute
                && !reach.wanted.is_exact()
                && !is_padded_for()
                && seen.insert(symbol)
            {
                diagnostics.push(inexact(view, symbol, reach));
            }
        }
        if let Some(pcc) = pcc {
            diagnostics
                .extend(in_memory(view).filter_map(|(id, _)| self.writable_in_pcc(view, &pcc, id)));
        }
    }

    /// Why start-up code could not make or store a capability, whatever its bounds.
    fn obstacle(&self, view: View<'_, '_>, entry: &Entry, reach: Reach) -> Option<String> {
        let (input, output) = (&view.program.sections[entry.slot.0], view.output_of(entry.slot.0)?);
        let traits = view.extent(output).traits;
        let home = match view.symbol(entry.symbol).home {
            Home::Output(home) if view.extent(home).size != 0 => view.extent(home).traits,
            _ => Traits::ALLOC,
        };
        let (input_name, output_name) =
            (BStr::new(input.name), BStr::new(view.output_name(output)));
        Some(if input.traits.contains(Traits::READ_ONLY) {
            format!("start-up code cannot store it in read-only section `{input_name}'")
        } else if traits.contains(Traits::READ_ONLY) {
            format!("start-up code cannot store it in read-only section `{output_name}'")
        } else if !traits.contains(Traits::LOAD)
            && (self.table == CapabilityTable::Elf || entry.is_resolver)
        {
            format!("its description would be lost, since `{output_name}' is not loaded")
        } else if view.program.symbols[entry.symbol].kind == elf::STT_TLS {
            "it is thread-local".into()
        } else if !home.contains(Traits::ALLOC) {
            "its section is not in memory".into()
        } else if reach.source == Source::Absolute && view.config.is_position_independent() {
            "it is absolute, and start-up code moves every capability with the image".into()
        } else {
            return None;
        })
    }

    fn writable_in_pcc(&self, view: View<'_, '_>, pcc: &Pcc, id: OutputId) -> Option<Diagnostic> {
        let (extent, name) = (view.extent(id), view.output_name(id));
        if extent.traits.contains(Traits::READ_ONLY) || is_got(name) || is_relro(view, extent) {
            return None;
        }
        let common = bounds_of(extent).overlap(pcc.bounds)?;
        // A section is as good as the GOT if nothing else in it can be written.
        let is_data = |section| {
            !view.program.sections[section].traits.contains(Traits::READ_ONLY)
                && !self.gots.contains(&section)
        };
        let mut filled =
            view.sections_of(id).filter(|&section| view.section_size(section) != 0).peekable();
        if filled.peek().is_some() && !filled.any(is_data) {
            return None;
        }
        let (name, last) = (BStr::new(name), BStr::new(view.output_name(pcc.last)));
        let message = format!(
            "{} bytes of writable section `{name}' are inside the PCC ({}), so every function pointer can read them",
            common.length(),
            describe_range(pcc.bounds)
        );
        let remedy = if id == pcc.last || self.holds_got(view, id) {
            "give code and the GOT output sections of their own, before the writable ones".into()
        } else if bounds_of(extent).overlap(pcc.wanted).is_some() {
            format!(
                "the PCC runs from `{}' to `{last}'; place `{name}' after `{last}'",
                BStr::new(view.output_name(pcc.first))
            )
        } else {
            format!(
                "bounds of this length are multiples of {:#x}; move `{name}' out of them",
                required_alignment(pcc.bounds.length())
            )
        };
        Some(
            with_neighbours(
                Diagnostic::named("writable-in-pcc", message),
                neighbours(view, common, is_data),
            )
            .note(remedy),
        )
    }
}

fn describe_range(bounds: Bounds) -> String {
    format!("{:#x}..{:#x}", bounds.base, bounds.top)
}

fn stored_in_rom(view: View<'_, '_>, output: OutputId) -> Option<Diagnostic> {
    let region = &view.program.scripts.regions[view.extent(output).region];
    let is_rom =
        region.accepts.contains(Traits::READ_ONLY) && !region.accepts.contains(Traits::DATA);
    let (name, region) = (BStr::new(view.output_name(output)), BStr::new(region.name));
    let message = format!(
        "start-up code stores capabilities in `{name}', but region `{region}' is not writable"
    );
    is_rom.then(|| {
        Diagnostic::named("capability-in-rom", message)
            .note(format!("place it in RAM, with `> RAM AT> {region}`"))
    })
}

fn inexact(view: View<'_, '_>, symbol: SymbolId, reach: Reach) -> Diagnostic {
    let (program, wanted, rounded) = (view.program, reach.wanted, reach.wanted.rounded());
    let message = format!(
        "the bounds of `{}' ({}) cannot be exact, and become {}",
        program.describe_symbol(symbol),
        describe_range(wanted),
        describe_range(rounded)
    );
    let below = Bounds { top: wanted.base.into(), ..rounded };
    let above = Bounds { base: wanted.top as u64, ..rounded };
    let exposed =
        [below, above].into_iter().flat_map(|range| neighbours(view, range, |_| true)).collect();
    let (alignment, length) =
        (required_alignment(wanted.length()), representable_length(wanted.length()));
    let remedy = match reach.source {
        Source::Object(section, offset)
            if spacing_for_object(view, section, offset, wanted) == Err(Obstacle::Shared) =>
        {
            format!(
                "it shares {}; give it a section of its own (-fdata-sections -fno-common), or align it to {alignment} and pad it to {length} bytes",
                describe_section(view, section)
            )
        }
        Source::Rest(output) if wanted.base != view.extent(output).address => {
            format!(
                "it runs to the end of `{}'; put `. = ALIGN({alignment});` before it in the script",
                BStr::new(view.output_name(output))
            )
        }
        Source::Absolute => {
            format!("give it an address that is a multiple of {alignment}, and a size of {length}")
        }
        _ => format!("the script fixes its address; make that a multiple of {alignment}"),
    };
    with_neighbours(Diagnostic::named("inexact-bounds", message), exposed).note(remedy)
}

fn describe_section(view: View<'_, '_>, section: SectionId) -> String {
    format!(
        "{}({})",
        view.program.file_name(section),
        BStr::new(view.program.sections[section].name)
    )
}

fn with_neighbours(mut diagnostic: Diagnostic, neighbours: Vec<(Bounds, String)>) -> Diagnostic {
    for (range, name) in neighbours.iter().take(SHOWN) {
        let (count, plural) = (range.length(), if range.length() == 1 { "" } else { "s" });
        diagnostic = diagnostic.note(format!(
            "this exposes {count} byte{plural} of {name}, at {}",
            describe_range(*range)
        ));
    }
    match neighbours.len().saturating_sub(SHOWN) {
        0 => diagnostic,
        more => diagnostic.note(format!("and {more} more")),
    }
}

/// What lies in a range of addresses: objects where there are any, or else sections.
fn neighbours(
    view: View<'_, '_>,
    range: Bounds,
    counts: impl Fn(SectionId) -> bool,
) -> Vec<(Bounds, String)> {
    let mut found = Vec::new();
    for (id, extent) in
        in_memory(view).filter(|(_, extent)| bounds_of(extent).overlap(range).is_some())
    {
        let count = found.len();
        for piece in &extent.pieces {
            let common =
                Bounds::new(extent.address.wrapping_add(piece.offset), piece.size).overlap(range);
            if let (PieceKind::Section(section), Some(common)) = (piece.kind, common)
                && counts(section)
            {
                let objects = objects_in(view, section, common);
                let whole = objects.is_empty().then(|| (common, describe_section(view, section)));
                found.extend(objects.into_iter().chain(whole));
            }
        }
        let common = bounds_of(extent).overlap(range).filter(|_| found.len() == count);
        found.extend(
            common.map(|common| (common, format!("`{}'", BStr::new(view.output_name(id))))),
        );
    }
    found
}

fn objects_in(view: View<'_, '_>, section: SectionId, range: Bounds) -> Vec<(Bounds, String)> {
    let program = view.program;
    let symbols = program.files[program.sections[section].file].symbols.iter();
    let mut objects: Vec<_> = symbols
        .filter(|&&id| program.symbols[id].definition == Definition::Section(section))
        .filter_map(|&id| {
            let common =
                Bounds::new(view.symbol(id).address, program.symbols[id].size).overlap(range)?;
            Some((
                common,
                format!("`{}' in {}", program.describe_symbol(id), program.file_name(section)),
            ))
        })
        .collect();
    objects.sort_by_key(|(common, _)| common.base);
    objects
}
