//! The rows of `docs/differences.md` that concern scripts.

use super::with_script;
use crate::harness::Linker;

#[test]
fn address_beyond_32_bits_is_refused() {
    let scratch = with_script("SECTIONS { .text 0x100000000 : { *(.text*) } }");
    scratch.link_fails("-T a.ld a.o").says("outside the 32-bit address space");
}

#[test]
fn forward_aliases_reach_their_value() {
    let chain: String = (0..15).map(|n| format!("PROVIDE(a{n} = a{});\n", n + 1)).collect();
    let scratch = with_script(&format!(
        "{chain} a15 = value; SECTIONS {{ .text 0x100 : {{ *(.text*) LONG(a0) }} }}"
    ));
    let elf = scratch.link("-T a.ld a.o");
    assert_eq!(u64::from(elf.word_at(0x134)), elf.address("value"));
}

#[test]
fn a_disabled_section_may_move_the_location_counter() {
    let scratch = with_script(
        "SECTIONS { .data : ONLY_IF_RO { *(.data) . = ALIGN(8); } .text 0 : { *(.text*) } }",
    );
    scratch.try_link(Linker::Gnu, "-T a.ld a.o").fails();
    assert_eq!(scratch.link("-T a.ld a.o").section(".data").size, 4);
}

#[test]
fn relics_are_refused_by_name() {
    with_script("INHIBIT_COMMON_ALLOCATION")
        .link_fails("-T a.ld a.o")
        .says("INHIBIT_COMMON_ALLOCATION");
}

#[test]
fn a_merged_string_is_taken_where_it_ends_up() {
    let scratch = with_script(
        "SECTIONS { .rodata 0x100 : { *(.rodata*) } .text : { LONG(name) *(.text*) } }",
    );
    let strings = r#".section .rodata.str, "aMS", %progbits, 1; .asciz "a", "a"; .globl name; name: .asciz "b""#;
    scratch.assemble("b.o", strings);
    let elf = scratch.link("-T a.ld a.o b.o");
    assert_eq!(elf.bytes_at(elf.word_at(elf.section(".text").address).into(), 2), b"b\0");
}
