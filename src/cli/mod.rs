//! GNU ld's command line, turned into a [`Config`].

mod choices;
pub mod config;
pub mod text;

pub use config::*;
