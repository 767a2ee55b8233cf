//! What a capability reaches, and what tenon says when that is more than it should.

use super::image::{capabilities, capability_at};
use super::object::{CAPINIT, Object, RETURN, State};
use super::{board, check_image, link, program, script_with};

const ALLOW_INEXACT: &str = "--allow=inexact-bounds";

/// A program with a capability `to_NAME` for each name.
fn pointing_to(names: &[&str]) -> Object {
    let mut object = program();
    object.section(".slots", "aw", 16);
    names.iter().for_each(|name| _ = object.capability(&format!("to_{name}"), name, 0));
    object
}

#[test]
fn an_object_that_shares_its_section_names_what_it_exposes() {
    let (scratch, mut object) = (board(), pointing_to(&["buffer"]));
    object
        .section(".data", "aw", 32)
        .variable("flag", 3)
        .variable("buffer", 100_001)
        .variable("key", 16)
        .variable("salt", 64);
    let (image, _) = link(&scratch, &object, &script_with(".data : { *(.data) }"), ALLOW_INEXACT);
    scratch
        .link_fails("-T link.ld start.o main.o -w")
        .says(ALLOW_INEXACT)
        .says("the bounds of `buffer'")
        .says("3 bytes of `flag' in main.o")
        .says("16 bytes of `key'")
        .says("12 bytes of `salt'")
        .says("-fdata-sections");
    // The table holds what the hardware would round to, so that `scbndse` succeeds.
    let made = capability_at(&image, "to_buffer");
    assert_eq!(
        (made.base, made.length, made.address()),
        (image.address("flag"), 100_032, image.address("buffer"))
    );
}

#[test]
fn rounding_that_exposes_nothing_is_only_a_warning() {
    let mut object = pointing_to(&["buffer"]);
    object.section(".buffer", "aw", 1).variable("buffer", 100_001);
    let script = script_with(".data 0x40300004 : { *(.buffer) } . = ALIGN(32);");
    link(&board(), &object, &script, "").1.says("warning: the bounds of `buffer'");
}

#[test]
fn the_last_object_of_a_section_is_padded_if_its_offset_allows() {
    let (scratch, mut object) = (board(), pointing_to(&["buffer"]));
    object.section(".data", "aw", 1).variable("flags", 64).variable("buffer", 100_001);
    object.section(".data.key", "aw", 1).variable("key", 16);
    let (image, _) =
        link(&scratch, &object, &script_with(".data : { BYTE(1) *(.data .data.*) }"), "--deny=all");
    assert_eq!(capability_at(&image, "to_buffer").top(), image.address("key"));
    check_image(&scratch, &image).succeeds();
}

#[test]
fn an_address_that_the_script_fixes_is_kept() {
    for (placement, name) in [
        (".data 0x40300004 : { start = .;", "buffer"),
        (".data 0x40300000 : { . = 4;", "buffer"),
        (".data 0x40300004 : { start = .;", "start"),
    ] {
        let mut object = pointing_to(&[name]);
        object
            .section(".buffer", "aw", 1)
            .variable("buffer", 100_001)
            .section(".key", "aw", 1)
            .variable("key", 16);
        let scratch = board();
        let (image, _) = link(
            &scratch,
            &object,
            &script_with(&format!("{placement} *(.buffer) }} .key : {{ *(.key) }}")),
            ALLOW_INEXACT,
        );
        assert_eq!(image.address("buffer"), 0x4030_0004);
        scratch
            .link_fails("-T link.ld start.o main.o")
            .says("16 bytes of `key'")
            .says("the script fixes its address; make that a multiple of 32");
    }
}

#[test]
fn an_address_that_follows_the_layout_is_rounded_up() {
    let mut object = pointing_to(&["table_start"]);
    object.section(".table", "aw", 1).zeros(0x12345);
    let script =
        script_with(".byte : { BYTE(1) } .table ALIGN(4) : { table_start = .; *(.table) }");
    let (image, _) = link(&board(), &object, &script, "--deny=inexact-bounds");
    let made = capability_at(&image, "to_table_start");
    assert_eq!(
        (made.base, made.length),
        (image.section(".byte").end().next_multiple_of(32), 0x12360)
    );
}

