//! From an image and the names of its roots to the report.

use std::path::Path;

use indicatif::ProgressBar;

use super::frame::Doubt;
use super::graph::CallGraph;
use super::hints::Hints;
use super::names::{Names, name_of};
use super::report::{Callee, Function, PathFrame, Reason, Report, Root, Total};
use super::roots::{self, Vectors};
use super::tool;
use crate::analysis::cfg::Program;
use crate::analysis::image::SourceLines;
use crate::base::IndexSet;
use crate::base::diag::{Result, bail};

const FORMAT_VERSION: u32 = 1;

pub struct Analysis<'a> {
    program: &'a Program<'a>,
    bar: &'a ProgressBar,
    names: Names,
    hints: Hints,
    vectors: Vectors,
    /// The entry point and the reset handler, which are usually one.
    starts: IndexSet<u64>,
    graph: CallGraph,
    lines: std::cell::OnceCell<SourceLines<'a>>,
}

impl<'a> Analysis<'a> {
    pub fn new(
        program: &'a Program<'a>,
        hints: Option<&Path>,
        bar: &'a ProgressBar,
    ) -> Result<Self> {
        let image = program.image;
        let names = Names::new(image);
        let hints = Hints::new(image, &names, hints)?;
        let vectors = Vectors::at_reset(program);
        // Without `ENTRY`, a linker names the start of the code, which may be the vector table.
        let entry = image.entry & !1;
        let is_code = image.span_at(entry).is_some_and(|span| span.isa.is_some());
        let is_stated =
            !image.features.microcontroller || image.entry & 1 != 0 || vectors.reset.is_none();
        let starts =
            (is_code && is_stated).then_some(entry).into_iter().chain(vectors.reset).collect();
        tool::begin(bar, "measuring frames", image.functions.len());
        let (graph, lines) = Default::default();
        Ok(Self { program, bar, names, hints, vectors, starts, graph, lines })
    }

    pub fn measure(&mut self, entries: &[u64]) {
        self.graph.extend(self.program, &self.hints, entries, self.bar);
    }

    /// Adds the vector tables that the program installs once it runs.
    fn find_installed_vectors(&mut self) {
        self.measure(&Vec::from_iter(self.starts.iter().copied()));
        let bases: IndexSet<u64> =
            self.graph.frames.values().flat_map(|it| it.vector_bases.clone()).collect();
        bases.into_iter().for_each(|base| self.vectors.add_table(self.program, base));
    }

    /// The roots that `name` stands for.
    pub fn named_roots(&mut self, name: &str) -> Result<Vec<Root>> {
        let addresses = self.names.find(name)?;
        if self.program.image.features.microcontroller {
            self.find_installed_vectors();
        }
        self.measure(&addresses);
        let root = |&address: &u64| {
            let mut root = self.root(address);
            // Of a function's aliases, the reader expects the one that was asked for.
            let symbols = self.program.image.symbols_at(address);
            if symbols.iter().any(|symbol| symbol.name == name.as_bytes()) {
                let alias = std::mem::replace(&mut root.name, name.to_owned());
                if root.path[0] == alias {
                    (root.path[0], root.frames[0].function) = (name.to_owned(), name.to_owned());
                }
            }
            root
        };
        Ok(addresses.iter().map(root).collect())
    }

    /// The report for the roots called `names`, or for the default ones.
    pub fn report(mut self, names: &[&str]) -> Result<Report> {
        let (mut roots, mut total) = (Vec::new(), None);
        for name in names {
            roots.extend(self.named_roots(name)?);
        }
        if names.is_empty() {
            self.find_installed_vectors();
            let all = self.starts.iter().chain(self.vectors.handlers.keys());
            let all = Vec::from_iter(all.copied().collect::<IndexSet<u64>>());
            if all.is_empty() {
                bail!("the image has no entry point or vector table; name a function with --root");
            }
            self.measure(&all);
            roots = all.into_iter().map(|address| self.root(address)).collect();
            total = self.total(&roots);
        }
        Ok(Report { version: FORMAT_VERSION, roots, total, functions: self.functions() })
    }

    fn root(&self, address: u64) -> Root {
        let image = self.program.image;
        let deepest = self.graph.deepest(address, &self.hints);
        let is_handler =
            self.vectors.handlers.contains_key(&address) && !self.starts.contains(&address);
        let pushed = self.hints.exception_frame.unwrap_or(roots::exception_frame(image));
        let exception_frame = if is_handler { pushed } else { 0 };

        let reason = |kind, entry, address, cycle| Reason {
            kind,
            function: name_of(image, entry),
            address,
            source: self
                .lines
                .get_or_init(|| image.source_lines())
                .at(address)
                .map(|line| line.to_string()),
            cycle,
        };
        let mut unbounded = Vec::new();
        for cycle in &deepest.recursions {
            let names = cycle.iter().map(|&member| name_of(image, member)).collect();
            unbounded.push(reason(Doubt::Recursion, cycle[0], cycle[0], names));
        }
        for &entry in &deepest.reached {
            let doubts = self.graph.frames[&entry].doubts.iter();
            unbounded.extend(doubts.map(|&(kind, at)| reason(kind, entry, at, Vec::new())));
        }
        unbounded.sort_by_key(|reason| (reason.kind, reason.address));
        unbounded.dedup_by_key(|reason| (reason.kind, reason.address));

        let frames = deepest.path.iter().map(|step| PathFrame {
            function: name_of(image, step.address),
            address: step.address,
            bytes: step.bytes,
            times: step.times,
        });
        let frames: Vec<PathFrame> = frames.collect();
        Root {
            name: name_of(image, address),
            address,
            bytes: deepest.bytes.saturating_add(exception_frame),
            bounded: unbounded.is_empty(),
            exception_frame,
            path: frames.iter().map(|frame| frame.function.clone()).collect(),
            frames,
            unbounded,
        }
    }

    fn total(&self, roots: &[Root]) -> Option<Total> {
        let (starts, handlers): (Vec<&Root>, Vec<&Root>) =
            roots.iter().partition(|root| self.starts.contains(&root.address));
        let program = starts.iter().map(|root| root.bytes).max()?;
        let deepest = handlers.iter().map(|root| root.bytes).max()?;
        let nested = handlers
            .iter()
            .map(|root| root.bytes.saturating_mul(self.vectors.handlers[&root.address]));
        self.program.image.features.microcontroller.then(|| Total {
            one_handler: program.saturating_add(deepest),
            all_nested: nested.fold(program, u64::saturating_add),
            bounded: roots.iter().all(|root| root.bounded),
        })
    }

    fn functions(&self) -> Vec<Function> {
        let image = self.program.image;
        let mut functions: Vec<Function> = (self.graph.frames.iter())
            .map(|(&address, frame)| Function {
                name: name_of(image, address),
                address,
                file: (image.function_at(address).and_then(|id| image.function(id).file))
                    .map(|file| String::from_utf8_lossy(file).into_owned()),
                frame: frame.bytes,
                dynamic: frame.doubts.iter().any(|&(doubt, _)| doubt == Doubt::Alloca),
                calls: (frame.calls.iter())
                    .map(|call| Callee { address: call.target, depth: call.depth, kind: call.kind })
                    .collect(),
            })
            .collect();
        functions.sort_by_key(|function| function.address);
        functions
    }
}
