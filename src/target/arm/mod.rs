//! The 32-bit Arm target: Cortex-M, R and A, and their forerunners back to Armv4.

mod attributes;
mod branch;
mod core;
mod field;
mod glue;
mod relocations;
mod writer;

use self::attributes::Merged;
use self::core::Core;
use self::glue::Glue;
use super::{Context, Target};
use crate::base::diag::{Diagnostics, Result, bail};
use crate::base::format::ByteOrder;
use crate::base::ids::SectionId;
use crate::cli::Config;
use crate::layout::{Pass, View};
use crate::output::TargetWriter;
use crate::plan::Plan;
use crate::resolve::Program;

pub fn target() -> Result<Box<dyn Target>> {
    Ok(Box::new(Arm::default()))
}

#[derive(Default)]
struct Arm {
    merged: Merged,
    core: Core,
    glue: Glue,
}

impl Target for Arm {
    fn prepare<'a>(
        &mut self,
        program: &mut Program<'a>,
        context: Context<'_, 'a>,
    ) -> Result<Vec<SectionId>> {
        let config = context.config;
        self.merged = attributes::merge(program, context);
        self.core = Core::new(&self.merged.attributes, config);
        if config.is_relocatable() {
            return Ok(Vec::new());
        }
        if config.be8 && program.format.order == ByteOrder::Little {
            bail!("BE8 images only valid in big-endian mode");
        }
        self.glue = Glue::new(program);
        Ok(Vec::new())
    }

    fn scan<'a>(&mut self, _: &mut Program<'a>, _: Context<'_, 'a>) -> Result<()> {
        Ok(())
    }

    fn size<'a>(
        &mut self,
        program: &mut Program<'a>,
        plan: &Plan<'a>,
        context: Context<'_, 'a>,
    ) -> Result<()> {
        self.merged.replace_inputs(program, plan, context.store);
        self.glue.size(program, context.config);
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
        Ok(Box::new(writer::Writer::new(self, view)))
    }
}
