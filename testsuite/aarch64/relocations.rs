//! Every static relocation, in both byte orders, and the limits of each field.

use crate::harness::{Linker, Scratch};

const SCRIPT: &str = "SECTIONS { . = 0x10000; .before : { *(.before) } .text : { *(.text) } .data : { *(.data) }
    .tdata : { *(.tdata) } .tbss : { *(.tbss) } small = 0x1230; negative = -0x1230; wide = 0x123456789ab0; }";

fn source() -> String {
    let mut text = String::from(
        ".global _start, before, after; .weak absent
        .section .before, \"ax\"; .balign 16; before: .skip 32
        .text; _start:\n",
    );
    for symbol in ["before", "after", "before + 16", "absent"] {
        text += &"adr x0, S; adrp x1, S; adrp x1, :pg_hi21_nc:S; add x1, x1, :lo12:S; ldr x2, S
            ldrb w0, [x1, :lo12:S]; ldrh w0, [x1, :lo12:S]; ldr w0, [x1, :lo12:S]; ldr x0, [x1, :lo12:S]; ldr q0, [x1, :lo12:S]
            b S; bl S; b.ne S; cbz x3, S; tbz x4, #40, S
            movz x0, :prel_g0:S; movz x0, :prel_g1:S; movz x0, :prel_g2:S; movz x0, :prel_g3:S
            movk x0, :prel_g0_nc:S; movk x0, :prel_g1_nc:S; movk x0, :prel_g2_nc:S
            .xword S, S - .; .word S, S - .; .hword S - ., small\n".replace('S', symbol);
    }
    text += "movz x0, :abs_g0:small; movz x0, :abs_g1:after; movz x0, :abs_g2:wide; movz x0, :abs_g3:negative
        movk x0, :abs_g0_nc:wide; movk x0, :abs_g1_nc:wide; movk x0, :abs_g2_nc:wide\n";
    for symbol in ["small", "negative"] {
        text += &"movz x0, :abs_g0_s:S; movz x0, :abs_g1_s:S; movz x0, :abs_g2_s:S\n"
            .replace('S', symbol);
    }
    for model in ["tprel", "dtprel"] {
        text += &"movz x0, :M_g2:far; movz x0, :M_g1:far; movk x0, :M_g1_nc:far; movz x0, :M_g0:near; movk x0, :M_g0_nc:far + 8
            add x0, x0, :M_hi12:far; add x0, x0, :M_lo12:near; add x0, x0, :M_lo12_nc:near\n".replace('M', model);
        for load in ["ldrb w0", "ldrh w0", "ldr w0", "ldr x0"] {
            text +=
                &format!("{load}, [x1, :{model}_lo12:near]; {load}, [x1, :{model}_lo12_nc:far]\n");
        }
    }
    text + ".data; .balign 16; after: .skip 32
        .section .tdata, \"awT\"; .balign 64; .skip 24; near: .xword 1
        .section .tbss, \"awT\", %nobits; .skip 0x12340; far: .skip 16"
}

#[test]
fn all_types_give_gnu_lds_bytes_in_both_byte_orders() {
    for order in ["-EL", "-EB"] {
        let scratch = Scratch::aarch64();
        scratch.write("link.ld", SCRIPT);
        scratch.assemble_with("all.o", order, &source());
        scratch.same_as_gnu(format!("{order} -T link.ld all.o"));
    }
}

