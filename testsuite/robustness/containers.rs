//! The less usual ways in which archives and compressed sections hold their contents.

use crate::frontend::small_program;
use crate::harness::Scratch;

#[test]
fn a_thin_archive_may_name_ordinary_ones() {
    let scratch = small_program();
    scratch.assemble("a-rather-long-name.o", ".globl first; first: .word spare, last");
    scratch.assemble("last.o", ".globl last; last: .word 9");
    scratch.write("vendor/libhelp.a", scratch.read("libhelp.a"));
    scratch.archive("vendor/libfirst.a", "a-rather-long-name.o");
    scratch.tool("ar", "rcsT vendor/all.a vendor/libhelp.a last.o vendor/libfirst.a");
    scratch.tool("ar", "rcsT outer.a vendor/all.a");
    let script = "SECTIONS {
        .help 0x100 : { *libhelp.a:spare.o(.text) }
        .all : { *all.a:(.text) }
        .text : { *(.text) }
    }";
    scratch.write("b.ld", script);
    for archive in ["vendor/all.a", "-Lvendor -l:all.a", "outer.a", "--whole-archive vendor/all.a"]
    {
        scratch.same_as_gnu(format!("-T b.ld a.o -u first {archive} --no-whole-archive"));
    }
    scratch.link("a.o vendor/all.a --dependency-file=a.d");
    assert!(scratch.read_text("a.d").contains("vendor/libhelp.a:"));
    scratch.write("vendor/libhelp.a", "!<arch>\n");
    scratch.link_fails("a.o vendor/all.a").says("vendor/libhelp.a: malformed archive");
}

/// An object whose `.debug_info` is `data`, said to be compressed by `method` from `size` bytes.
fn compressed_object(scratch: &Scratch, method: u32, size: usize, data: &[u8]) {
    scratch.write("data", data);
    let source = format!(
        r#".section .debug_info, "0x800", %progbits
        .word {method}, {size}, 1
        .incbin "data""#
    );
    scratch.assemble("packed.o", &source);
}

#[test]
fn a_compressed_section_may_have_several_frames() {
    const ZLIB: u32 = 1;
    const ZSTD: u32 = 2;
    let scratch = small_program();
    let text: String = (0..300_000).map(|number| format!("{number}\n")).collect();
    scratch.write("text", &text);
    scratch.assemble("plain.o", r#".section .debug_info; .incbin "text""#);
    scratch.run("ld.lld-22", "-r --compress-debug-sections=zstd plain.o -o lld.o").succeeds();
    assert!(scratch.link("a.o helper.o lld.o").contents(".debug_info") == text.as_bytes());

    // From RFC 8878: a frame of one raw block, and a skippable frame.
    let frame = b"\x28\xb5\x2f\xfd\x20\x02\x11\x00\x00ab";
    let skipped = b"\x50\x2a\x4d\x18\x01\x00\x00\x00?";
    // From RFC 1950 and 1951: a stream of one stored block.
    let stream = b"\x78\x01\x01\x02\x00\xfd\xffab\x01\x26\x00\xc4";
    for (method, data) in [(ZSTD, [&frame[..], skipped, frame].concat()), (ZLIB, stream.repeat(2))]
    {
        compressed_object(&scratch, method, 4, &data);
        assert_eq!(scratch.link("a.o helper.o packed.o").contents(".debug_info"), b"abab");
        for size in [3, 5] {
            compressed_object(&scratch, method, size, &data);
            scratch.link_fails("a.o helper.o packed.o").says("its size does not match");
        }
    }
}
