//! The `bounds` check, for Morello images from any linker: every capability in the start-up tables
//! is exact and reaches nothing foreign, and no direct branch crosses between A64 and C64.

use bstr::ByteSlice;
use object::elf;

use super::{Check, Finding, Report, describe};
use crate::analysis::decode::Stream;
use crate::analysis::image::{Image, Section, Symbol, SymbolKind};
use crate::analysis::instruction::{Flow, Isa};
use crate::base::HashSet;
use crate::base::capability::{Bounds, representable_length, required_alignment};

/// `R_MORELLO_RELATIVE`, `R_MORELLO_IRELATIVE` and `R_MORELLO_FUNC_RELATIVE`.
const DESCRIBED: [u32; 3] = [59395, 59396, 59400];
/// `bx #4`, which changes state and has one encoding in both.
const SWITCH: u64 = 0xc2c2_73e0;
const NOP: u64 = 0xd503_201f;
const MOST_NAMES: usize = 4;

#[derive(Clone, Copy)]
struct Capability {
    slot: u64,
    bounds: Bounds,
    offset: u64,
    /// `None` if its permissions are none of the ABI's three.
    is_code: Option<bool>,
}

/// Those of both table formats. One whose description cannot be read has no permissions.
fn capabilities(image: &Image<'_>) -> Vec<Capability> {
    let word = |row: &[u8], index: usize| image.format.order.read_u64(&row[8 * index..]);
    let mut found = Vec::new();
    for table in tables(
        image,
        |section| section.kind == elf::SHT_RELA,
        [b"__rela_dyn_start", b"__rela_dyn_end"],
    ) {
        for row in table.chunks_exact(24).filter(|row| DESCRIBED.contains(&(word(row, 1) as u32))) {
            let slot = word(row, 0);
            let [base, rest] =
                [0, 8].map(|offset| image.read(slot.wrapping_add(offset), 8).unwrap_or(0));
            let is_code = [1, 2, 4].contains(&(rest >> 56)).then_some(rest >> 56 == 4);
            found.push(Capability {
                slot,
                bounds: Bounds::new(base, rest << 8 >> 8),
                offset: word(row, 2),
                is_code,
            });
        }
    }
    let legacy = tables(
        image,
        |section| section.name == b"__cap_relocs",
        [b"__cap_relocs_start", b"__cap_relocs_end"],
    );
    for row in legacy
        .iter()
        .flat_map(|table| table.chunks_exact(40))
        .filter(|row| word(row, 1) | word(row, 4) != 0)
    {
        let is_code = [0x8000_0000_0001_3dbc, 0x8fbe, 0x1_bfbe]
            .contains(&word(row, 4))
            .then_some(word(row, 4) >> 63 != 0);
        found.push(Capability {
            slot: word(row, 0),
            bounds: Bounds::new(word(row, 1), word(row, 3)),
            offset: word(row, 2),
            is_code,
        });
    }
    found
}

/// The sections of one kind of table. Where a script has put it inside another, symbols mark its ends.
fn tables<'a>(
    image: &Image<'a>,
    is_table: fn(&Section<'_>) -> bool,
    ends: [&[u8]; 2],
) -> Vec<&'a [u8]> {
    let enclosed = || {
        let [start, end] = ends.map(|name| image.symbol_named(name).map(|symbol| symbol.address));
        image.section_at(start?).filter(|section| !is_table(section))?;
        image.bytes_from(start?)?.get(..usize::try_from(end?.checked_sub(start?)?).ok()?)
    };
    let sections = image.sections.iter().filter(|section| section.allocated && is_table(section));
    sections.map(|section| section.bytes).chain(enclosed()).collect()
}

fn bounds_of(section: &Section<'_>) -> Bounds {
    Bounds::new(section.address, section.size)
}

fn list(names: impl Iterator<Item = String>) -> Option<String> {
    let mut names: Vec<_> = names.take(MOST_NAMES + 1).collect();
    names.iter_mut().skip(MOST_NAMES).for_each(|name| *name = "more".into());
    (!names.is_empty()).then(|| names.join(", "))
}

