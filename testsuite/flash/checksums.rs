//! `--checksum`.

use super::formats::{read_uf2, rp2040_flash};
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

/// Code and data in the flash of an RP2040, and then `trailer`, which may take `.trailer`'s `source`.
fn with_trailer(trailer: &str, source: &str) -> Scratch {
    let scratch = Scratch::arm();
    let source = format!(
        r#".global _start, sum
        .type _start, %function
        _start: nop
        .size _start, 4
        .data
        .word 5
        .bss
        .skip 8
        .section .trailer, "a"
        {source}"#
    );
    scratch.assemble("a.o", &source);
    let script = format!(
        "MEMORY {{
            FLASH (rx) : ORIGIN = 0x10000000, LENGTH = 128K
            RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 16K
        }}
        SECTIONS {{
            .text : {{ *(.text) }} >FLASH
            .data : {{ data_start = .; *(.data) data_end = .; }} >RAM AT>FLASH
            .bss : {{ *(.bss) }} >RAM
            .trailer 0x10008000 : {{ trailer = .; {trailer} }} >FLASH
        }}"
    );
    scratch.write("a.ld", script);
    scratch
}

#[test]
fn a_checksum_overwrites_no_neighbour() {
    const INPUT: &str = "*(.trailer)";
    let link = |algorithm| format!("-T a.ld a.o --checksum={algorithm}:_start..trailer@sum");
    for (trailer, source, message) in [
        (INPUT, "sum: .word 0; .size sum, 4; .skip 40", "`sum' has 4 bytes"),
        (INPUT, "sum: .word 0; serial: .skip 40", "overwrite `serial'"),
        (INPUT, "sum: .word 0; .fill 40, 1, 7", "overwrite other data"),
        ("sum = .; LONG(0) *(.trailer)", ".skip 40", "section `.trailer' of a.o"),
        ("sum = .; LONG(0) LONG(0x102) . = 64;", "", "overwrite other data"),
        ("sum = .; LONG(0) flags = .; LONG(0) . = 64;", ".word flags", "overwrite `flags'"),
        ("sum = .; *(.trailer)", "serial: .skip 40; .size serial, 40", "overwrite `serial'"),
        ("sum = .; *(.trailer)", ".fill 40, 1, 7", "overwrite other data"),
    ] {
        with_trailer(trailer, source).link_fails(link("sha256")).says(message);
    }
    for (trailer, source) in [
        (INPUT, "sum: .fill 32, 1, 7; .size sum, 32"),
        (INPUT, "sum: .fill 8, 4, 0xdeadbeef"),
        ("sum = .; QUAD(1) QUAD(1) . = 32;", ""),
        ("sum = . + 4; *(.trailer)", "header: .word 7; .skip 32; .size header, 36"),
    ] {
        let scratch = with_trailer(trailer, source);
        let elf = scratch.link(format!("{} --emit=a.bin", link("sha256")));
        scratch.write("range", &scratch.read("a.bin")[..0x8000]);
        let digest = hex::encode(elf.bytes_at(elf.address("sum"), 32));
        scratch.run("sha256sum", "range").succeeds().says(&digest);
    }
    let scratch = with_trailer("sum = .; LONG(0)", "");
    let twice = format!("{} --checksum=crc32c:_start..trailer@sum", link("crc32"));
    scratch.link_fails(twice).says("would overwrite the checksum at `sum'");
    let on_code = "-T a.ld a.o --checksum=crc32:0x10000004..trailer@_start";
    scratch.link_fails(on_code).says("would overwrite `_start'");
}

#[test]
fn a_script_may_point_at_a_marker_in_a_variable() {
    const LINK: &str = "-T a.ld a.o --checksum=crc32:_start..trailer@sum --emit=a.bin";
    const FIELD: &str = "sum = . + 4; *(.trailer)";
    let variable = |contents| format!("v: {contents}; .type v, %object; .size v, . - v");
    let blank = with_trailer("sum = .; LONG(0)", "").link(LINK);
    let digest = blank.bytes_at(blank.address("sum"), 4);
    for (trailer, contents) in
        [("sum = .; *(.trailer)", ".word 0xc0ffee"), (FIELD, ".word 1, 0xdeadbeef, 2")]
    {
        let elf = with_trailer(trailer, &variable(contents)).link(LINK);
        assert_eq!(elf.bytes_at(elf.address("sum"), 4), digest, "{contents}");
    }
    // A short field and its neighbour, and a pointer.
    for contents in [".word 1; .short 0xaaaa, 3", ".word 1, _start + 0x10101"] {
        with_trailer(FIELD, &variable(contents)).link_fails(LINK).says("overwrite other data");
    }
}

#[test]
fn a_range_is_of_what_the_image_loads() {
    let scratch = with_trailer("sum = .; LONG(0) body = .; LONG(7)", "");
    for (range, message) in [
        ("data_start..data_end", "holds no byte of the image"),
        ("0..0x20", "holds no byte of the image"),
        ("body..data_end", "covers `.data', which is not loaded there"),
        ("body..data_start", "reaches 0x20000000, outside"),
        ("0..trailer", "reaches 0x0, outside"),
        ("body..0x10020004", "reaches 0x10020004, outside"),
    ] {
        scratch.link_fails(format!("-T a.ld a.o --checksum=crc32:{range}@sum")).says(message);
    }
}

/// A boot loader leaves the old contents in sectors that it is given nothing for.
#[test]
fn a_uf2_file_writes_all_of_a_range() {
    let scratch = with_trailer("sum = .; LONG(0) . = 32; body = .; LONG(7)", "");
    for (range, offsets) in [("_start..trailer", 0..0x8000), ("body..0x10020000", 0x8020..0x20000)]
    {
        for fill in ["", "--gap-fill=0xa5"] {
            let outputs = format!("--emit=a.uf2 --uf2-family=0xe48bff56 {fill}");
            scratch.link(format!("-T a.ld a.o --checksum=sha256:{range}@sum {outputs}"));
            let flash = rp2040_flash(&scratch.read("a.uf2"));
            scratch.write("range", &flash[offsets.clone()]);
            scratch.run("sha256sum", "range").succeeds().says(&hex::encode(&flash[0x8000..0x8020]));
        }
    }
}
