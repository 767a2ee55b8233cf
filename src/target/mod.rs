//! What is particular to each machine. A target takes part in the link at a few points, which are
//! the methods of [`Target`] in order.

mod aarch64;
mod arm;
mod import_library;
mod islands;
mod properties;
mod reference;
mod tables;

use std::path::PathBuf;

pub use reference::{Form, Reference};

pub use self::aarch64::ListedCapability;
pub use self::arm::stm32l4xx;
use crate::base::diag::{Diagnostics, Result};
use crate::base::format::Machine;
use crate::base::ids::SectionId;
use crate::cli::Config;
use crate::input::{Relocation, Store};
use crate::layout::eh_frame::EhFramePass;
use crate::layout::{Pass, View};
use crate::output::TargetWriter;
use crate::plan::Plan;
use crate::resolve::Program;

/// What a target may use while the program can still change.
#[derive(Clone, Copy)]
pub struct Context<'c, 'a> {
    pub config: &'c Config,
    pub store: &'a Store,
    pub diagnostics: &'c Diagnostics,
}

/// Besides the image: files to write and text to print.
#[derive(Default)]
pub struct SideOutputs {
    pub files: Vec<(PathBuf, Vec<u8>)>,
    pub stdout: Vec<u8>,
}

pub trait Target: Sync {
    /// Runs once all inputs are loaded and common symbols allocated: merges attributes and
    /// properties, checks that inputs agree, and adds sections. Returns the sections that
    /// `--gc-sections` must keep for the target's sake.
    fn prepare<'a>(
        &mut self,
        program: &mut Program<'a>,
        context: Context<'_, 'a>,
    ) -> Result<Vec<SectionId>>;

    /// Runs after garbage collection, and is the last chance to add sections: looks at the live
    /// sections' relocations for what they need, such as GOT slots.
    fn scan<'a>(&mut self, program: &mut Program<'a>, context: Context<'_, 'a>) -> Result<()>;

    /// Runs once sections have their output sections, when `/DISCARD/` has had its say: sizes the
    /// sections that the target added, and marks those that are not needed as dropped.
    fn size<'a>(
        &mut self,
        program: &mut Program<'a>,
        plan: &Plan<'a>,
        context: Context<'_, 'a>,
    ) -> Result<()>;

    /// Runs once sections have their sizes, and may still move them within the plan.
    fn arrange<'a>(&mut self, _: &mut Program<'a>, _: &mut Plan<'a>, _: &Config) {}

    /// The target's passes for one run of the layout loop, in order. A link may be laid out many times.
    fn passes(&self, config: &Config) -> Vec<Box<dyn Pass + '_>>;

    fn writer<'v>(
        &'v self,
        view: View<'v, '_>,
        diagnostics: &Diagnostics,
    ) -> Result<Box<dyn TargetWriter + 'v>>;

    /// What a relocation does with its symbol. `None` if its type is not known, or it lies outside its section.
    fn reference(
        &self,
        program: &Program<'_>,
        section: SectionId,
        relocation: Relocation,
    ) -> Option<Reference>;

    /// Import libraries and listings.
    fn side_outputs(&self, _: View<'_, '_>, _: &Diagnostics) -> Result<SideOutputs> {
        Ok(SideOutputs::default())
    }

    /// The capabilities that start-up code will make.
    fn capabilities(&self, _: View<'_, '_>) -> Vec<ListedCapability> {
        Vec::new()
    }
}

/// All the passes for one run of the layout loop.
pub fn passes<'t>(target: &'t dyn Target, config: &Config) -> Vec<Box<dyn Pass + 't>> {
    let mut passes = target.passes(config);
    passes.push(Box::new(EhFramePass::default()));
    passes
}

pub fn for_machine(machine: Machine) -> Result<Box<dyn Target>> {
    match machine {
        Machine::Arm => arm::target(),
        Machine::Aarch64 => aarch64::target(),
    }
}
