//! AArch64: relocations, veneers, errata and protections, against GNU ld and QEMU.

mod errata;
mod properties;
mod relocations;
mod veneers;

use crate::harness::Elf;

/// A note that claims these feature bits.
fn note(features: u32) -> String {
    format!(
        ".pushsection .note.gnu.property, \"a\", %note; .balign 8; .word 4, 16, 5; .asciz \"GNU\"; .word 0xc0000000, 4, {features}, 0; .popsection\n"
    )
}

/// Ends a Linux program with the status in `x0`.
const EXIT: &str = "mov x8, #93; svc #0\n";

/// The names and addresses of an image's veneers, in order of address.
fn veneers_of(image: &Elf) -> Vec<(u64, &str)> {
    let veneers = image
        .symbols
        .iter()
        .filter(|it| it.name.contains("_veneer") || it.name.starts_with("e843419@"));
    let mut veneers: Vec<_> = veneers.map(|it| (it.value, it.name.as_str())).collect();
    veneers.sort_unstable();
    veneers
}
