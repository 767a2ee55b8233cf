//! The script that applies when the user gives none.

use crate::cli::{Config, Emulation};

pub fn default_script(_: Emulation, _: &Config) -> String {
    String::new()
}
