//! A complete layout strategy. Run it with a link's arguments:
//! `cargo run --example strategy -- @testsuite/example/link.args`

use std::cmp::Reverse;

use tenon::{Error, Island, Link, Loop, Problem, Solution, Step, Strategy};

struct MostAlignedFirst;

impl Strategy for MostAlignedFirst {
    fn order(&mut self, problem: &Problem, solution: &mut Solution) {
        for run in &problem.runs {
            let mut blocks: Vec<_> = run.blocks.iter().collect();
            blocks.sort_by_key(|block| Reverse(block.alignment));
            solution.arrange(run, blocks);
        }
    }

    /// One island for each run of code, at its end.
    fn place_veneers(&mut self, problem: &Problem, addresses: &[u64], islands: &mut Vec<Island>) {
        for run in &problem.runs {
            let is_code = |&section: &usize| problem.sections[section].is_code;
            let ends = run.blocks.iter().map(|block| block.sections.end - 1).filter(is_code);
            if let Some(last) = ends.max_by_key(|&section| addresses[section]) {
                islands.push(Island::new(last, run.sections.clone().filter(is_code)));
            }
        }
    }

    /// Veneers before bounds, where GNU ld has it the other way round.
    fn schedule(&mut self, steps: &mut Loop<'_>) -> Result<(), Error> {
        while steps.run(Step::Veneers)? || steps.run(Step::Bounds)? || steps.run(Step::Tail)? {}
        Ok(())
    }
}

/// Links with that strategy, and compares it with the default.
pub fn run(arguments: impl Iterator<Item = String>) -> Result<String, Error> {
    let link = Link::load(arguments)?;
    let gnu = link.lay_out(&mut Solution::new(link.problem()))?;
    let ours = link.lay_out(&mut MostAlignedFirst)?;
    let [before, after] = [&gnu, &ours].map(|layout| layout.measures().flash);
    ours.write()?;
    Ok(format!("GNU ld's order: {before} bytes; most aligned first: {after} bytes"))
}

fn main() -> Result<(), Error> {
    run(std::env::args().skip(1)).map(|summary| println!("{summary}"))
}
