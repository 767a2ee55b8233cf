//! The rest of `aaelf64-morello`: the two ABIs and tables, PIE, IFUNC, TLS and unwind tables.

use object::elf;

use super::image::{capabilities, capability_at, capability_in, follow, page_at, slot_loaded_at};
use super::object::{CAPINIT, Object, Op, RETURN, State};
use super::{board, check_image, kit_path, link, passes_on_emulator, program, script_with};
use crate::harness::{Elf, Scratch};

const BOARD: &str = include_str!("kit/runtime/board.ld");

/// An object that is its own start-up code, and refers to these symbols.
fn start_up(mut object: Object, symbols: &[&str]) -> Object {
    let code: Vec<_> = symbols
        .iter()
        .map(|&name| Op::Relocated(0x9080_0000, 57349, name.into()))
        .chain([RETURN])
        .collect();
    object.section(".text", "ax", 4).function("_start", State::C64, &code);
    object.section(".data", "aw", 16).capability("pointer", "value", 0).variable("value", 4);
    object
}

fn link_alone(object: &Object, options: &str) -> (Scratch, Elf) {
    let scratch = board();
    scratch.write("main.o", object.finish());
    let image = scratch.link(format!("main.o {options}"));
    (scratch, image)
}

#[test]
fn the_table_is_the_one_that_start_up_code_reads() {
    let (rela, legacy) =
        (["__rela_dyn_start", "__rela_dyn_end"], ["__cap_relocs_start", "__cap_relocs_end"]);
    for (ends, section, size) in [(rela, ".rela.dyn", 24), (legacy, "__cap_relocs", 40)] {
        let (_scratch, image) = link_alone(&start_up(Object::purecap(), &ends), "");
        let table = image.section(section);
        assert_eq!(ends.map(|name| image.address(name)), [table.address, table.address + size]);
        assert_eq!(capability_at(&image, "pointer").base, image.address("value"));
        assert_eq!(image.entry, image.symbol("_start").value | 1);
    }
    let (scratch, image) = link_alone(&start_up(Object::purecap(), &[rela, legacy].concat()), "");
    assert_eq!(image.address("__cap_relocs_start"), image.address("__cap_relocs_end"));
    scratch.write("main.o", start_up(Object::purecap(), &legacy).finish());
    scratch
        .link_fails("main.o --local-caprelocs=elf")
        .says("undefined reference to `__cap_relocs_start'");
}

#[test]
fn the_options_of_the_drivers_are_taken() {
    let object = start_up(Object::purecap(), &[]);
    let gcc = "-Bstatic -X -EL -maarch64elf --fix-cortex-a53-835769 --fix-cortex-a53-843419";
    let clang = "-EL -z relro --hash-style=gnu --eh-frame-hdr -m aarch64elf_cheri -static --morello-c64-plt --local-caprelocs=elf --preemptible-caprelocs=elf";
    for options in [gcc, clang, "--morello-static-caps=legacy"] {
        assert_eq!(capabilities(&link_alone(&object, options).1).len(), 1, "{options}");
    }
}

#[test]
fn purecap_and_other_objects_do_not_mix() {
    let scratch = board();
    scratch.assemble("plain.o", ".global main; main: ret");
    scratch
        .link_fails("-T board.ld start.o plain.o")
        .says("plain.o: cannot be linked with start.o")
        .says("purecap");
}

#[test]
fn a_hybrid_image_has_both_kinds_of_pointer_and_an_exact_pcc() {
    let (scratch, mut object) = (board(), Object::hybrid());
    object.section(".text", "ax", 4).function(
        "sandbox",
        State::C64,
        &[Op::Got("value".into()), Op::Jump("service".into())],
    );
    object
        .label("$d")
        .zeros(0x10_0000)
        .section(".data", "aw", 16)
        .capability("entry", "sandbox", 0)
        .variable("value", 4);
    scratch.write("main.o", object.finish());
    scratch.assemble(
        "plain.o",
        ".global _start, service; .type service, %function
        _start: bl sandbox; service: adrp x0, :got:value; ldr x0, [x0, :got_lo12:value]; ret
        .data; address: .xword sandbox",
    );
    let image = scratch
        .link("-T board.ld plain.o main.o --deny=all --no-warn-rwx-segments --verify=bounds");
    let (sandbox, service) = (image.symbol("sandbox").value & !1, image.address("service"));
    assert_eq!(image.flags, 0);
    assert_eq!(follow(&image, image.address("_start"), State::A64), (sandbox, State::C64));
    assert_eq!(follow(&image, sandbox + 8, State::C64), (service, State::A64));
    assert_eq!(image.number_at(image.address("address"), 8), sandbox | 1);
    let slot = page_at(&image, service, State::A64)
        + 8 * u64::from(image.word_at(service + 4) >> 10 & 0xfff);
    assert_eq!(image.number_at(slot, 8), image.address("value"));
    assert_eq!(capability_in(&image, slot_loaded_at(&image, sandbox)).length, 4);
    assert_eq!(capability_at(&image, "entry").top(), image.section(".data").address);
    check_image(&scratch, &image).succeeds();
}

