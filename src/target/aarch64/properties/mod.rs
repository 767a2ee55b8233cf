//! An image may claim BTI, PAC or GCS only if every input does. That is worked out before layout,
//! since veneers and PLT entries depend on it and the note takes room.

mod read;

use object::elf;

use self::read::{
    FEATURES, Properties, STACK_SIZE, combination, read_attributes, read_notes, value_size,
};
use crate::base::diag::{Diagnostic, Result, bail};
use crate::base::format::ByteOrder;
use crate::base::ids::{FileId, SectionId};
use crate::cli::{Config, Gcs, ReportLevel};
use crate::input::{Fate, FileKind, Origin, Synthetic};
use crate::resolve::Program;
use crate::target::Context;

const NOTE: &[u8] = b".note.gnu.property";
const SHT_AARCH64_ATTRIBUTES: elf::SectionType = elf::SectionType(0x7000_0003);

bitflags::bitflags! {
    /// The bits of `GNU_PROPERTY_AARCH64_FEATURE_1_AND`.
    #[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
    pub struct Features: u64 {
        const BTI = 1;
        const PAC = 2;
        const GCS = 4;
    }
}

fn features_of(properties: &Properties) -> Features {
    Features::from_bits_retain(properties.get(&FEATURES).copied().unwrap_or(0))
}

/// Replaces the inputs' notes and attributes by one note. Returns the image's features, and the note.
pub fn merge<'a>(
    program: &mut Program<'a>,
    context: Context<'_, 'a>,
) -> Result<(Features, Option<SectionId>)> {
    let config = context.config;
    let is_input =
        |&id: &FileId| matches!(program.files[id].kind, FileKind::Object | FileKind::Binary);
    let files: Vec<FileId> = program.link_order.iter().copied().filter(is_input).collect();
    let (mut merged, mut first_note) = (None::<Properties>, None);
    let mut demands = demands(config);
    for &file in &files {
        let (own, note) = take_properties(program, file)?;
        first_note = first_note.or(note);
        program.feature_claims.push((file, own.get(&FEATURES).copied()));
        let lacking =
            demands.iter_mut().filter(|demand| !features_of(&own).contains(demand.feature));
        lacking.for_each(|demand| context.diagnostics.push(demand.report(program, file)));
        let merged = merged.get_or_insert_with(|| own.clone());
        own.keys().for_each(|&kind| _ = merged.entry(kind).or_default());
        for (kind, value) in merged.iter_mut() {
            let theirs = own.get(kind).copied().unwrap_or(0);
            *value = combination(*kind).map_or(0, |combine| combine(*value, theirs));
        }
    }
    let mut merged = merged.unwrap_or_default();
    let mut features = features_of(&merged);
    features.set(Features::BTI, features.contains(Features::BTI) || config.force_bti);
    if config.gcs != Gcs::Implicit {
        features.set(Features::GCS, config.gcs == Gcs::Always);
    }
    merged.insert(FEATURES, features.bits());
    if let Some(size) = config.stack_size.filter(|_| first_note.is_some() || !features.is_empty()) {
        merged.insert(STACK_SIZE, size.max(merged.get(&STACK_SIZE).copied().unwrap_or(0)));
    }
    merged.retain(|_, value| *value != 0);
    let Some(&last) = files.last().filter(|_| !merged.is_empty()) else {
        return Ok((features, None));
    };
    // Patterns find it where GNU ld has it: in the first file with a note, or else in the last.
    let note = first_note.unwrap_or_else(|| {
        let note =
            program.add_section(last, NOTE, elf::SHT_NOTE, elf::SHF_ALLOC, Synthetic::Target);
        (program.sections[note].origin, program.sections[note].alignment) = (Origin::Input, 8);
        note
    });
    let bytes = context.store.copy(&encode(&merged, program.format.order));
    let section = &mut program.sections[note];
    (section.data, section.size, section.fate) = (bytes, bytes.len() as u64, Fate::Live);
    section.relocations = <_>::default();
    Ok((features, Some(note)))
}

