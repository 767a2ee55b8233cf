//! Unwind tables, read and edited.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((subject, bytes)) = tenon_fuzz::Subject::choose(input) {
        subject.link_section("classes.o", &[".ARM.exidx", ".eh_frame"], bytes);
    }
});
