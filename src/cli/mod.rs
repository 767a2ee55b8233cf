//! GNU ld's command line, read into a `Config`.
