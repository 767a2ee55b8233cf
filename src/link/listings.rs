//! What a link writes about itself: maps, reports and answers. They are made as soon as there is a
//! layout, even one that has failed its checks, since a full region is when they help most.

use bstr::BStr;

use super::{Delivery, Prepared, inspect};
use crate::base::diag::{Diagnostic, Diagnostics, Result};
use crate::cli::Destination;
use crate::layout::{Event, Layout, View};
use crate::output::map;
use crate::{lab, report};

/// Whether they take longer than starting a thread for them does.
pub fn are_long(view: View<'_, '_>) -> bool {
    const LINES_FOR_A_THREAD: usize = 10_000;
    view.config.map.is_some()
        && view.program.sections.len() + view.program.symbols.len() >= LINES_FOR_A_THREAD
}

pub fn write(
    prepared: &Prepared<'_>,
    view: View<'_, '_>,
    trace: &[Event],
    delivery: &mut Delivery,
    diagnostics: &Diagnostics,
) -> Result<()> {
    let config = view.config;
    delivery.print(&map::opened_files(view));
    let place = config.map.as_ref().unwrap_or(&Destination::Stdout);
    delivery.describe(place, &map::map_and_cross_references(view))?;
    if config.print_memory_usage {
        delivery.print(&map::memory_usage(view));
    }
    if config.reports.is_empty() && config.why_live.is_empty() && config.why_extract.is_none() {
        return Ok(());
    }
    let capabilities = prepared.target.capabilities(view);
    let is_audited = !config.reports.is_empty() && !capabilities.is_empty();
    let mut report = report::describe(view, &prepared.liveness, trace, capabilities);
    if is_audited {
        report.audit = inspect::audit(prepared, view);
    }
    for path in &config.reports {
        let is_page = path.as_os_str().as_encoded_bytes().ends_with(b".html");
        let bytes = if is_page { report.to_html() } else { report.to_json() };
        let place = Destination::File(path.clone());
        if report.audit.as_ref().is_some_and(|it| !it.proves_all_rules()) {
            delivery.explain(&place, &bytes)?;
        } else {
            delivery.describe(&place, &bytes)?;
        }
    }
    for (pattern, answer) in config.why_live.iter().zip(report.why_live(&config.why_live)) {
        match answer {
            Some(answer) => delivery.print(answer.as_bytes()),
            None => diagnostics.push(Diagnostic::info(format!(
                "--why-live: no symbol in the link matches `{}'",
                BStr::new(pattern)
            ))),
        }
    }
    let mut place = config.why_extract.iter();
    place.try_for_each(|place| delivery.describe(place, report.why_extract().as_bytes()))
}

/// `--layout-problem` and `--layout-trace`.
pub fn write_for_lab(
    view: View<'_, '_>,
    layout: &Layout,
    problem: Option<String>,
    delivery: &mut Delivery,
) -> Result<()> {
    let trace =
        view.config.layout_trace.as_ref().map(|path| (path, lab::trace_lines(view, layout)));
    let mut files = view.config.layout_problem.as_ref().zip(problem).into_iter().chain(trace);
    files.try_for_each(|(path, text)| {
        delivery.describe(&Destination::File(path.clone()), text.as_bytes())
    })
}
