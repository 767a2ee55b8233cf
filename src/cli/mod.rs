//! GNU ld's command line, turned into a [`Config`].

mod choices;
pub mod config;

pub use config::*;
