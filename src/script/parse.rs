//! Turns the text of a script into its syntax tree.

use std::path::PathBuf;

use super::ast::{Assignment, Name, Script, VersionNode};
use super::{Origin, Sources};
use crate::base::diag::{Result, bail};

/// Finds and reads the file that an `INCLUDE` names, given the `SEARCH_DIR`s of this script so far.
pub type Include<'a> = dyn FnMut(&[u8], &[Name]) -> std::io::Result<(PathBuf, Vec<u8>)> + 'a;

pub fn parse_script(
    _: &mut Sources,
    _: Origin,
    _text: Vec<u8>,
    _: &mut Include<'_>,
) -> Result<Script> {
    bail!("scripts cannot be read yet")
}

/// Parses the `NAME=EXPRESSION` of `--defsym`.
pub fn parse_defsym(_: &mut Sources, _text: &[u8]) -> Result<Assignment> {
    bail!("scripts cannot be read yet")
}

pub fn parse_version_script(
    _: &mut Sources,
    _: Origin,
    _text: Vec<u8>,
) -> Result<Vec<VersionNode>> {
    bail!("scripts cannot be read yet")
}
