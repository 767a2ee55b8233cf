//! An object, through every phase of a link.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((subject, bytes)) = tenon_fuzz::Subject::choose(input) {
        subject.link("main.o", bytes);
    }
});
