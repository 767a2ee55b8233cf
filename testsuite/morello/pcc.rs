//! The PCC covers what C64 code reads relative to the program counter, and no variable.

use object::elf;

use super::image::{Capability, capabilities, capability_at, slot_loaded_at};
use super::object::{Object, Op, RETURN, State, address_of, load_from};
use super::{board, check_image, link, passes_on_emulator, script_with};
use crate::harness::{Elf, Scratch};

const BOARD: &str = include_str!("kit/runtime/board.ld");
const PT_CHERI_PCC: elf::ProgramType = elf::ProgramType(0x6434_8450);
const READ_WORD: Op = Op::Raw(0xb940_0020); // ldr w0, [c1]
const WRITE_WORD: Op = Op::Raw(0xb900_0020); // str w0, [c1]

/// As from Clang: `main` loads capabilities to `before` and `after` from pools that lie among them.
/// Its size makes the PCC's granule 32 bytes.
fn with_pools(name: &str) -> Object {
    let mut object = Object::purecap();
    let code = [&load_from("pool")[..], &[READ_WORD], &load_from("second"), &[WRITE_WORD, RETURN]];
    object.section(".text", "ax", 4).function("main", State::C64, &code.concat());
    object.label("$d").zeros(0x1_0000);
    object.section(".data", "aw", 4).variable("before", 4);
    object.section(name, "aw", 16).capability("pool", "before", 0);
    object.section(".data.after", "aw", 4).variable("after", 4);
    object.section(name, "aw", 16).capability("second", "after", 0);
    object
}

/// Flash and RAM, with `ram` as the sections in the latter before `.bss`.
fn flash_and_ram(ram_origin: u64, ram: &str) -> String {
    format!(
        "MEMORY {{
          FLASH (rx) : o = 0x40200000, l = 1M
          RAM (rw) : o = {ram_origin:#x}, l = 1M
        }}
        SECTIONS {{
          .text : {{ *(.text.start) *(.text*) }} > FLASH
          .rela.dyn : {{ *(.rela.dyn) }} > FLASH
          __cap_relocs : {{ *(__cap_relocs) }} > FLASH
          {ram}
          .bss : {{ *(.bss*) }} > RAM
        }}"
    )
}

fn pcc(image: &Elf) -> Capability {
    let main = image.symbol("main").value;
    *capabilities(image).iter().find(|it| it.kind == "rx" && it.address() == main).unwrap()
}

fn covers(image: &Elf, name: &str) -> bool {
    (pcc(image).base..pcc(image).top()).contains(&image.address(name))
}

#[track_caller]
fn assert_pools_only(image: &Elf, context: &str) {
    let names = ["pool", "second", "before", "after", "stack"];
    assert_eq!(
        names.map(|name| covers(image, name)),
        [true, true, false, false, false],
        "{context}"
    );
    assert_eq!(slot_loaded_at(image, image.symbol("main").value & !1), image.address("pool"));
    assert_eq!(capability_at(image, "pool").base, image.address("before"), "{context}");
    let header = image.segments.iter().find(|it| it.kind == PT_CHERI_PCC).unwrap();
    assert_eq!((header.address, header.memory_size), (pcc(image).base, pcc(image).length));
}

fn each_loaded_in_place(mut test: impl FnMut(&Scratch, &Elf, &str)) {
    let no_got = "SECTIONS {
      . = 0x40200000;
      .text : { *(.text.start) *(.text) }
      .rela.dyn : { *(.rela.dyn) }
      data_start = .;
      .data : { *(.data .data.after) }
      .bss : { *(.bss*) }
    }";
    let between = script_with(".more : { *(.data.after) } .data : { *(.data) *(.data.*) }");
    let scratch = board();
    for script in [BOARD, include_str!("../../ldscripts/morello.ld"), no_got, &between] {
        for name in [".data.rel.ro", ".data.literals", ".literals"] {
            let (image, _) =
                link(&scratch, &with_pools(name), script, "--deny=all --verify=bounds");
            test(&scratch, &image, &format!("{name} with {script}"));
        }
    }
}

#[test]
fn pools_of_any_name_are_covered_under_any_script() {
    each_loaded_in_place(|_, image, context| {
        assert_pools_only(image, context);
        let announced = image.find_symbol("data_start");
        assert!(announced.is_none_or(|it| it.value == image.section(".data").address), "{context}");
    });
    let scratch = board();
    check_image(&scratch, &link(&scratch, &with_pools(".data.rel.ro"), BOARD, "").0).succeeds();
}

