//! A whole link, as a list of phases.

mod deliver;
mod dependencies;
mod failures;
mod hints;
mod inspect;
mod judge;
pub mod library;
mod listings;
mod machine;
mod prepare;
mod products;
mod reproduce;
mod stopwatch;
mod write;

use std::panic::{self, AssertUnwindSafe};

use deliver::Delivery;
pub use deliver::withdraw;
pub use prepare::{Prepared, prepare};
use stopwatch::Stopwatch;

use crate::base::diag::{Diagnostic, Diagnostics, Result};
use crate::base::parallel;
use crate::cli::Config;
use crate::input::Store;
use crate::layout::{Adjustments, Driver, Engine, Layout};
use crate::{lab, target};

/// What a link has to say.
pub struct Outcome {
    pub diagnostics: Vec<Diagnostic>,
    pub stdout: Vec<u8>,
    pub succeeded: bool,
}

/// What scripts and inputs decide, such as the output's name, is filled into `config`.
pub fn run(config: &mut Config) -> Outcome {
    let (store, diagnostics) = (Store::new(config.packed_inputs.clone()), Diagnostics::default());
    diagnostics.extend(std::mem::take(&mut config.warnings));
    let mut delivery = Delivery::default();
    // A bug in tenon is a failure like any other, and the one that most needs `--reproduce`.
    let result =
        panic::catch_unwind(AssertUnwindSafe(|| link(config, &store, &mut delivery, &diagnostics)));
    if !matches!(result, Ok(Ok(()))) {
        delivery.abandon(config, &store);
    }
    let result = result.unwrap_or_else(|payload| panic::resume_unwind(payload));
    let succeeded = result.map_err(|error| diagnostics.absorb(error)).is_ok();
    release(config, store);
    let diagnostics = judge::finish(config, diagnostics.take());
    Outcome { diagnostics, stdout: delivery.into_stdout(), succeeded }
}

fn link(
    config: &mut Config,
    store: &Store,
    delivery: &mut Delivery,
    diagnostics: &Diagnostics,
) -> Result<()> {
    let mut clock = Stopwatch::start();
    inspect::check_options(config)?;
    lab::check_options(config)?;
    let prepared = prepare(config, store, &mut clock, diagnostics)?;
    let config = &*config;
    delivery.clear_the_way(config, store)?;
    let (layout, problem) = clock.time("lay out", || lay_out(&prepared, config, diagnostics))?;
    Settled { prepared: &prepared, config, store, layout: &layout, problem }.finish(
        &mut clock,
        delivery,
        diagnostics,
    )?;
    release(config, (prepared, layout));
    Ok(())
}

/// The system takes back all of a process's memory faster than it can be freed piece by piece.
fn release<T>(config: &Config, memory: T) {
    if config.ends_process {
        std::mem::forget(memory);
    }
}

/// Also returns the layout problem as JSON, if that is asked for.
fn lay_out(
    prepared: &Prepared<'_>,
    config: &Config,
    diagnostics: &Diagnostics,
) -> Result<(Layout, Option<String>)> {
    if lab::is_wanted(config) {
        return lab::lay_out(prepared.subject(config), diagnostics);
    }
    let Prepared { program, plan, target, .. } = prepared;
    let engine = Engine::new(config, program, plan, Adjustments::new(program, plan))?;
    let mut driver = Driver::new(engine, target::passes(&**target, config), config.traces_layout());
    driver.settle()?;
    Ok((driver.finish(diagnostics)?, None))
}

/// A link that has its layout.
struct Settled<'s, 'a> {
    prepared: &'s Prepared<'a>,
    config: &'s Config,
    store: &'a Store,
    layout: &'s Layout,
    problem: Option<String>,
}

impl Settled<'_, '_> {
    fn finish(
        self,
        clock: &mut Stopwatch,
        delivery: &mut Delivery,
        diagnostics: &Diagnostics,
    ) -> Result<()> {
        let Self { prepared, config, store, layout, problem } = self;
        let view = prepared.view(config, layout);
        delivery.note_layout(diagnostics);
        let file = if write::may_spill(view) { delivery.open_image(config)? } else { None };
        let said_by_writer = Diagnostics::default();
        let (listed, image) = clock.time("list and write", || {
            parallel::join(
                config.threads,
                listings::are_long(view),
                || listings::write(prepared, view, &layout.trace, delivery, diagnostics),
                || write::write(prepared, view, file.as_ref(), &said_by_writer),
            )
        });
        listed?;
        listings::write_for_lab(view, layout, problem, delivery)?;
        diagnostics.extend(said_by_writer.take());
        let mut image = image?;
        clock
            .time("inspect", || inspect::inspect(prepared, view, store, &mut image, diagnostics))?;
        let side = prepared.target.side_outputs(view, diagnostics)?;
        judge::check(config, diagnostics)?;
        clock.time("write the rest", || delivery.add_image(view, &image, file))?;
        delivery.add_side_outputs(side)?;
        clock.time("save", || delivery.commit(config, store))?;
        if config.time {
            delivery.print(clock.table().as_bytes());
        }
        Ok(())
    }
}
