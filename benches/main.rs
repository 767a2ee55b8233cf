//! Whole-link benchmarks.

fn main() {}