#[test]
#[cfg_attr(not(morello_qemu), ignore = "needs MORELLO_QEMU")]
fn pools_are_read_on_the_emulator() {
    each_loaded_in_place(|scratch, image, _| passes_on_emulator(scratch, image));
}

#[test]
fn what_start_up_code_copied_it_still_copies() {
    let data =
        ".data : { copy_from = .; *(.data) . = ALIGN(4); *(.data*) copy_to = .; } > RAM AT> FLASH";
    let scratch = board();
    for got in ["", ".got : { *(.got*) } > RAM AT> FLASH"] {
        let script = flash_and_ram(0x4030_0000, &format!("{got} {data}"));
        let strategies =
            ["pack", "call-graph", "optimal"].map(|it| format!("--layout-strategy={it}"));
        let stable = "--layout-strategy=stable --previous-layout=old.json";
        let others = [
            "--report=old.json",
            stable,
            "-Oz --gc-sections -e _start",
            "--local-caprelocs=legacy",
        ];
        for options in others.into_iter().chain(strategies.iter().map(String::as_str)) {
            let options =
                format!("{options} --deny=writable-in-pcc --verify=bounds --print-capabilities");
            let (image, run) = link(&scratch, &with_pools(".data.rel.ro"), &script, &options);
            assert_pools_only(&image, &options);
            run.says("ends the PCC inside `.data'");
            let copied = image.address("copy_from")..image.address("copy_to");
            let needs_copy = |it: &&Capability| got.is_empty() || it.kind == "rw";
            assert!(
                capabilities(&image).iter().filter(needs_copy).all(|it| copied.contains(&it.slot))
            );
            assert_eq!(pcc(&image).top(), image.address("before").min(image.address("after")));
        }
    }
}

#[test]
fn below_the_code_pools_come_last() {
    let ram = ".stack : { *(.bss*) } > RAM
        .data : { *(.data .data.*) } > RAM AT> FLASH
        .got : { *(.got*) } > RAM AT> FLASH";
    let script = flash_and_ram(0x4010_0000, ram);
    let (image, _) = link(&board(), &with_pools(".data.rel.ro"), &script, "--deny=writable-in-pcc");
    assert_pools_only(&image, "");
    assert_eq!(pcc(&image).base, image.address("pool"));
}

#[test]
fn below_the_code_an_orphan_got_is_copied_too() {
    let ram = ".stack : { *(.bss*) } > RAM
        .data : { copy_from = .; *(.data .data.*) copy_to = .; } > RAM AT> FLASH";
    let script = flash_and_ram(0x4010_0000, ram);
    let (image, _) = link(&board(), &with_pools(".data.rel.ro"), &script, "--deny=writable-in-pcc");
    assert_pools_only(&image, "");
    let copied = image.address("copy_from")..image.address("copy_to");
    assert!(capabilities(&image).iter().all(|it| copied.contains(&it.slot)));
}

#[test]
fn variables_between_code_and_pools_are_an_error_wherever_the_got_is() {
    let got_last = "SECTIONS {
      . = 0x40200000;
      .text : { *(.text*) }
      .data : { *(.data*) }
      .got : { *(.got*) }
      .bss : { *(.bss*) }
    }";
    let all_in_one = "SECTIONS { . = 0x40200000; .all : { *(.text*) *(.data*) *(.bss*) } }";
    let ram_first = flash_and_ram(0x4010_0000, ".data : { *(.got*) *(.data*) } > RAM AT> FLASH");
    let scratch = board();
    scratch.write("main.o", with_pools(".data.rel.ro").finish());
    for (script, advice) in [
        (got_last, "place `.data' after `.got'"),
        (all_in_one, "place `.all' after"),
        (&ram_first, "place `.bss' before `.data'"),
    ] {
        scratch.write("link.ld", script);
        scratch.link_fails("-T link.ld start.o main.o").says("[writable-in-pcc]").says(advice);
    }
}

#[test]
fn code_may_share_its_only_output_section_with_variables() {
    let script = "SECTIONS {
      . = 0x40200000;
      .rela.dyn : { *(.rela.dyn) }
      .all : { *(.text*) *(.got*) *(.data*) *(.bss*) }
    }";
    let (image, _) = link(&board(), &with_pools(".data.rel.ro"), script, "--deny=writable-in-pcc");
    assert_pools_only(&image, "");
}