/// Reads and drops a file's note and attributes. Returns what they say, and the note.
fn take_properties(
    program: &mut Program<'_>,
    file: FileId,
) -> Result<(Properties, Option<SectionId>)> {
    let (mut properties, mut attributes, mut note) = (Properties::new(), None, None);
    let (file, order) = (&program.files[file], program.format.order);
    for &id in &file.sections {
        let section = &mut program.sections[id];
        let outcome = match section.kind {
            elf::SHT_NOTE if section.name == NOTE => {
                note = note.or(Some(id));
                read_notes(section.data, order, &mut properties)
            }
            SHT_AARCH64_ATTRIBUTES => {
                read_attributes(section.data, order).map(|bits| attributes = bits)
            }
            _ => continue,
        };
        if outcome.is_none() {
            bail!("{}: corrupt section `{}'", file.name, bstr::BStr::new(section.name));
        }
        section.fate = Fate::Dropped;
    }
    // Should the two disagree, the file has only what both claim.
    if let Some(bits) = attributes {
        *properties.entry(FEATURES).or_insert(bits) &= bits;
    }
    Ok((properties, note))
}

fn encode(properties: &Properties, order: ByteOrder) -> Vec<u8> {
    let mut bytes = vec![0; 16 + 16 * properties.len()];
    let (header, list) = bytes.split_at_mut(16);
    for (field, word) in header.chunks_mut(4).zip([4, list.len() as u32, 5]) {
        order.write_u32(field, word);
    }
    header[12..].copy_from_slice(b"GNU\0");
    for (entry, (&kind, &value)) in list.chunks_mut(16).zip(properties) {
        order.write_u32(entry, kind);
        order.write_u32(&mut entry[4..], value_size(kind));
        match value_size(kind) {
            4 => order.write_u32(&mut entry[8..], value as u32),
            _ => order.write_u64(&mut entry[8..], value),
        }
    }
    bytes
}

/// A feature whose absence from an input is to be reported.
struct Demand {
    feature: Features,
    name: &'static str,
    option: &'static str,
    level: ReportLevel,
    /// What an assembly file must do before it may claim the feature.
    duty: &'static str,
    /// The remedy is long, so only the first offender gets it.
    is_explained: bool,
}

fn demands(config: &Config) -> Vec<Demand> {
    let demand = |feature,
                  name,
                  forced_by: Option<&'static str>,
                  asked: Option<ReportLevel>,
                  option,
                  duty| {
        let level = asked
            .or(forced_by.map(|_| ReportLevel::Warning))
            .filter(|&level| level != ReportLevel::None)?;
        Some(Demand {
            feature,
            name,
            option: forced_by.unwrap_or(option),
            level,
            duty,
            is_explained: false,
        })
    };
    let bti = demand(
        Features::BTI,
        "BTI",
        config.force_bti.then_some("-z force-bti"),
        config.bti_report,
        "-z bti-report",
        "begin each function that is called indirectly with `bti c`",
    );
    let gcs = demand(
        Features::GCS,
        "GCS",
        (config.gcs == Gcs::Always).then_some("-z gcs=always"),
        config.gcs_report,
        "-z gcs-report",
        "make sure that each `ret` goes back to the last `bl`",
    );
    bti.into_iter().chain(gcs).collect()
}

impl Demand {
    fn report(&mut self, program: &Program<'_>, file: FileId) -> Diagnostic {
        let Self { name, option, duty, .. } = *self;
        let message =
            format!("{}: not marked for {name}, which {option} asks for", program.files[file].name);
        let diagnostic = match self.level {
            ReportLevel::Error => Diagnostic::error(message),
            _ => Diagnostic::warning(message),
        };
        if std::mem::replace(&mut self.is_explained, true) {
            return diagnostic;
        }
        diagnostic
            .note(format!(
                "compile C with -mbranch-protection=standard; in assembly, {duty} and add:"
            ))
            .note("    .pushsection .note.gnu.property, \"a\", %note")
            .note("    .balign 8")
            .note("    .word 4, 16, 5")
            .note("    .asciz \"GNU\"")
            .note(format!(
                "    .word 0xc0000000, 4, {}, 0  // add up BTI 1, PAC 2, GCS 4",
                self.feature.bits()
            ))
            .note("    .popsection")
    }
}
