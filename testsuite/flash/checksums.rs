//! `--checksum`.

use super::formats::read_uf2;
use crate::harness::Scratch;
use crate::lint::{BSS, Board, DATA, TEXT};

/// Reads flash as the device does, the gap before the stored CRC included.
const SELF_CHECK: &str = r#"
    extern const unsigned char image_start[], image_end[];
    __attribute__((section(".crc"))) const volatile unsigned stored = 0;
    volatile unsigned right = 42;
    int main(void) {
        unsigned crc = ~0u;
        for (const volatile unsigned char *byte = image_start; byte != image_end; byte++) {
            crc ^= *byte;
            for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
        }
        return ~crc == stored ? right : 1;
    }"#;

#[test]
fn firmware_checks_its_own_crc() {
    let board = Board::new(SELF_CHECK);
    board.script(&[
        "image_start = ORIGIN(FLASH);",
        TEXT,
        ".note : { *(.note*) } >FLASH",
        DATA,
        BSS,
        ".crc 0x1000 : { image_end = .; *(.crc) } >FLASH",
    ]);
    let status =
        |file: &str| board.qemu(format!("mps2-an385 -device loader,file={file}"), "", None).code;
    let checksum = "--checksum=crc32:image_start..image_end@stored --gc-sections --build-id";
    board.is_quiet(&format!("{checksum} --emit=a.bin --emit=a.hex --emit=a.srec --emit=a.uf2"));
    assert_eq!(status("a.bin"), Some(42));
    let mut image = board.read("a.bin");

    // Programmers leave gaps erased.
    board.run("srec_cmp", "a.hex -intel -fill 0xff 0 0x1004 a.bin -binary").succeeds();
    board.run("srec_cmp", "a.srec -motorola -fill 0xff 0 0x1004 a.bin -binary").succeeds();
    board.tool("objcopy", "-O binary --gap-fill=0xff tenon.elf elf.bin");
    assert_eq!(board.read("elf.bin"), image);
    let pages = read_uf2(&board.read("a.uf2"), None);
    assert!((0..).zip(&image).all(|(address, byte)| pages.get(&address).unwrap_or(&0xff) == byte));

    image[0xf00] ^= 1;
    board.write("damaged.bin", image);
    assert_eq!(status("damaged.bin"), Some(1));
    board.is_quiet(&format!("{checksum} --gap-fill=0 --emit=a.hex -s"));
    assert_eq!(status("a.hex"), Some(42));
}

/// `123456789`, whose CRCs are the published check values, and room for a digest.
fn digits(flags: &str) -> Scratch {
    let scratch = Scratch::arm();
    scratch.assemble_with("a.o", flags, ".global _start; _start: .ascii \"123456789\"");
    scratch.write("a.ld", "SECTIONS { .text 0x100 : { KEEP(*(.text)) PROVIDE(stop = .); } .sum 0x200 : { sum = .; LONG(0) second = .; LONG(0) . = 32; } }");
    scratch
}

#[test]
fn every_algorithm_gives_its_check_value() {
    for order in ["-EL", "-EB"] {
        let scratch = digits(order);
        for (name, size, value) in [
            ("crc32", 4, 0xcbf4_3926),
            ("crc32c", 4, 0xe306_9283),
            ("crc32-mpeg2", 4, 0x0376_e6e7),
            ("crc16-ccitt-false", 2, 0x29b1),
            ("crc16-xmodem", 2, 0x31c3),
            ("crc16-modbus", 2, 0x4b37),
        ] {
            let elf =
                scratch.link(format!("{order} -T a.ld a.o --checksum={name}:_start..stop@sum"));
            assert_eq!(elf.number_at(0x200, size), value, "{name}");
        }
    }
}

#[test]
fn other_tools_agree_across_gaps() {
    let scratch = digits("");
    let elf = scratch.link("-T a.ld a.o --checksum=sha256:0x100..0x200@sum --emit=a.bin");
    scratch.write("range", &scratch.read("a.bin")[..0x100]);
    let digest: String = elf.contents(".sum").iter().map(|byte| format!("{byte:02x}")).collect();
    scratch.run("sha256sum", "range").succeeds().says(&digest);

    let elf = scratch.link("-T a.ld a.o --checksum=crc32-stm32:0x100..0x200@sum");
    scratch.run("srec_cat", "range -binary -STM32 0x100 -o summed -binary").succeeds();
    assert_eq!(elf.bytes_at(0x200, 4), &scratch.read("summed")[0x100..]);
}

#[test]
fn a_checksum_may_cover_an_earlier_one_but_not_itself() {
    let scratch = digits("");
    let link = |options: &str| format!("-T a.ld a.o {options}");
    let (inner, outer) =
        ("--checksum=crc32:_start..stop@sum", "--checksum=crc32:sum..second@second");
    // The CRC-32 of the four bytes of 0xcbf43926.
    assert_eq!(scratch.link(link(&format!("{inner} {outer}"))).word_at(0x204), 0xf3c1_ce60);
    scratch
        .link_fails(link(&format!("{outer} {inner}")))
        .says("would change the checksummed range");
    for (option, message) in [
        ("crc32:0x100..0x204@sum", "would change the checksummed range"),
        ("crc33:0..1@sum", "unknown algorithm `crc33'"),
        ("crc32:_start..nowhere@sum", "undefined symbol `nowhere'"),
        ("crc32:stop.._start@sum", "empty"),
        ("sha256:_start..stop@second", "not 32 loaded bytes at `second'"),
        ("crc32-stm32:_start..stop@sum", "whole words"),
        ("crc32", "expected something like"),
        ("crc32:0..1@sum -r", "-r makes no image"),
    ] {
        scratch.link_fails(link(&format!("--checksum={option}"))).says(message);
    }
}