#[test]
fn the_halves_of_a_got_load_may_be_of_different_states() {
    let mut object = program();
    let relocated = |word, kind, name: &str| Op::Relocated(word, kind, name.into());
    let capability = [relocated(0x9000_0001, 311, "value"), relocated(0xc240_0021, 57352, "value")];
    let integer = [relocated(0x9000_0001, 311, "other"), relocated(0xf940_0021, 312, "other")];
    object.function("load", State::A64, &[capability, integer].concat());
    object.section(".data", "aw", 4).variable("value", 4).variable("other", 4);
    // The linker's two GOTs end up on different pages.
    let (image, _) =
        link(&board(), &object, &BOARD.replace(".got          :", ".got : SUBALIGN(4096)"), "");
    let slot = |at: u64, scale: u64| {
        page_at(&image, at, State::A64) + scale * u64::from(image.word_at(at + 4) >> 10 & 0xfff)
    };
    assert_eq!(capability_in(&image, slot(image.address("load"), 16)).base, image.address("value"));
    assert_eq!(image.number_at(slot(image.address("load") + 8, 8), 8), image.address("other"));
}

#[test]
fn a_label_has_the_state_of_its_mapping_symbol() {
    let mut object = Object::purecap();
    object.section(".text", "ax", 4).function(
        "main",
        State::C64,
        &[Op::Call("same".into()), Op::Call("other".into())],
    );
    object
        .section(".text.more", "ax", 4)
        .label("same")
        .code(State::C64, &[RETURN])
        .label("other")
        .code(State::A64, &[RETURN]);
    let (image, _) = link(&board(), &object, BOARD, "");
    let main = image.symbol("main").value & !1;
    assert_eq!(follow(&image, main, State::C64), (image.address("same"), State::C64));
    assert_eq!(follow(&image, main + 4, State::C64), (image.address("other"), State::A64));
}

fn dynamic_tag(image: &Elf, tag: u64) -> u64 {
    let rows = (image.section(".dynamic").address..image.section(".dynamic").end()).step_by(16);
    rows.into_iter()
        .find(|&row| image.number_at(row, 8) == tag)
        .map(|row| image.number_at(row + 8, 8))
        .unwrap()
}

#[test]
fn a_static_pie_lists_its_capabilities_for_the_loader() {
    const DT_RELA: u64 = 7;
    let mut object = start_up(Object::purecap(), &["__rela_dyn_start", "__rela_dyn_end"]);
    object
        .section(".text.more", "ax", 4)
        .function("load", State::C64, &[Op::Got("large".into()), Op::Call("absent".into())])
        .weak("absent");
    object.section(".data.address", "aw", 8).label("address").relocate(257, "value", 0).zeros(8);
    object
        .section(".bss.flag", "awb", 1)
        .zeros(1)
        .section(".bss.large", "awb", 1)
        .variable("large", 0x2000_0001);
    for script in ["", "-m aarch64linux -z now", "-T board.ld"] {
        let (scratch, image) = link_alone(
            &object,
            &format!("-static -pie --no-dynamic-linker -z text --deny=inexact-bounds {script}"),
        );
        let table = image.section(".rela.dyn");
        assert_eq!(
            [DT_RELA, DT_RELA + 1].map(|tag| dynamic_tag(&image, tag)),
            [table.address, 3 * 24],
            "{script}"
        );
        assert_eq!(
            ["__rela_dyn_start", "__rela_dyn_end"].map(|name| image.address(name)),
            [table.address, table.end()]
        );
        assert!(
            image
                .bytes_of(table)
                .chunks(24)
                .any(|row| row[..8] == image.address("address").to_le_bytes()
                    && row[8..10] == 1027u16.to_le_bytes())
        );
        let large = capability_in(&image, slot_loaded_at(&image, image.symbol("load").value & !1));
        assert_eq!((large.base, large.length), (image.address("large"), 0x2004_0000));
        // Wherever a loader puts it, the bounds stay exact.
        assert!(image.loads().iter().any(|segment| segment.alignment >= 0x4_0000));
        assert!(script == "-T board.ld" || image.kind == elf::ET_DYN);
        check_image(&scratch, &image).succeeds();
    }
    let scratch = board();
    scratch.write("main.o", object.finish());
    scratch.link_fails("-shared main.o").says("-shared is not supported for Morello");
    scratch.link_fails("-pie main.o --defsym=value=0x1000").says("`value': it is absolute");
}