struct Checker<'i, 'a> {
    image: &'i Image<'a>,
    /// Those that take memory.
    sections: Vec<&'i Section<'a>>,
    /// Those with a size, in order of address.
    objects: Vec<&'i Symbol<'a>>,
}

type Fault = (String, &'static str);

impl Checker<'_, '_> {
    fn sections_where(&self, holds: impl Fn(&Section<'_>) -> bool) -> Option<String> {
        list(
            self.sections
                .iter()
                .filter(|section| holds(section))
                .map(|section| format!("`{}'", section.name.as_bstr())),
        )
    }

    /// What is wrong with the bounds of a capability to code.
    fn code_faults(&self, bounds: Bounds) -> Vec<Fault> {
        let is_needed = |section: &Section<'_>| {
            section.executable || matches!(section.name, b".got" | b".got.plt" | b".igot.plt")
        };
        let left_out = self.sections_where(|section| {
            is_needed(section) && bounds_of(section).overlap(bounds) != Some(bounds_of(section))
        });
        let exposed = self.sections_where(|section| {
            let is_protected = self.image.relro.contains(&section.address) || is_needed(section);
            section.writable && !is_protected && bounds_of(section).overlap(bounds).is_some()
        });
        let left_out = left_out
            .map(|names| (format!("leaves out {names}"), "the PCC must span all code and the GOT"));
        let exposed = exposed.map(|names| {
            (
                format!("reaches writable {names}"),
                "place writable sections after the GOT and its padding",
            )
        });
        left_out.into_iter().chain(exposed).collect()
    }

    /// Whether a capability to data reaches more than one section or object.
    fn data_fault(&self, capability: &Capability, bounds: Bounds) -> Option<Fault> {
        let is_reached = |section: &Section<'_>| bounds_of(section).overlap(bounds).is_some();
        let mut reached = self.sections.iter().filter(|section| is_reached(section));
        let section = bounds_of(reached.next()?);
        // The members of an overlay share their addresses, and nothing tells which is meant.
        if reached.any(|other| other.address != section.base) {
            return Some((
                format!("spans {}", self.sections_where(is_reached)?),
                "align and pad what it is for",
            ));
        }
        let (asked, address) =
            (capability.bounds, capability.bounds.base.wrapping_add(capability.offset));
        let is_labelled = self.image.symbols_at(asked.base).iter().any(|symbol| symbol.size == 0);
        if asked.top == section.top && is_labelled {
            return None;
        }
        let extent = |object: &Symbol<'_>| Bounds::new(object.address, object.size);
        let at_base = self.objects
            [self.objects.partition_point(|object| object.address < asked.base)..]
            .iter();
        let at_base = at_base
            .take_while(|object| object.address == asked.base)
            .max_by_key(|object| object.size)
            .copied();
        let rounded_to_this =
            self.image.object_at(address).filter(|object| extent(object).rounded() == asked);
        let own = extent(rounded_to_this.or(at_base.filter(|_| asked != section))?);
        let first =
            self.objects.partition_point(|object| object.address <= bounds.base).saturating_sub(1);
        let near = self.objects[first..]
            .iter()
            .take_while(|object| u128::from(object.address) < bounds.top);
        let foreign =
            near.filter(|object| extent(object).overlap(own).is_none()).filter_map(|object| {
                Some(format!(
                    "{} bytes of {}",
                    extent(object).overlap(bounds)?.length(),
                    describe(self.image, object.address)
                ))
            });
        Some((
            format!("reaches {}", list(foreign)?),
            "give its object a section of its own, with -fdata-sections",
        ))
    }

    fn check_capabilities(&self, capabilities: &[Capability], report: &mut Report) {
        // All capabilities to code have the same bounds, and so the same faults.
        let mut seen = HashSet::default();
        for capability in capabilities {
            let (Capability { slot, bounds: asked, is_code, .. }, image) =
                (*capability, self.image);
            let mut find = |problem: &str, remedy: Option<&str>| {
                let target = describe(
                    image,
                    asked.base.wrapping_add(capability.offset) & !u64::from(is_code == Some(true)),
                );
                let message = format!(
                    "the capability at {slot:#x} to {target} ({:#x}..{:#x}) {problem}",
                    asked.base, asked.top
                );
                report.findings.push(Finding {
                    remedy: remedy.map(str::to_owned),
                    ..Finding::new(Check::Bounds, slot, message)
                });
            };
            if slot % 16 != 0 || !image.section_at(slot).is_some_and(|section| section.writable) {
                find("cannot be stored: its slot is not 16 aligned, writable bytes", None);
            }
            if capability.offset > asked.length() {
                find("points outside its bounds", None);
            }
            let Some(is_code) = is_code else {
                find("has permissions that the ABI does not define", None);
                continue;
            };
            if !seen.insert((asked.base, asked.top, is_code)) {
                continue;
            }
            if !asked.is_exact() {
                let (alignment, length) =
                    (required_alignment(asked.length()), representable_length(asked.length()));
                find(
                    "is not representable",
                    Some(&format!("it needs an alignment of {alignment} and a length of {length}")),
                );
            }
            let faults = match is_code {
                true => self.code_faults(asked.rounded()),
                false => self.data_fault(capability, asked.rounded()).into_iter().collect(),
            };
            faults.iter().for_each(|(problem, remedy)| find(problem, Some(remedy)));
        }
    }
}

fn check_branches(image: &Image<'_>, report: &mut Report) {
    for (span, isa) in
        image.spans.iter().filter_map(|span| Some((span, span.isa.filter(|_| span.mapped)?)))
    {
        let bytes = image.bytes_from(span.range.start).unwrap_or_default();
        let bytes = bytes.get(..(span.range.end - span.range.start) as usize).unwrap_or(bytes);
        for instruction in Stream::new(isa, image.code_order, span.range.start, bytes) {
            let (Flow::Jump(target) | Flow::Call(target), here) =
                (instruction.flow, instruction.address)
            else {
                continue;
            };
            let arrival =
                image.span_at(target).filter(|span| span.mapped).and_then(|span| span.isa);
            // The jump over an island of veneers is taken only by code that falls into it.
            let is_island = || {
                image.read(here.wrapping_add(4), 4) == Some(NOP)
                    && image
                        .symbols_at(here.wrapping_add(8))
                        .iter()
                        .any(|symbol| symbol.name.ends_with(b"_veneer"))
            };
            let switches = u64::from(instruction.bits) == SWITCH;
            if arrival.is_some_and(|arrival| arrival != isa)
                && !switches
                && image.read(target, 4) != Some(SWITCH)
                && !is_island()
            {
                let message = format!(
                    "the branch at {} to {} goes between A64 and C64 without a veneer",
                    describe(image, here),
                    describe(image, target)
                );
                report.findings.push(
                    Finding::new(Check::Bounds, here, message)
                        .remedy("declare its target with `.type NAME, %function'"),
                );
            }
        }
    }
}

/// Does nothing unless the image has capabilities or C64 code.
pub fn check(image: &Image<'_>, report: &mut Report) {
    let capabilities = if image.format.is_64() { capabilities(image) } else { Vec::new() };
    let has_c64 = image.spans.iter().any(|span| span.isa == Some(Isa::C64));
    if capabilities.is_empty() && !has_c64 {
        return;
    }
    report.checks.push(Check::Bounds);
    let sections =
        image.sections.iter().filter(|section| section.allocated && section.size != 0).collect();
    let objects = image
        .symbols
        .iter()
        .filter(|symbol| symbol.kind == SymbolKind::Object && symbol.size != 0)
        .collect();
    Checker { image, sections, objects }.check_capabilities(&capabilities, report);
    if has_c64 {
        check_branches(image, report);
    }
    if image.symbols.is_empty() {
        let message = "the image has no symbols, so only whole sections can be told apart";
        report.undecided.push(Finding::general(Check::Bounds, message));
    }
}