#[test]
fn a_script_that_cannot_work_is_told_what_to_change_and_that_works() {
    let section =
        |name: &str, contents: &str| format!("{name} : {{ {contents} }} > RAM AT> FLASH\n");
    let (got, mixed) = (section(".got", "*(.got*)"), section(".data", "*(.data .data.*)"));
    let pools = section(".pools", "*(.data.rel.ro)");
    let plain = section(".data", "*(.data .data.after)");
    let parted = section(".data", "*(.data) marker = .; *(.data.*)");
    let scratch = board();
    for (wrong, advice, right) in [
        (format!("{mixed}{got}"), "place `.data' after `.got'", format!("{got}{mixed}")),
        (
            format!("{got}{plain}{pools}"),
            "place `.data' after `.pools'",
            format!("{got}{pools}{plain}"),
        ),
        (
            format!("{got}{parted}"),
            "`*(.data.rel.ro .data.rel.ro.*)` through the PCC; put that pattern before all writable data",
            format!("{got}{pools}{parted}"),
        ),
    ] {
        let object = with_pools(".data.rel.ro");
        let (image, _) =
            link(&scratch, &object, &flash_and_ram(0x4030_0000, &wrong), "--allow=writable-in-pcc");
        assert!(covers(&image, "pool") && covers(&image, "second"));
        scratch.link_fails("-T link.ld start.o main.o").says("4 bytes of `before'").says(advice);
        let (image, _) =
            link(&scratch, &object, &flash_and_ram(0x4030_0000, &right), "--deny=writable-in-pcc");
        assert_pools_only(&image, advice);
    }
}

#[test]
fn only_what_is_read_is_covered() {
    let after_address = |words: &[u32]| {
        let rest = words.iter().map(|&word| Op::Raw(word));
        address_of("value").into_iter().chain(rest).collect::<Vec<_>>()
    };
    let at_value = |word, kind| Op::Relocated(word, kind, "value".into());
    #[rustfmt::skip]
    let cases = [
        (true, after_address(&[0xb940_0020])),                           // ldr w0, [c1]
        (true, after_address(&[0x3dc0_0020])),                           // ldr q0, [c1]
        (true, after_address(&[0x42c0_0c22])),                           // ldp c2, c3, [c1]
        (true, after_address(&[0xc2c2_3822, 0xb940_0040])),              // scbnds c2, c1, #4; ldr w0, [c2]
        (true, after_address(&[0xc2c0_5022, 0xa262_7820])),              // gcvalue x2, c1; ldr c0, [c1, x2, lsl #4]
        (true, after_address(&[0xc2c1_d033, 0xd280_0001, 0xc240_0662])), // mov c19, c1; mov x1, #0; ldr c2, [c19, #16]
        (true, after_address(&[0xb400_0063, 0xd280_0001, 0xc2c2_53c0, 0xb940_0020])), // cbz x3 past `mov x1, #0; ret`; ldr w0, [c1]
        (true, after_address(&[])),                                      // returned
        (true, vec![at_value(0x8200_0001, 57348)]),                      // ldr c1, value
        (true, vec![at_value(0x1800_0000, 273)]),                        // ldr w0, value
        (true, vec![at_value(0x1000_0001, 274), READ_WORD]),             // adr c1, value
        (false, after_address(&[0xc2c1_4381, 0xb940_0020])),             // scvalue c1, c28, x1; ldr w0, [c1]
        (false, after_address(&[0xc2c5_9021, 0xb900_0020])),             // cvtd c1, x1; str w0, [c1]
        (false, after_address(&[0x8260_0c20])),                          // ldr x0, [x1]
        (false, after_address(&[0xd518_2001])),                          // msr ttbr0_el1, x1
        (false, after_address(&[0xd280_0001, 0xb940_0020])),             // mov x1, #0; ldr w0, [c1]
    ];
    let scratch = board();
    for (is_read, code) in cases {
        let mut object = Object::purecap();
        object.section(".text", "ax", 4).function(
            "main",
            State::C64,
            &[code.clone(), vec![RETURN]].concat(),
        );
        object.section(".data", "aw", 4).variable("secret", 4);
        object.section(".data.value", "aw", 16).variable("value", 32);
        let (image, _) = link(&scratch, &object, BOARD, "--deny=all");
        assert_eq!(
            [covers(&image, "value"), covers(&image, "secret")],
            [is_read, false],
            "{code:x?}"
        );
    }
}

