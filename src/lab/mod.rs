//! Layout as a laboratory, and as a way to save flash. Nothing here runs unless it is asked for.
//!
//! `freedom` finds what a program may depend on, and `survey` states the rest as a [`Problem`]. A
//! [`Strategy`] answers it; `trial` lays the answer out, `measure` sizes it and `check` judges it.
//! `shrink` runs earlier, and takes out what is there twice or not used at all. Through both,
//! `landmarks` keeps what the default layout has aligned or side by side.

mod addresses;
mod check;
mod code;
mod compare;
mod error;
mod exchange;
mod falling;
mod freedom;
mod graph;
mod landmarks;
mod measure;
mod options;
mod problem;
mod returning;
pub mod shrink;
mod solution;
pub mod strategies;
mod survey;
mod trace;
mod trial;

pub use compare::Comparison;
pub use error::{Error, Rule};
pub use landmarks::Landmarks;
pub use measure::Measures;
pub use options::{check_options, is_wanted, lay_out};
pub use problem::{Block, Call, Problem, Run, Section};
pub use solution::{Gap, Island, Solution, Strategy};
pub use survey::Survey;
pub use trace::trace_lines;
pub use trial::{Lab, Loop, Step, Trial};

use crate::cli::Config;
use crate::layout::{Layout, View};
use crate::plan::Plan;
use crate::resolve::Program;
use crate::target::Target;

/// A link whose sections have their output sections, but no addresses.
#[derive(Clone, Copy)]
pub struct Subject<'s> {
    pub config: &'s Config,
    pub program: &'s Program<'s>,
    pub plan: &'s Plan<'s>,
    pub target: &'s dyn Target,
    /// If it is shrunk: those of the link as it would have been.
    pub landmarks: Option<&'s Landmarks>,
}

impl<'s> Subject<'s> {
    fn view(self, layout: &'s Layout) -> View<'s, 's> {
        let (Self { config, program, plan, .. }, Layout { adjustments, addresses, .. }) =
            (self, layout);
        View { config, program, plan, adjustments, addresses }
    }
}
