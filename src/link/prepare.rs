//! The phases before layout: all that is done once, however often a link is laid out.

use bstr::BStr;

use super::Stopwatch;
use crate::base::diag::{Diagnostic, Diagnostics, Result};
use crate::base::ids::SectionId;
use crate::cli::Config;
use crate::input::Store;
use crate::lab::{Subject, shrink};
use crate::layout::{Layout, View, eh_frame};
use crate::output;
use crate::plan::{self, Numbering, Plan};
use crate::resolve::{self, Program};
use crate::select::{Liveness, Selection, collect_garbage, join_stabs};
use crate::target::{self, Context, Target};

pub struct Prepared<'a> {
    pub program: Program<'a>,
    pub liveness: Liveness,
    pub plan: Plan<'a>,
    pub target: Box<dyn Target>,
    pub build_id: Option<SectionId>,
}

impl<'a> Prepared<'a> {
    pub fn subject<'s>(&'s self, config: &'s Config) -> Subject<'s> {
        Subject { config, program: &self.program, plan: &self.plan, target: &*self.target }
    }

    pub fn view<'v>(&'v self, config: &'v Config, layout: &'v Layout) -> View<'v, 'a> {
        let Layout { adjustments, addresses, .. } = layout;
        View { config, program: &self.program, plan: &self.plan, adjustments, addresses }
    }
}

pub fn prepare<'a>(
    settings: &mut Config,
    store: &'a Store,
    clock: &mut Stopwatch,
    diagnostics: &Diagnostics,
) -> Result<Prepared<'a>> {
    std::thread::scope(|scope| {
        let numbering = Numbering::new(scope, settings.threads);
        run_phases(settings, store, numbering, clock, diagnostics)
    })
}

fn run_phases<'s, 'a: 's>(
    settings: &mut Config,
    store: &'a Store,
    mut numbering: Numbering<'s, '_, 'a>,
    clock: &mut Stopwatch,
    diagnostics: &Diagnostics,
) -> Result<Prepared<'a>> {
    let mut offer = |id, section: &_| numbering.offer(id, section);
    let mut program =
        clock.time("load", || resolve::load(settings, store, &mut offer, diagnostics))?;
    numbering.flush();
    let config = &*settings;
    let context = Context { config, store, diagnostics };
    super::machine::check_options(config, program.format.machine, diagnostics);
    require_defined(&program, config, diagnostics);
    let build_id = output::add_build_id(&mut program, config);
    let mut target = target::for_machine(program.format.machine)?;
    let roots = clock.time("check inputs", || target.prepare(&mut program, context))?;
    eh_frame::add_header(&mut program, config);
    let mut selection = clock.time("match patterns", || Selection::new(&mut program));
    let mut liveness = clock
        .time("collect garbage", || collect_garbage(&mut program, config, &roots, diagnostics));
    while shrink::split_libraries(&mut program, config, store, &roots) {
        selection.catch_up(&mut program);
        liveness = collect_garbage(&mut program, config, &roots, diagnostics);
    }
    join_stabs(&mut program, store);
    clock.time("scan relocations", || target.scan(&mut program, context))?;
    selection.catch_up(&mut program);
    let mut plan =
        clock.time("place", || plan::place(&program, &selection, config, store, diagnostics))?;
    eh_frame::settle_header(&mut program, &plan, config);
    let subject = Subject { config, program: &program, plan: &plan, target: &*target };
    let (folded, used) = clock.time("shrink", || shrink::find(subject, diagnostics));
    plan.folded.extend(folded);
    target.size(&mut program, &plan, context)?;
    clock.time("merge", || plan.merge(&program, config, &numbering.finish(), used.as_ref()));
    settings.relro = settings.relro.map(|asked| asked && plan.has_relro_input(&program));
    Ok(Prepared { program, liveness, plan, target, build_id })
}

fn require_defined(program: &Program<'_>, config: &Config, diagnostics: &Diagnostics) {
    for name in &config.require_defined {
        if program.symbols.find(name).is_none_or(|id| program.symbols[id].is_undefined()) {
            let name = BStr::new(name);
            diagnostics.push(Diagnostic::error(format!("required symbol `{name}' not defined")));
        }
    }
}
