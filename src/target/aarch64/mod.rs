//! The AArch64 target. Morello is part of it, since A64 and C64 code meet in one link.

mod field;
mod howto;
mod rows;
mod writer;

use super::{Context, Target};
use crate::base::diag::{Diagnostics, Result};
use crate::base::ids::SectionId;
use crate::cli::Config;
use crate::layout::{Pass, View};
use crate::output::TargetWriter;
use crate::plan::Plan;
use crate::resolve::Program;

#[derive(Default)]
struct Aarch64 {}

pub fn target() -> Result<Box<dyn Target>> {
    Ok(Box::new(Aarch64::default()))
}

impl Target for Aarch64 {
    fn prepare<'a>(&mut self, _: &mut Program<'a>, _: Context<'_, 'a>) -> Result<Vec<SectionId>> {
        Ok(Vec::new())
    }

    fn scan<'a>(&mut self, _: &mut Program<'a>, _: Context<'_, 'a>) -> Result<()> {
        Ok(())
    }

    fn size<'a>(&mut self, _: &mut Program<'a>, _: &Plan<'a>, _: Context<'_, 'a>) -> Result<()> {
        Ok(())
    }

    fn passes(&self, _: &Config) -> Vec<Box<dyn Pass + '_>> {
        Vec::new()
    }

    fn writer<'v>(
        &'v self,
        view: View<'v, '_>,
        _: &Diagnostics,
    ) -> Result<Box<dyn TargetWriter + 'v>> {
        Ok(Box::new(writer::Writer::new(view)))
    }
}