/// `main` runs the resolver as start-up code would, and then calls the function in two ways.
fn with_ifunc() -> Object {
    let low = |word, name: &str| Op::Relocated(word, 277, name.into());
    let page =
        |register: u32, name: &str| Op::Relocated(0x9080_0000 | register, 57349, name.into());
    let mut object = Object::purecap();
    #[rustfmt::skip]
    let main = [
        Op::Raw(0xc2c1_d3d3),                                          // mov c19, c30
        page(1, "__rela_iplt_start"), low(0x0200_0021, "__rela_iplt_start"),
        Op::Raw(0xf940_0022), Op::Raw(0xf940_0823),                    // ldr x2, [c1]; ldr x3, [c1, #16]
        Op::Raw(0xc2c2_4394),                                          // scvalue c20, c28, x2
        Op::Raw(0xf940_0282), Op::Raw(0x8b03_0042),                    // ldr x2, [c20]; add x2, x2, x3
        Op::Raw(0xc2c2_4361), Op::Raw(0xc2c2_3020),                    // scvalue c1, c27, x2; blr c1
        Op::Raw(0xc200_0281),                                          // str c1, [c20]
        Op::Raw(0xd280_0040), Op::Call("pick".into()),                 // mov x0, #2
        Op::Got("pick".into()), Op::Raw(0xc2c2_3020),                  // blr c1
        Op::Raw(0xb400_0040), Op::Jump("fail".into()),                 // cbz x0, past it
        Op::Raw(0xc2c2_5260),                                          // ret c19
    ];
    object.section(".text", "ax", 4).function("main", State::C64, &main);
    object
        .define("pick", elf::STT_GNU_IFUNC, 0, 1)
        .code(State::C64, &[Op::Got("decrement".into()), RETURN]);
    object.function("decrement", State::C64, &[Op::Raw(0xd100_0400), RETURN]);
    object.section(".data", "aw", 16).capability("pointer", "pick", 0);
    object
}

#[test]
fn an_ifunc_is_its_plt_entry_everywhere() {
    for options in ["", "--local-caprelocs=legacy", "-pie --no-dynamic-linker"] {
        let scratch = board();
        let (image, _) = link(&scratch, &with_ifunc(), BOARD, options);
        let (main, entry) = (image.symbol("main").value & !1, image.section(".iplt").address);
        assert_eq!(follow(&image, main + 48, State::C64), (entry, State::C64));
        assert_eq!(capability_in(&image, slot_loaded_at(&image, main + 52)).address(), entry | 1);
        assert_eq!(capability_at(&image, "pointer").address(), entry | 1);
        let resolver = capability_in(&image, slot_loaded_at(&image, entry));
        assert_eq!(
            (resolver.is_resolver, resolver.address(), resolver.kind),
            (true, image.symbol("pick").value | 1, "rx")
        );
        assert_eq!(image.number_at(image.address("__rela_iplt_start"), 8), resolver.slot);
        scratch.tenon("verify image.elf").never_says("capability");
    }
}

#[test]
#[cfg_attr(not(morello_qemu), ignore = "needs MORELLO_QEMU")]
fn an_ifunc_runs_on_the_emulator() {
    let scratch = board();
    passes_on_emulator(&scratch, &link(&scratch, &with_ifunc(), BOARD, "").0);
}

