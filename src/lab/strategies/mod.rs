//! The built-in strategies. Each tries candidates in the lab, and returns the best that passes the checker.

mod call_graph;
mod exact;
mod optimal;
mod ordering_file;
mod pack;
mod packing;
mod stable;

use std::path::Path;

pub use optimal::lower_bound;
pub use ordering_file::put_first;

use super::{Error, Lab, Measures, Solution, Trial};
use crate::base::HashMap;
use crate::base::diag::Diagnostics;
use crate::cli::LayoutStrategy;

pub const ALL: [(&str, LayoutStrategy); 5] = [
    ("gnu", LayoutStrategy::Gnu),
    ("pack", LayoutStrategy::Pack),
    ("call-graph", LayoutStrategy::CallGraph),
    ("stable", LayoutStrategy::Stable),
    ("optimal", LayoutStrategy::Optimal),
];

pub fn name(strategy: LayoutStrategy) -> &'static str {
    ALL.iter().find(|(_, other)| *other == strategy).expect("every strategy has a name").0
}

pub struct Answer {
    pub solution: Solution,
    /// Whether it is proven that no layout has less overhead.
    pub is_optimal: bool,
}

pub fn solve(
    lab: Lab<'_>,
    strategy: LayoutStrategy,
    diagnostics: &Diagnostics,
) -> Result<Answer, Error> {
    let solution = match strategy {
        LayoutStrategy::Gnu => Solution::new(&lab.survey.problem),
        LayoutStrategy::Pack => pack::solve(lab)?,
        LayoutStrategy::CallGraph => call_graph::solve(lab, diagnostics)?,
        LayoutStrategy::Stable => stable::solve(lab, diagnostics)?,
        LayoutStrategy::Optimal => return optimal::solve(lab, diagnostics),
    };
    Ok(Answer { solution, is_optimal: false })
}

pub fn read_text(path: &Path) -> Result<String, Error> {
    let bytes = crate::cli::text::read(path)
        .map_err(|error| Error::message(format!("cannot read {}: {error}", path.display())))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The words of each line that has any before a `#`, with its number.
fn words_of_lines(text: &str) -> impl Iterator<Item = (usize, Vec<&str>)> {
    let lines = text.lines().map(|line| {
        line.split('#').next().unwrap_or_default().split_whitespace().collect::<Vec<_>>()
    });
    (1..).zip(lines).filter(|(_, words)| !words.is_empty())
}

/// The sections that define each name. A static one may be defined often.
fn sections_by_symbol(problem: &super::Problem) -> HashMap<&str, Vec<usize>> {
    let mut sections: HashMap<_, Vec<_>> = HashMap::default();
    for (index, section) in problem.sections.iter().enumerate() {
        section
            .symbols
            .iter()
            .for_each(|name| sections.entry(name.as_str()).or_default().push(index));
    }
    sections
}

/// The best candidate so far. GNU ld's layout is the first, so that none can be worse than that.
struct Contest<'c> {
    lab: Lab<'c>,
    cost: fn(&Measures) -> [u64; 3],
    best: Trial,
    is_sound: bool,
}

impl<'c> Contest<'c> {
    fn new(lab: Lab<'c>, cost: fn(&Measures) -> [u64; 3]) -> Result<Self, Error> {
        let best = lab.settle(&mut Solution::new(&lab.survey.problem))?;
        Ok(Self { lab, cost, is_sound: lab.check(&best).is_ok(), best })
    }

    fn enter(&mut self, trial: Trial) {
        let is_cheaper = (self.cost)(&trial.measures) < (self.cost)(&self.best.measures);
        if is_cheaper || !self.is_sound {
            let is_sound = self.lab.check(&trial).is_ok();
            // While nothing fits, the smallest says best how much is missing.
            if is_sound || is_cheaper && self.best.has_errors() {
                (self.best, self.is_sound) = (trial, is_sound);
            }
        }
    }

    /// A candidate whose loop does not settle just loses.
    fn try_out(&mut self, mut solution: Solution) {
        if let Ok(trial) = self.lab.settle(&mut solution) {
            self.enter(trial);
        }
    }
}
