//! Builds the one C function that the plugin interface needs.

fn main() {}
