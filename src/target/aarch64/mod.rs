//! The AArch64 target.

use super::Target;
use crate::base::diag::{Result, bail};

pub fn target() -> Result<Box<dyn Target>> {
    bail!("AArch64 is not supported")
}
