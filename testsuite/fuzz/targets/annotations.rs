//! Annotations, linked and then used to find control flow.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((subject, bytes)) = tenon_fuzz::Subject::choose(input)
        && let Some(image) = subject.link_section("main.o", &[".annotate.jump_table"], bytes)
    {
        tenon::fuzzing::control_flow(&image);
    }
});