#[test]
fn a_heap_in_the_middle_of_a_section_is_aligned_but_the_end_of_a_table_is_not() {
    let mut object = pointing_to(&["heap_start", "table_end"]);
    object.section(".table", "aw", 1).zeros(5);
    let script = script_with(
        ".heap : { table = .; *(.table) table_end = .; heap_start = .; . += 0x100001; }",
    );
    let scratch = board();
    let (image, _) = link(&scratch, &object, &script, "--deny=all");
    let heap = capability_at(&image, "to_heap_start");
    assert_eq!(
        (heap.base % 512, heap.base, heap.top()),
        (0, image.address("heap_start"), image.section(".heap").end())
    );
    assert_eq!(image.address("table_end") - image.address("table"), 5);
    assert_eq!(capability_at(&image, "to_table_end").length, 0);
    // Nothing says that this one starts or ends anything.
    scratch.write(
        "link.ld",
        script
            .replace("table_end = .", "middle = .; table_end = middle")
            .replace("table =", "rows ="),
    );
    scratch
        .link_fails("-T link.ld start.o main.o")
        .never_says("`heap_start'")
        .says("the bounds of `table_end'")
        .says("put `. = ALIGN(512);` before it");
}

#[test]
fn a_start_symbol_spans_the_next_section_and_moves_with_it() {
    let places =
        ["} __heap_start = .;", "__heap_start = .; }", "} . = ALIGN(4); __heap_start = .;"];
    for place in places {
        let mut object = pointing_to(&["__heap_start", "first"]);
        object.section(".first", "aw", 1).zeros(0x4001).section(".heap", "awb", 1).zeros(0x12_3456);
        let rest = format!(
            ".first : {{ first = .; *(.first) {place} .heap : {{ *(.heap) }} size = ADDR(.heap) + SIZEOF(.heap) - __heap_start;"
        );
        let (image, _) = link(&board(), &object, &script_with(&rest), "--deny=all --verify=bounds");
        let (heap, made) = (image.section(".heap"), capability_at(&image, "to___heap_start"));
        assert_eq!((made.base, made.length, made.offset), (heap.address, 0x12_3600, 0), "{place}");
        assert_eq!(
            (image.address("__heap_start"), image.address("size")),
            (heap.address, heap.size),
            "{place}"
        );
    }
}

#[test]
fn the_start_of_an_empty_table_spans_nothing() {
    let tables = [
        ".first : { BYTE(1) __list_start = .; *(.list) __list_end = .; }",
        ".list : { __list_start = .; *(.list) __list_end = .; }",
        "__list_start = .; .list : { *(.list) } __list_end = .;",
    ];
    for table in tables {
        let mut object = pointing_to(&["__list_start"]);
        object.section(".secret", "aw", 1).zeros(0x12345);
        let (image, _) = link(
            &board(),
            &object,
            &script_with(&format!("{table} .secret : {{ *(.secret) }}")),
            "",
        );
        assert_eq!(capability_at(&image, "to___list_start").length, 0, "{table}");
        assert_eq!(image.address("__list_start"), image.address("__list_end"), "{table}");
    }
}

#[test]
fn padding_is_not_between_start_and_stop() {
    let mut object = pointing_to(&["__start_rows", "__stop_rows"]);
    object.section("rows", "aw", 1).zeros(3 * 0x7001);
    let (image, _) = link(&board(), &object, &script_with("rows : { *(rows) }"), "--deny=all");
    let (start, stop) =
        (capability_at(&image, "to___start_rows"), capability_at(&image, "to___stop_rows"));
    assert_eq!((start.length, stop.address() - start.base, stop.length), (0x15020, 3 * 0x7001, 0));
}