#[test]
fn a_large_thread_local_variable_is_aligned_from_the_thread_pointer() {
    let mut object = Object::purecap();
    let load = [
        Op::Relocated(0x9080_0000, 57603, "large".into()),
        Op::Relocated(0x0200_0000, 57604, "large".into()),
    ];
    object.section(".text", "ax", 4).function("main", State::C64, &load);
    for (name, section, flags, size) in [
        ("first", ".tdata", "awT", 1),
        ("large", ".tbss", "awTb", 0x10_0001),
        ("last", ".tbss", "awTb", 1),
    ] {
        object.section(section, flags, 1).define(name, elf::STT_TLS, size, 0).zeros(size);
    }
    let (image, _) = link(&board(), &object, BOARD, "--deny=all");
    let main = image.symbol("main").value & !1;
    let pair = page_at(&image, main, State::C64) + u64::from(image.word_at(main + 4) >> 10 & 0xfff);
    assert_eq!([0, 8].map(|offset| image.number_at(pair + offset, 8)), [2 * 512, 0x10_0001]);
    assert_eq!(image.symbol("last").value - image.symbol("large").value, 0x10_0200);
}

#[test]
fn unwind_tables_of_c64_code_are_indexed() {
    let mut object = program();
    // A CIE with the augmentation "zRC", and an FDE for `main`.
    object
        .section(".eh_frame", "a", 8)
        .bytes(b"\x14\0\0\0\0\0\0\0\x01zRC\0\x04\x78\xe4\x01\x1b\0\0\0\0\0\0")
        .bytes(b"\x14\0\0\0\x1c\0\0\0");
    object.relocate(261, "main", 0).bytes(&[0, 0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
    let (image, run) = link(
        &board(),
        &object,
        include_str!("../../ldscripts/morello.ld"),
        "--eh-frame-hdr --gc-sections",
    );
    let header = image.section(".eh_frame_hdr").address;
    assert_eq!(image.word_at(header + 8), 1, "{run}");
    assert_eq!(
        header.wrapping_add_signed((image.word_at(header + 12) as i32).into()),
        image.symbol("main").value & !1
    );
}

#[test]
fn a_partial_link_changes_nothing() {
    let scratch = board();
    for case in ["globals", "tls"] {
        let main = kit_path("cases").join(case).join("main.o");
        scratch.tenon(["-r", main.to_str().unwrap(), "-o", "part.o"]).succeeds();
        let direct = scratch.flash_bytes(&scratch.link([
            "-T",
            "board.ld",
            "start.o",
            main.to_str().unwrap(),
        ]));
        assert_eq!(
            scratch.flash_bytes(&scratch.link("-T board.ld start.o part.o")),
            direct,
            "{case}"
        );
    }
}

#[test]
fn what_cannot_work_is_refused() {
    type Case = (fn(&mut Object) -> &mut Object, &'static str, &'static str);
    let cases: [Case; 8] = [
        (|it| it.zeros(8).capability("slot", "value", 0), "", "is not a multiple of 16"),
        (|it| it.capability("slot", "value", -1), "", "addend of -1 is outside its 16 bytes"),
        (|it| it.capability("slot", "missing", 0), "", "undefined reference to `missing'"),
        (|it| it.relocate(CAPINIT, "value", 0).zeros(8), "", "R_MORELLO_CAPINIT"),
        (
            |it| it.label("bare").relocate(CAPINIT, "bare", 0).zeros(8).bytes(&[0xff; 8]),
            "",
            "too large",
        ),
        (
            |it| it.capability("slot", "value", 0),
            ".lost (NOLOAD) : { *(.slots) }",
            "`.lost' is not loaded",
        ),
        (|it| it.relocate(57616, "value", 0).zeros(4), "", "R_MORELLO_TLSIE_ADR_GOTTGOT_PAGE20"),
        (
            |it| {
                it.section(".far", "ax", 4).function("far", State::C64, &[Op::Jump("main".into())])
            },
            ".far 0x100000000 : { *(.far) }",
            "R_MORELLO_ADR_PREL_PG_HI20",
        ),
    ];
    let scratch = board();
    for (fill, rest, message) in cases {
        let mut object = program();
        fill(object.section(".slots", "aw", 16).variable("value", 16));
        scratch.write("main.o", object.finish());
        scratch.write("link.ld", script_with(rest));
        scratch.link_fails("-T link.ld start.o main.o").says(message);
    }
    scratch.write("main.o", program().finish());
    scratch.write("link.ld", "SECTIONS { /DISCARD/ : { *(.rela*) } }");
    scratch.link_fails("-T link.ld start.o main.o").says("the script discards `.rela.dyn'");
}