#[test]
fn each_field_takes_its_last_value_and_refuses_the_next() {
    let scratch = Scratch::aarch64();
    let here = 0x2_0000_0000i64;
    for (code, name, origin, least, greatest, step) in [
        ("adr x0, S", "ADR_PREL_LO21", here, -1 << 20, (1 << 20) - 1, 1),
        ("adrp x0, S", "ADR_PREL_PG_HI21", here, -1 << 32, (1 << 32) - 1, 1),
        ("ldr x0, S", "LD_PREL_LO19", here, -1 << 20, (1 << 20) - 4, 4),
        ("tbz x0, #1, S", "TSTBR14", here, -1 << 15, (1 << 15) - 4, 4),
        ("b.eq S", "CONDBR19", here, -1 << 20, (1 << 20) - 4, 4),
        (".word S - .", "PREL32", here, -1 << 31, (1 << 31) - 1, 1),
        (".word S", "ABS32", 0, -1 << 31, (1 << 32) - 1, 1),
        (".hword S", "ABS16", 0, -1 << 15, (1 << 16) - 1, 1),
        ("movz x0, :abs_g1:S", "MOVW_UABS_G1", 0, 0, (1 << 32) - 1, 1),
        ("movz x0, :abs_g0_s:S", "MOVW_SABS_G0", 0, -1 << 16, (1 << 16) - 1, 1),
    ] {
        scratch.assemble("one.o", code);
        let arguments =
            |value: i64| format!("-e0 -Ttext={here:#x} one.o --defsym=S={:#x}", origin + value);
        for (fits, beyond) in [(least, least - step), (greatest, greatest + step)] {
            scratch.link(arguments(fits));
            scratch
                .link_fails(arguments(beyond))
                .says(&format!("relocation truncated to fit: R_AARCH64_{name}"));
        }
    }
}

#[test]
fn what_would_lose_bits_is_refused() {
    let scratch = Scratch::aarch64();
    for (code, name) in [
        ("ldr x0, [x0, :lo12:odd]", "LDST64_ABS_LO12_NC"),
        ("bl odd", "CALL26"),
        ("movz x0, :tprel_g0:far", "TLSLE_MOVW_TPREL_G0"),
    ] {
        scratch.assemble(
            "one.o",
            &format!("{code}; .section .tbss, \"awT\", %nobits; .skip 0x10000; far: .skip 4"),
        );
        scratch.link_fails("-e0 one.o --defsym=odd=0x400002").says(name);
    }
}

/// GNU as never makes these, and GNU ld 2.40 refuses them.
#[test]
fn clangs_newer_types_are_applied() {
    let scratch = Scratch::aarch64();
    scratch.write("link.ld", SCRIPT);
    let source = "ldr q0, [x0, :tprel_lo12_nc:vector]; .word function@plt - .
        .global function; function: ret; .section .tdata, \"awT\"; .balign 16; .skip 32; vector: .skip 16";
    scratch.clang("new.s", "--target=aarch64-none-elf", source);
    let image = scratch.link("-T link.ld new.o");
    assert_eq!([image.word_at(0x10000), image.word_at(0x10004)], [0x3dc0_0c00, 4]);
}

#[test]
fn data_is_placed_for_relro_only_if_gnu_ld_sees_something_to_protect() {
    let scratch = Scratch::aarch64();
    for contents in
        ["", ".cfi_startproc; ret; .cfi_endproc", ".section .data.rel.ro, \"aw\"; .word 1"]
    {
        scratch.assemble("a.o", &format!(".global _start; _start: adrp x0, _end; {contents}"));
        scratch.same_as_gnu("-m aarch64linux a.o");
    }
}

/// The expected words are those of the Morello architecture's encodings, with a 9-bit offset.
#[test]
fn alternate_base_accesses_keep_their_opcodes() {
    let scratch = Scratch::aarch64();
    let link = |instruction: u32, kind: &str, address: u64| {
        let source = format!(".reloc ., R_AARCH64_{kind}_ABS_LO12_NC, S; .inst {instruction:#x}");
        scratch.assemble("one.o", &source);
        format!("-e0 -Ttext=0x1000 one.o --defsym=S={address:#x}")
    };
    for (load, kind, scale) in [
        (0x8260_0020, "LDST128", 4),
        (0x8260_0420, "LDST8", 0),
        (0x8260_0820, "LDST32", 2),
        (0x8260_0c20, "LDST64", 3),
    ] {
        for instruction in [load, load & !(1 << 21)] {
            let image = scratch.link(link(instruction, kind, 0x5000 + (0xff << scale)));
            assert_eq!(image.word_at(0x1000), instruction | 0xff << 12);
        }
        if scale < 3 {
            scratch
                .link_fails(link(load, kind, 0x5000 + (0x200 << scale)))
                .says("truncated to fit");
        }
    }
    // `ldur x0, [c1]`
    scratch.link_fails(link(0xe2c0_0420, "LDST64", 0x5008)).says("no scaled offset");
}

