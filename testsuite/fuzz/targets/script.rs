//! A linker script, parsed and laid out.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((subject, bytes)) = tenon_fuzz::Subject::choose(input) {
        subject.link("board.ld", bytes);
    }
});