#[test]
fn a_variable_that_code_reads_directly_is_covered_and_reported() {
    let (scratch, mut object) = (board(), Object::purecap());
    let code = [&address_of("value")[..], &[READ_WORD, Op::Got("value".into()), RETURN]].concat();
    object.section(".text", "ax", 4).function("main", State::C64, &code);
    object.section(".data", "aw", 4).variable("secret", 4);
    object.section(".data.value", "aw", 4).variable("value", 4);
    let (image, run) = link(&scratch, &object, BOARD, "");
    assert_eq!([covers(&image, "value"), covers(&image, "secret")], [true, false]);
    run.says("code reads `value' relative to the program counter").never_says("place `");
    scratch.write("main.o", object.variable("key", 4).finish());
    scratch.link_fails("-T link.ld start.o main.o").says("this exposes `key'");
}

#[test]
fn what_start_up_code_hands_on_or_writes_stays_outside() {
    let (scratch, mut object) = (board(), Object::purecap());
    let code = [
        &address_of("pages")[..],
        &[Op::Call("main".into())],
        &address_of("flag"),
        &[WRITE_WORD, RETURN],
    ];
    object.section(".text.reset", "ax", 4).function("reset", State::C64, &code.concat());
    object.section(".text", "ax", 4).function("main", State::C64, &[RETURN]);
    object.section(".data.pages", "aw", 16).variable("pages", 64);
    object.section(".data.flag", "aw", 4).variable("flag", 4);
    let (image, _) = link(&scratch, &object, BOARD, "-e reset --deny=all");
    assert_eq!(["pages", "flag"].map(|name| covers(&image, name)), [false, false]);
}

#[test]
fn what_no_pcc_can_give_is_reported() {
    let mut object = Object::purecap();
    let code =
        [&address_of("value")[..], &[WRITE_WORD], &address_of("device"), &[READ_WORD, RETURN]];
    object.section(".text", "ax", 4).function("main", State::C64, &code.concat());
    object.section(".data", "aw", 4).variable("value", 4);
    let (image, run) = link(&board(), &object, BOARD, "--defsym=device=0x9000000");
    assert!(!covers(&image, "value"));
    run.says("writes `value' relative to the program counter, but the PCC allows no store")
        .says("0x9000000 is outside the PCC");
}

#[test]
fn tables_and_constants_in_writable_sections_are_covered() {
    let mut object = Object::purecap();
    let code = [&load_from("__init_array_start")[..], &address_of("cases"), &[READ_WORD, RETURN]];
    object.section(".text", "ax", 4).function("main", State::C64, &code.concat());
    object.section(".data", "aw", 4).variable("secret", 4);
    object.section(".rodata", "a", 4).variable("cases", 4);
    object.section(".init_array", "aw", 16).capability("constructor", "main", 0);
    let script = script_with(
        ".init_array : { __init_array_start = .; *(.init_array) }
        .data : { *(.data .rodata) }",
    );
    for script in [&script, include_str!("../../ldscripts/morello.ld")] {
        let (image, _) = link(&board(), &object, script, "--deny=all");
        let names = ["constructor", "cases", "secret"];
        assert_eq!(names.map(|name| covers(&image, name)), [true, true, false]);
    }
}

#[test]
fn the_header_is_written_under_phdrs_where_there_is_room() {
    let script = |headers: &str, start: &str| {
        format!(
            "PHDRS {{ text PT_LOAD {headers}; data PT_LOAD; }}
            SECTIONS {{
              . = 0x40200000 + {start};
              .text : {{ *(.text.start) *(.text) }} :text
              .rela.dyn : {{ *(.rela.dyn) }}
              .got : {{ *(.got*) }} :data
              .data : {{ *(.data .data.*) *(.bss*) }}
            }}"
        )
    };
    let (scratch, object) = (board(), with_pools(".data.rel.ro"));
    for script in [
        script("", "0"),
        script("FILEHDR PHDRS", "SIZEOF_HEADERS"),
        script("FILEHDR PHDRS; pcc PT_CHERI_PCC", "0x100"),
        script("; pcc 0x64348450", "0"),
    ] {
        let (image, _) = link(&scratch, &object, &script, "--deny=writable-in-pcc");
        assert_pools_only(&image, &script);
        assert_eq!(image.segments.len(), 3, "{script}");
    }
    assert_eq!(link(&scratch, &object, &script("FILEHDR PHDRS", "0xb0"), "").0.segments.len(), 2);
}
