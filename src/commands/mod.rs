//! The program around the library: tenon's own commands, and printing.