#[test]
fn a_symbol_without_a_size_takes_the_hint() {
    let mut object = pointing_to(&["text"]);
    for (label, target) in [("hinted", "text"), ("sized", "object"), ("device", "UART")] {
        object.label(label).relocate(CAPINIT, target, 2).zeros(8).bytes(&12u64.to_le_bytes());
    }
    object.section(".rodata", "a", 1).label("text").zeros(12).variable("object", 5);
    let (image, run) =
        link(&board(), &object, include_str!("kit/runtime/board.ld"), "--defsym=UART=0x9000000");
    let made = ["to_text", "hinted", "sized", "device"]
        .map(|label| capability_at(&image, label))
        .map(|it| (it.length, it.kind));
    assert_eq!(made, [(12, "r"), (12, "r"), (5, "r"), (12, "rw")]);
    run.says("`UART' is absolute");
}

#[test]
fn a_label_without_a_size_runs_to_the_next_symbol() {
    let names = ["first", "second", "alias", "rows_start", "rows_end", "last", "nothing", "heap"];
    let mut object = pointing_to(&names);
    object.section(".rodata", "a", 1).label("first").zeros(3).label("second").zeros(5);
    object.label("alias").variable("object", 7);
    object.label("rows_start").variable("row", 4).variable("next_row", 4).label("rows_end");
    object.label("last").zeros(2).label("nothing");
    let script = include_str!("kit/runtime/board.ld").replace("*(COMMON) }", "} heap = .;");
    let (image, run) = link(&board(), &object, &script, "");
    let lengths = names.map(|name| capability_at(&image, &format!("to_{name}")).length);
    assert_eq!(lengths, [3, 5, 7, 8, 0, 2, 0, 0]);
    run.says("`first' has no size, so the capability to it has length 3")
        .says("`nothing' has no size, so the capability to it has length 0")
        .says("`heap' has no size")
        .never_says("`rows_");
}

#[test]
fn a_constant_is_read_only_wherever_it_lands() {
    let names = ["table", "local", "alias", "variable"];
    let mut object = pointing_to(&names);
    object.section(".data.rel.ro", "aw", 16).variable("table", 16);
    object.section(".data.rel.ro.local.more", "aw", 16).variable("local", 16);
    object.section(".data.rel.rows", "aw", 16).variable("variable", 16);
    for rest in
        [".data : { *(.data .data.*) }", ".constants : { *(.data.rel.ro .data.rel.ro.*) }", ""]
    {
        for table in ["elf", "legacy"] {
            let options = format!("--local-caprelocs={table} --defsym=alias=table");
            let (image, _) = link(&board(), &object, &script_with(rest), &options);
            let kinds = names.map(|name| capability_at(&image, &format!("to_{name}")).kind);
            assert_eq!(kinds, ["r", "r", "r", "rw"], "{rest}");
        }
    }
}

#[test]
fn writable_data_inside_the_pcc_is_named() {
    let mut object = program();
    object
        .section(".data", "aw", 4)
        .variable("password", 8)
        .section(".rodata", "a", 1)
        .zeros(0x10_0001);
    let between = script_with(".data : { *(.data) } .rodata : { *(.rodata) }");
    link(&board(), &object, &between, "")
        .1
        .says("writable section `.data'")
        .says("8 bytes of `password'")
        .says("place `.data' after `.rodata'");
    let in_rounding =
        script_with(".rodata 0x40210000 : { *(.rodata) } .data 0x40310004 : { *(.data) }");
    link(&board(), &object, &in_rounding, "")
        .1
        .says("8 bytes of `password'")
        .says("move `.data' out of them");
    let with_got = "SECTIONS { .text 0x1000 : { *(.text*) *(.rodata) } .data : { *(.got*) *(.data) } .bss : { *(.bss*) } }";
    let (image, _) = link(&board(), &object, with_got, "--deny=writable-in-pcc");
    assert_eq!(capabilities(&image)[0].top(), image.address("password"));
}

#[test]
fn the_pcc_keeps_out_a_section_that_is_placed_by_its_neighbours_size() {
    let mut object = program();
    object.label("$d").zeros(0x10_0000).section(".data", "aw", 4).variable("password", 8);
    let script = script_with(".data ADDR(.got) + SIZEOF(.got) : { *(.data) }");
    let (image, _) = link(&board(), &object, &script, "--deny=all");
    assert_eq!(capabilities(&image)[0].top(), image.address("password"));
}

