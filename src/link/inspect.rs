//! The last steps on the finished bytes: checksums, warnings, `--verify`, `--forbid-reach` and
//! `--stack-limit`.

use super::Prepared;
use crate::analysis::verify::{self, Input};
use crate::analysis::{self, cfg};
use crate::base::diag::{Diagnostics, Result, bail};
use crate::base::ids::OutputId;
use crate::base::parallel;
use crate::cli::{Checks, Config, Discard, Strip};
use crate::input::{SHF_PURECODE, Store, Traits};
use crate::layout::View;
use crate::output::{self, Image};
use crate::{audit, flash, lint, stack};

/// Refuses, before any work is done, what could not be honoured.
pub fn check_options(config: &Config) -> Result<()> {
    let needs_addresses = [
        (config.verify != Checks::default(), "--verify"),
        (!config.forbid_calls.is_empty(), "--forbid-calls"),
        (!config.forbid_reach.is_empty(), "--forbid-reach"),
        (!config.stack_limits.is_empty(), "--stack-limit"),
    ];
    if let Some((_, option)) =
        needs_addresses.iter().find(|(given, _)| *given && config.is_relocatable())
    {
        bail!("{option} needs final addresses, so it cannot be used with -r");
    }
    lint::catalogue::check_names(config)
}

pub fn inspect<'a>(
    prepared: &Prepared<'a>,
    view: View<'_, 'a>,
    store: &'a Store,
    image: &mut Image,
    diagnostics: &Diagnostics,
) -> Result<()> {
    // The bytes of a link that has failed would only mislead.
    if view.config.is_relocatable() || diagnostics.check().is_err() {
        return Ok(());
    }
    flash::store_checksums(image, view)?;
    let image = &*image;
    let contents = |output: OutputId| {
        let extent = view.extent(output);
        let size = if extent.traits.contains(Traits::LOAD) { extent.size } else { 0 };
        image
            .get(image.offsets[output] as usize..)
            .and_then(|rest| rest.get(..size as usize))
            .unwrap_or_default()
    };
    lint::check(lint::Subject { view, store, contents: &contents }, diagnostics);
    analyse(prepared, view, image, diagnostics)
}

/// What needs the control-flow graph.
fn analyse(
    prepared: &Prepared<'_>,
    view: View<'_, '_>,
    image: &Image,
    diagnostics: &Diagnostics,
) -> Result<()> {
    let config = view.config;
    let verifies = verify::link::is_wanted(config, has_execute_only_code(view));
    if !analyses_image(view) {
        return Ok(());
    }
    let has_all_symbols = config.strip != Strip::All
        && config.discard != Discard::All
        && config.retain_symbols_file.is_none();
    let twin = if has_all_symbols { None } else { Some(twin(prepared, view)?.0) };
    let mut parsed = match analysis::image::Image::parse(twin.as_ref().unwrap_or(image)) {
        Ok(parsed) => parsed,
        Err(reason) => bail!("cannot analyse the output: {reason}"),
    };
    // A script may discard what these are read from.
    parsed.features.microcontroller |= lint::is_for_cortex_m(view.program);
    let checks = || {
        if verifies {
            verify::link::check(&parsed, config, &inputs(view), diagnostics);
        }
        if !config.forbid_reach.is_empty() {
            audit::check_rules(&parsed, &config.forbid_reach, &inputs(view), diagnostics)?;
        }
        if config.stack_limits.is_empty() {
            return Ok(());
        }
        let (program, hints) = (cfg::Program::new(&parsed), config.stack_hints.as_deref());
        stack::check_limits(&program, &config.stack_limits, hints, diagnostics)
    };
    parallel::limited(config.threads, checks)
}

/// Stripping moves nothing in memory, so a twin with all its symbols can stand for the output.
/// Also returns whether every relocation could be applied.
fn twin(prepared: &Prepared<'_>, view: View<'_, '_>) -> Result<(Image, bool)> {
    let config = Config {
        strip: Strip::Debug,
        discard: Discard::default(),
        retain_symbols_file: None,
        ..view.config.clone()
    };
    let (view, said_elsewhere) = (View { config: &config, ..view }, Diagnostics::default());
    let writer = prepared.target.writer(view, &said_elsewhere)?;
    let (image, failures) = output::write(view, &*writer, true, None, &said_elsewhere)?;
    Ok((image, failures.is_empty()))
}

/// The audit of a Morello image for the reports, which are written before the image is. There is
/// none of bytes that a failed link has left wrong.
pub fn audit(prepared: &Prepared<'_>, view: View<'_, '_>) -> Option<audit::Audit> {
    let (image, true) = twin(prepared, view).ok()? else { return None };
    let parsed = analysis::image::Image::parse(&image).ok()?;
    let describe = || audit::describe(&parsed, &view.config.forbid_reach, &inputs(view));
    parallel::limited(view.config.threads, describe)
}

pub fn analyses_image(view: View<'_, '_>) -> bool {
    verify::link::is_wanted(view.config, has_execute_only_code(view))
        || !view.config.forbid_reach.is_empty()
        || !view.config.stack_limits.is_empty()
}

fn has_execute_only_code(view: View<'_, '_>) -> bool {
    let code =
        view.outputs().filter(|(_, extent)| extent.traits.contains(Traits::CODE | Traits::ALLOC));
    code.flat_map(|(output, _)| view.sections_of(output))
        .any(|id| view.section_size(id) != 0 && view.is_execute_only(id))
}

/// The input sections that take memory, in order of address.
fn inputs<'a>(view: View<'_, 'a>) -> Vec<Input<'a>> {
    let outputs = view.outputs().filter(|(_, extent)| extent.traits.occupies_memory());
    let sections = outputs.flat_map(|(output, _)| view.sections_of(output));
    let input = |id| {
        let (start, section) = (view.section_address(id)?, &view.program.sections[id]);
        Some(Input {
            range: start..start.saturating_add(view.section_size(id)),
            file: view.program.file_name(id),
            section: section.name,
            executable: section.traits.contains(Traits::CODE),
            pure_code: section.flags.contains(SHF_PURECODE),
            synthetic: section.is_synthetic(),
        })
    };
    let mut inputs: Vec<Input<'a>> =
        sections.filter_map(input).filter(|it| !it.range.is_empty()).collect();
    inputs.sort_by_key(|input| input.range.start);
    inputs
}
