//! The phases before layout: all that is done once, however often a link is laid out.

use bstr::BStr;

use super::Stopwatch;
use crate::base::diag::{Diagnostic, Diagnostics, Result, bail};
use crate::base::ids::SectionId;
use crate::base::parallel::Helper;
use crate::cli::{Config, InputItem};
use crate::input::{ReadAhead, Store};
use crate::lab::{Landmarks, Subject, shrink};
use crate::layout::{Layout, View, eh_frame};
use crate::output;
use crate::plan::{self, Numbering, Plan};
use crate::resolve::{self, Program};
use crate::select::{Liveness, Selection, collect_garbage, join_stabs};
use crate::target::{self, Context, Target};

/// Starting a thread costs about what opening twenty files does.
const FILES_FOR_A_THREAD: usize = 48;

pub struct Prepared<'a> {
    pub program: Program<'a>,
    pub liveness: Liveness,
    pub plan: Plan<'a>,
    pub target: Box<dyn Target>,
    pub build_id: Option<SectionId>,
    /// If it is shrunk: those of the link as it would have been.
    pub landmarks: Option<Landmarks>,
}

impl<'a> Prepared<'a> {
    pub fn subject<'s>(&'s self, config: &'s Config) -> Subject<'s> {
        let Self { program, plan, target, landmarks, .. } = self;
        Subject { config, program, plan, target: &**target, landmarks: landmarks.as_ref() }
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
        let helper = Helper::new(scope, settings.threads);
        let (program, numbering) =
            clock.time("load", || load(settings, store, helper, diagnostics))?;
        if shrink::is_wanted(settings) {
            arrange_shrunk(settings, store, program, numbering, clock, diagnostics)
        } else {
            arrange(settings, store, program, numbering, None, clock, diagnostics)
        }
    })
}

/// `-Oz` and `--icf` must keep what the program can rely on without them, so the link is first
/// arranged whole. That one is also the answer if the shrunk one turns out not to work.
fn arrange_shrunk<'a>(
    settings: &mut Config,
    store: &'a Store,
    program: Program<'a>,
    numbering: Numbering<'a>,
    clock: &mut Stopwatch,
    diagnostics: &Diagnostics,
) -> Result<Prepared<'a>> {
    let (said_of_whole, said_of_shrunk) = (Diagnostics::default(), Diagnostics::default());
    let (whole, landmarks) = clock.time("find landmarks", || {
        let (copy, unnumbered, clock) = (program.clone(), <_>::default(), &mut Stopwatch::start());
        let whole = arrange(settings, store, copy, unnumbered, None, clock, &said_of_whole)
            .inspect_err(|_| diagnostics.extend(said_of_whole.take()))?;
        let landmarks = Landmarks::of(whole.subject(settings));
        Result::Ok((whole, landmarks))
    })?;
    let shrunk =
        arrange(settings, store, program, numbering, Some(landmarks), clock, &said_of_shrunk);
    if let Ok(shrunk) = &shrunk
        && let Some(why) = shrink::harm(whole.subject(settings), shrunk.subject(settings))
    {
        diagnostics.extend(said_of_whole.take().into_iter().chain([why]));
        return Ok(whole);
    }
    diagnostics.extend(said_of_shrunk.take());
    shrunk
}

/// Loading is serial, since the order of extraction is the order of layout. The helper takes over
/// what comes before and after it for each file.
fn load<'s, 'a: 's>(
    settings: &mut Config,
    store: &'a Store,
    helper: Helper<'s, '_>,
    diagnostics: &Diagnostics,
) -> Result<(Program<'a>, Numbering<'a>)> {
    let files = store.read_from(named_files(settings));
    if files.count() >= FILES_FOR_A_THREAD {
        helper.send(|| files.read_all());
    }
    let mut numbering = Numbering::default();
    let mut offer = |id, section: &_| numbering.offer(id, section, &helper);
    let program = resolve::load(settings, store, &mut offer, diagnostics)?;
    if helper.has_started() {
        numbering.flush(&helper);
    }
    Ok((program, numbering))
}