#[test]
fn a_got_in_flash_is_reported() {
    let script = "MEMORY { FLASH (rx) : o = 0x1000, l = 1M  RAM (rw) : o = 0x200000, l = 1M }
        SECTIONS { .text : { *(.text*) } > FLASH  .got : { *(.got*) } > FLASH  .bss : { *(.bss*) } > RAM }";
    link(&board(), &program(), script, "")
        .1
        .says("stores capabilities in `.got', but region `FLASH' is not writable");
}

#[test]
fn sections_that_are_copied_as_one_keep_their_distance() {
    let mut object = pointing_to(&["__start_rows"]);
    object.section(".data", "aw", 1).zeros(1).section("rows", "aw", 1).zeros(0x10_0001);
    let script = "MEMORY { FLASH : o = 0x1000, l = 2M  RAM : o = 0x400000, l = 2M }
        SECTIONS { .text : { *(.text*) } > FLASH  .rela.dyn : { *(.rela.dyn) } > FLASH
          .got : { *(.got*) } > RAM AT> FLASH  .data : { *(.data) } > RAM AT> FLASH  rows : { *(rows) } > RAM AT> FLASH
          .slots : { *(.slots) } > RAM AT> FLASH  .bss : { *(.bss*) } > RAM }";
    let (image, _) = link(&board(), &object, script, "--deny=writable-in-pcc");
    let distances =
        [".got", ".data", "rows"].map(|name| image.section(name)).map(|it| it.address - it.lma);
    assert_eq!(distances, [distances[0]; 3]);
    assert_eq!(capabilities(&image)[0].top(), image.section(".data").address);
}

#[test]
fn a_script_that_cannot_settle_names_what_moves() {
    let (scratch, mut object) = (board(), pointing_to(&["start"]));
    object.section(".table", "aw", 1).zeros(0x4001);
    scratch.write("main.o", object.finish());
    scratch.write(
        "link.ld",
        script_with(".table : { start = .; *(.table) . = MAX(., SIZEOF(.table) + 1); }"),
    );
    scratch.link_fails("-T link.ld start.o main.o").says("does not settle").says("`.table'");
}

#[test]
fn padding_that_would_cycle_only_grows() {
    let mut object = pointing_to(&["start"]);
    object.section(".table", "aw", 1).zeros(0x4001);
    // Padded to 0x4008 the section gains 8 bytes, and at 0x4010 it loses them again.
    let script =
        script_with(".table : { start = .; *(.table) . += SIZEOF(.table) == 0x4008 ? 8 : 0; }");
    let (image, _) = link(&board(), &object, &script, "--deny=inexact-bounds --verify=bounds");
    assert_eq!(capability_at(&image, "to_start").length, image.section(".table").size);
}

#[test]
fn a_large_common_symbol_is_padded_like_any_object() {
    let (scratch, mut object) = (board(), program());
    object.common("flag", 3).common("buffer", 100_001).common("key", 5);
    object.section(".slots", "aw", 16).capability("slot", "buffer", 0);
    let (image, _) = link(&scratch, &object, &script_with(".bss : { *(COMMON) }"), "--deny=all");
    assert_eq!(capability_at(&image, "slot").length, 100_032);
    check_image(&scratch, &image).succeeds();
}

#[test]
fn code_in_ram_leaves_the_variables_beside_it_writable() {
    let mut object = pointing_to(&["code_start", "table_start"]);
    object.section(".ramfunc", "ax", 4).function("erase", State::C64, &[RETURN]);
    object.section(".table", "aw", 4).zeros(16);
    let script = script_with(".data : { code_start = .; *(.ramfunc) table_start = .; *(.table) }");
    let (image, _) = link(&board(), &object, &script, "");
    let [code, table] = ["to_code_start", "to_table_start"].map(|it| capability_at(&image, it));
    assert_eq!((code.kind, table.kind, table.length), ("rx", "rw", 16));
}