#[test]
fn the_addend_of_gotpcrel32_counts_from_the_slot() {
    let scratch = Scratch::aarch64();
    let source = "
        .global thing
        .data
        words: .word thing@GOTPCREL - 4, thing@GOTPCREL + 12
        thing: .xword 0";
    scratch.clang("got.s", "--target=aarch64-none-elf", source);
    let image = scratch.link("-e0 got.o");
    for (place, addend) in [(image.address("words"), -4), (image.address("words") + 4, 12)] {
        let slot = place.wrapping_add_signed(i64::from(image.word_at(place) as i32) - addend);
        assert_eq!(image.number_at(slot, 8), image.address("thing"));
    }
}

#[test]
fn rel_addends_are_not_shifted_and_survive_a_partial_link() {
    let scratch = Scratch::aarch64();
    // adrp x0, 16; add x0, x0, 16; ldr x2, [x0, 16]; movz x1, 16, lsl 16; movk x1, 16
    let description = "--- !ELF
FileHeader: { Class: ELFCLASS64, Data: ELFDATA2LSB, Type: ET_REL, Machine: EM_AARCH64 }
Sections:
  - { Name: .text, Type: SHT_PROGBITS, Flags: [SHF_ALLOC, SHF_EXECINSTR], AddressAlign: 4,
      Content: 8000009000400091020840F90102A0D2010280F2 }
  - { Name: .data, Type: SHT_PROGBITS, Flags: [SHF_ALLOC, SHF_WRITE], Size: 32 }
  - Name: .rel.text
    Type: SHT_REL
    Info: .text
    Relocations:
      - { Offset: 0, Symbol: .data, Type: R_AARCH64_ADR_PREL_PG_HI21 }
      - { Offset: 4, Symbol: .data, Type: R_AARCH64_ADD_ABS_LO12_NC }
      - { Offset: 8, Symbol: .data, Type: R_AARCH64_LDST64_ABS_LO12_NC }
      - { Offset: 12, Symbol: .data, Type: R_AARCH64_MOVW_UABS_G1 }
      - { Offset: 16, Symbol: .data, Type: R_AARCH64_MOVW_UABS_G0_NC }
Symbols:
  - { Name: .data, Type: STT_SECTION, Section: .data }
";
    scratch.write("rel.yaml", description);
    scratch.run("yaml2obj-22", "rel.yaml -o rel.o").succeeds();
    let same = "
        adrp x0, here + 16
        add x0, x0, :lo12:here + 16
        ldr x2, [x0, :lo12:here + 16]
        movz x1, :abs_g1:here + 16
        movk x1, :abs_g0_nc:here + 16
        .data
        here: .skip 32";
    scratch.assemble("rela.o", same);
    scratch.assemble("before.o", ".data; .skip 0x1900");
    scratch.tenon("-r before.o rel.o -o both.o").succeeds();
    let places = "-e0 -Ttext=0x400000 -Tdata=0x500100";
    let wanted = scratch.link_with(Linker::Gnu, format!("{places} before.o rela.o"));
    for inputs in ["before.o rel.o", "both.o"] {
        let image = scratch.link(format!("{places} {inputs}"));
        assert_eq!(image.contents(".text"), wanted.contents(".text"), "{inputs}");
    }
}

#[test]
fn what_a_loader_could_not_put_right_is_refused() {
    let scratch = Scratch::aarch64();
    for (code, words) in [
        ("b.eq elsewhere", "conditional branch to an undefined symbol"),
        ("tbz x0, #1, elsewhere", "conditional branch to an undefined symbol"),
        ("movk x0, :abs_g0_nc:exported", "recompile with -fPIC"),
    ] {
        scratch.assemble("one.o", code);
        let arguments = "-shared one.o --defsym=exported=0x1000";
        scratch.try_link(Linker::Gnu, arguments).fails();
        scratch.link_fails(arguments).says(words);
    }
}
