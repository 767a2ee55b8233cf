//! `tenon verify` on images with the faults that other linkers leave, planted in sound ones.

use super::object::{Object, Op, RETURN, State};
use super::{board, check_image, link, program, script_with};
use crate::harness::{Elf, Scratch};

fn sound_image(options: &str) -> (Scratch, Elf) {
    let (scratch, mut object) = (board(), program());
    object.function("caller", State::C64, &[Op::Jump("callee".into())]);
    object.section(".text.a64", "ax", 4).function("callee", State::A64, &[RETURN]);
    object
        .section(".data.buffer", "aw", 1)
        .variable("buffer", 100_001)
        .section(".data.key", "aw", 1)
        .variable("key", 16);
    object
        .section(".data.slots", "aw", 16)
        .capability("to_buffer", "buffer", 0)
        .capability("to_main", "main", 0);
    let image = link(&scratch, &object, include_str!("kit/runtime/board.ld"), options).0;
    (scratch, image)
}

/// Writes a copy of an image with other bytes at an address.
fn plant(scratch: &Scratch, image: &Elf, address: u64, bytes: &[u8]) {
    let section = image
        .sections
        .iter()
        .find(|it| it.is_allocated() && (it.address..it.end()).contains(&address))
        .unwrap();
    let mut data = image.data.clone();
    data[(section.offset + address - section.address) as usize..][..bytes.len()]
        .copy_from_slice(bytes);
    scratch.write("faulty.elf", data);
}

#[test]
fn planted_faults_are_found_as_the_kit_finds_them() {
    let (scratch, image) = sound_image("--verify=bounds");
    scratch.tenon("verify image.elf").never_says("capability").never_says("C64");
    let length = |label, kind: u64, length: u64| {
        (image.address(label) + 8, (length | kind << 56).to_le_bytes().to_vec())
    };
    let (caller, pcc) = (
        image.symbol("caller").value & !1,
        image.section(".got").end() - image.section(".text").address,
    );
    let direct = 0x1400_0000 | (image.address("callee") - caller) as u32 >> 2;
    for ((address, bytes), message) in [
        (length("to_buffer", 2, 100_001), "is not representable"),
        (length("to_buffer", 2, 100_064), "reaches 16 bytes of `key'"),
        (length("to_buffer", 2, 0x20000), "`.data', `.bss'"),
        (length("to_buffer", 3, 16), "permissions that the ABI does not define"),
        (length("to_main", 4, pcc + 0x100), "reaches writable `.data'"),
        (length("to_main", 4, pcc - 16), "leaves out `.got'"),
        ((caller, direct.to_le_bytes().to_vec()), "`caller' to `callee' goes between A64 and C64"),
    ] {
        plant(&scratch, &image, address, &bytes);
        scratch.tenon("verify faulty.elf").fails().says(message);
        check_image(&scratch, &scratch.elf("faulty.elf")).fails();
    }
}

#[test]
fn the_legacy_table_is_read_too() {
    let (scratch, image) = sound_image("--local-caprelocs=legacy --verify=bounds");
    plant(
        &scratch,
        &image,
        image.section("__cap_relocs").address + 40 + 24,
        &100_001u64.to_le_bytes(),
    );
    scratch.tenon("verify faulty.elf").fails().says("to `buffer'").says("is not representable");
}

#[test]
fn a_table_inside_another_section_is_found_by_its_symbols() {
    for table in ["elf", "legacy"] {
        let (scratch, mut object) = (board(), program());
        object
            .section(".data", "aw", 16)
            .capability("to_buffer", "buffer", 0)
            .variable("buffer", 100_001)
            .variable("key", 8);
        let script = "SECTIONS { .text 0x1000 : { *(.text*) *(.rela.dyn __cap_relocs) } .got : { *(.got*) } }";
        link(
            &scratch,
            &object,
            script,
            &format!("--local-caprelocs={table} --allow=inexact-bounds"),
        );
        scratch.tenon("verify image.elf").fails().says("to `buffer'");
    }
}

#[test]
fn exposure_fails_a_link_that_verifies() {
    let (scratch, mut object) = (board(), program());
    object
        .section(".data", "aw", 32)
        .variable("flag", 1)
        .variable("buffer", 100_001)
        .variable("key", 30);
    object.section(".data.slots", "aw", 16).capability("to_buffer", "buffer", 0);
    scratch.write("main.o", object.finish());
    scratch
        .link_fails("-T board.ld start.o main.o --verify=bounds --allow=inexact-bounds")
        .says("reaches 1 bytes of `flag', 30 bytes of `key'");
}

#[test]
fn a_size_that_counts_the_c64_bit_still_takes_in_the_last_instruction() {
    let (scratch, mut object) = (board(), Object::purecap());
    object.section(".text", "ax", 4).define("main", object::elf::STT_FUNC, 7, 1);
    object.code(State::C64, &[Op::Raw(0xd280_0000), RETURN]); // mov x0, #0
    link(&scratch, &object, &script_with(""), "--verify=cfg");
}
