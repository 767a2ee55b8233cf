//! A command line, with one argument a line.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| tenon::fuzzing::command_line(input));
