//! `--forbid-calls FROM=TO`: nothing in some sections may reach others by any path, as when code
//! runs from RAM while flash is erased.

use std::collections::VecDeque;
use std::ops::Range;

use bstr::ByteSlice;

use super::{Check, Finding, Input, Report, describe};
use crate::analysis::cfg::{Exit, Program, Target};
use crate::analysis::image::{FunctionId, Image};
use crate::base::glob;

/// A way from one function into other code.
#[derive(Clone, Copy)]
struct Edge {
    from: FunctionId,
    at: u64,
    to: Target,
}

pub fn check(
    program: &Program<'_>,
    rules: &[(Vec<u8>, Vec<u8>)],
    inputs: &[Input<'_>],
    report: &mut Report,
) {
    report.checks.push(Check::ForbidCalls);
    let image = program.image;
    let (edges, unknown) = call_graph(program);
    let mut callers = edges.clone();
    callers.sort_by_key(|edge| edge.to.function);

    for (from, to) in rules {
        let rule = format!("--forbid-calls {}={}", from.as_bstr(), to.as_bstr());
        let [sources, forbidden] = [from, to].map(|pattern| {
            let ranges = matching(image, inputs, pattern);
            if ranges.is_empty() {
                let message = format!("{rule}: no section matches `{}'", pattern.as_bstr());
                report.undecided.push(Finding::general(Check::ForbidCalls, message));
            }
            ranges
        });
        // A section that both patterns match may call itself.
        let is_forbidden = |address| holds(&forbidden, address) && !holds(&sources, address);
        let is_source = |&id: &FunctionId| {
            holds(&sources, image.function(id).range.start) && !is_veneer(image, id)
        };

        // Breadth first from the forbidden code, so that each function gets its shortest path.
        let mut onward: Vec<Option<Edge>> = vec![None; image.functions.len()];
        let mut queue: VecDeque<Edge> =
            edges.iter().copied().filter(|it| is_forbidden(it.to.address)).collect();
        while let Some(edge) = queue.pop_front() {
            if onward[edge.from.index()].is_none() {
                onward[edge.from.index()] = Some(edge);
                let rest =
                    &callers[callers.partition_point(|it| it.to.function < Some(edge.from))..];
                queue.extend(rest.iter().take_while(|it| it.to.function == Some(edge.from)));
            }
        }
        for first in image.function_ids().filter(is_source).filter_map(|it| onward[it.index()]) {
            let next = |edge: &Edge| {
                onward[edge.to.function.filter(|_| !is_forbidden(edge.to.address))?.index()]
            };
            let path = std::iter::successors(Some(first), next)
                .map(|edge| describe(image, edge.to.address));
            let path: Vec<String> = path.collect();
            let name = image.function_name(first.from);
            let message = format!("`{name}' breaks {rule}: `{name}' -> {}", path.join(" -> "));
            report.findings.push(Finding::new(Check::ForbidCalls, first.at, message));
        }

        let reached =
            reached_from(image.function_ids().filter(is_source), &edges, image, is_forbidden);
        for &(_, at) in unknown.iter().filter(|(function, _)| reached[function.index()]) {
            let message =
                format!("{rule} cannot follow the indirect branch at {}", describe(image, at));
            report.undecided.push(
                Finding::new(Check::ForbidCalls, at, message).remedy(super::flow::ANNOTATE_JUMP),
            );
        }
    }
}

/// Every edge in order of its source, and the branches whose targets are not known.
fn call_graph(program: &Program<'_>) -> (Vec<Edge>, Vec<(FunctionId, u64)>) {
    let (mut edges, mut unknown) = (Vec::new(), Vec::new());
    for from in program.image.function_ids() {
        let (function, cfg) = (program.image.function(from), program.cfg(from));
        for (index, block) in
            cfg.blocks.iter().enumerate().filter(|it| it.1.reachable || function.sized)
        {
            let (at, known) = (block.last_address(), edges.len());
            edges.extend(cfg.further_targets(index).map(|to| Edge { from, at, to }));
            match block.exit {
                Exit::Call(to) | Exit::TailCall(to) if to.address != 0 || to.function.is_some() => {
                    edges.push(Edge { from, at, to });
                }
                Exit::IndirectCall | Exit::IndirectTailCall | Exit::Unresolved
                    if edges.len() == known =>
                {
                    unknown.push((from, at));
                }
                _ => {}
            }
            let runs_on = block.falls_into.filter(|_| block.reachable && function.continues);
            edges.extend(runs_on.map(|to| Edge { from, at, to }));
        }
    }
    (edges, unknown)
}

fn reached_from(
    roots: impl Iterator<Item = FunctionId>,
    edges: &[Edge],
    image: &Image<'_>,
    stops: impl Fn(u64) -> bool,
) -> Vec<bool> {
    let mut reached = vec![false; image.functions.len()];
    let mut pending: Vec<FunctionId> = roots.collect();
    while let Some(function) = pending.pop() {
        if !std::mem::replace(&mut reached[function.index()], true) {
            let rest = &edges[edges.partition_point(|edge| edge.from < function)..];
            let own = rest.iter().take_while(|edge| edge.from == function);
            pending
                .extend(own.filter(|it| !stops(it.to.address)).filter_map(|edge| edge.to.function));
        }
    }
    reached
}

/// The output sections that match, and the input sections that match outside those, in order.
fn matching(image: &Image<'_>, inputs: &[Input<'_>], pattern: &[u8]) -> Vec<Range<u64>> {
    let outputs =
        image.sections.iter().filter(|it| it.allocated && glob::matches(pattern, it.name));
    let inputs = inputs.iter().filter(|input| glob::matches(pattern, input.section));
    super::merged(outputs.map(|section| section.range()).chain(inputs.map(|it| it.range.clone())))
}

fn holds(ranges: &[Range<u64>], address: u64) -> bool {
    ranges
        .get(ranges.partition_point(|range| range.end <= address))
        .is_some_and(|it| it.start <= address)
}

/// A veneer is a step on its caller's path, not a place to start from.
fn is_veneer(image: &Image<'_>, function: FunctionId) -> bool {
    image.function(function).name.is_none_or(|name| {
        let suffixes = [&b"_veneer"[..], b"_from_arm", b"_from_thumb"];
        name.starts_with(b"__")
            && (suffixes.iter().any(|it| name.ends_with(it)) || name.contains_str("Thunk_"))
    })
}
