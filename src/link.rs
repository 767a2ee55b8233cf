//! A whole link, as a list of phases.

use crate::base::diag::Diagnostic;
use crate::cli::Config;

/// What a link has to say.
pub struct Outcome {
    pub diagnostics: Vec<Diagnostic>,
    pub stdout: Vec<u8>,
    pub succeeded: bool,
}

pub fn run(_: &Config) -> Outcome {
    Outcome {
        diagnostics: vec![Diagnostic::error("linking is not written yet")],
        stdout: Vec::new(),
        succeeded: false,
    }
}
