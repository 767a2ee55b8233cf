//! The Arm target.

use super::Target;
use crate::base::diag::{Result, bail};

pub fn target() -> Result<Box<dyn Target>> {
    bail!("Arm is not supported")
}