fn named_files(config: &Config) -> ReadAhead {
    let mut files = ReadAhead::default();
    for item in config.inputs.iter().filter(|_| config.packed_inputs.is_none()) {
        match item {
            InputItem::File(path, state) if state.whole_archive => {
                files.add_whole_archive(path.clone())
            }
            InputItem::File(path, _) => files.add(path.clone()),
            _ => {}
        }
    }
    files
}

/// It shrinks the link if it is given the landmarks to keep.
fn arrange<'a>(
    settings: &mut Config,
    store: &'a Store,
    mut program: Program<'a>,
    numbering: Numbering<'a>,
    landmarks: Option<Landmarks>,
    clock: &mut Stopwatch,
    diagnostics: &Diagnostics,
) -> Result<Prepared<'a>> {
    let config = &*settings;
    let context = Context { config, store, diagnostics };
    super::machine::check_options(config, program.format.machine, diagnostics);
    require_defined(&program, config, diagnostics);
    require_root(&program, config)?;
    let build_id = output::add_build_id(&mut program, config);
    let mut target = target::for_machine(program.format.machine)?;
    let roots = clock.time("check inputs", || target.prepare(&mut program, context))?;
    eh_frame::add_header(&mut program, config);
    let mut selection = clock.time("match patterns", || Selection::new(&mut program));
    let mut liveness = clock.time("collect garbage", || {
        collect_garbage(&mut program, config, &roots, &[], diagnostics)
    });
    if let Some(landmarks) = &landmarks {
        let pinned: Vec<_> = landmarks.sections().collect();
        let whole = [&roots[..], &pinned].concat();
        while shrink::split_libraries(&mut program, config, store, &*target, &whole) {
            selection.catch_up(&mut program);
            liveness = collect_garbage(&mut program, config, &roots, &pinned, diagnostics);
        }
    }
    join_stabs(&mut program, store);
    clock.time("scan relocations", || target.scan(&mut program, context))?;
    selection.catch_up(&mut program);
    let mut plan =
        clock.time("place", || plan::place(&program, &selection, config, store, diagnostics))?;
    plan::settle_section_symbols(&mut program, &plan, config)?;
    eh_frame::settle_header(&mut program, &plan, config);
    landmarks.iter().for_each(|landmarks| landmarks.keep_alignments(&mut plan));
    let subject = Subject {
        config,
        program: &program,
        plan: &plan,
        target: &*target,
        landmarks: landmarks.as_ref(),
    };
    let (folded, used) = clock.time("shrink", || shrink::find(subject, diagnostics));
    plan.folded.extend(folded);
    target.size(&mut program, &plan, context)?;
    target.arrange(&mut program, &mut plan, config);
    clock.time("merge", || plan.merge(&program, config, numbering, used.as_ref()));
    settings.relro = settings.relro.map(|asked| asked && plan.has_relro_input(&program));
    Ok(Prepared { program, liveness, plan, target, build_id, landmarks })
}

fn require_defined(program: &Program<'_>, config: &Config, diagnostics: &Diagnostics) {
    for name in &config.require_defined {
        if program.symbols.find(name).is_none_or(|id| program.symbols[id].is_undefined()) {
            let name = BStr::new(name);
            diagnostics.push(Diagnostic::error(format!("required symbol `{name}' not defined")));
        }
    }
}

/// A partial link has no entry point of its own, so everything would be collected.
fn require_root(program: &Program<'_>, config: &Config) -> Result<()> {
    let has_root = || program.roots.iter().any(|&id| program.symbols[id].section().is_some());
    if config.is_relocatable() && config.gc_sections && !config.gc_keep_exported && !has_root() {
        bail!("--gc-sections requires a defined symbol root specified by -e or -u");
    }
    Ok(())
}
