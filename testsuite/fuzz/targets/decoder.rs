//! Instructions, at any address.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((address, code)) = input.split_first_chunk() {
        tenon::fuzzing::decode(u64::from_le_bytes(*address), code);
    }
});
