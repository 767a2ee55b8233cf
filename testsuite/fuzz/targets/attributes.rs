//! Arm's build attributes and AArch64's properties, read and merged.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((subject, bytes)) = tenon_fuzz::Subject::choose(input) {
        subject.link_section("main.o", &[".ARM.attributes", ".note.gnu.property"], bytes);
    }
});
