//! Initial values that will not arrive.

use super::{BSS, Board, DATA, FLAGS, TEXT};

const TWO_SECTIONS: &str = r#"
    volatile unsigned first = 20;
    __attribute__((section(".wide"), aligned(64))) volatile unsigned second = 22;
    int main(void) { return first + second; }"#;
const ODD_TEXT: &str =
    ".text : { KEEP(*(.vectors)) *(.text* .rodata*) . = ALIGN(64); LONG(0) } >FLASH";

#[test]
fn one_loop_needs_the_same_gaps_in_flash_and_ram() {
    let board = Board::new(TWO_SECTIONS);
    let script = |option: &str| {
        let data = format!(
            ".data : {option} {{ data_start = .; *(.data) }} >RAM AT>FLASH data_load = LOADADDR(.data);"
        );
        board.script(&[
            ODD_TEXT,
            &data,
            &format!(".wide : {option} {{ *(.wide) data_end = .; }} >RAM AT>FLASH"),
        ])
    };
    script("")
        .warns("", "load-skewed")
        .says("`.wide' will get wrong")
        .says("`data_end'")
        .says("a.ld:6");
    assert!(!board.works());
    assert!(script("ALIGN_WITH_INPUT").is_quiet("").works());
}

#[test]
fn a_section_with_a_loop_of_its_own_may_be_anywhere() {
    let board = Board::new(TWO_SECTIONS);
    board.script(&[ODD_TEXT, DATA, ".wide : { wide_start = .; *(.wide) wide_end = .; } >RAM AT>FLASH wide_load = LOADADDR(.wide);"]).is_quiet("");
    board.compile("more.c", FLAGS, "extern char wide_load[], wide_start[], wide_end[]; char *table[] = {wide_load, wide_start, wide_end};");
    board.is_quiet("more.o");
}

#[test]
fn the_end_of_the_code_is_not_always_the_load_address() {
    let board = Board::new(
        r#"
        volatile unsigned value = 42;
        __attribute__((constructor)) static void early(void) { value = 1; }
        int main(void) { return value; }"#,
    );
    let data = ".data : { data_start = .; *(.data) data_end = .; } >RAM AT>FLASH";
    let table = ".init_array : { *(.init_array) } >FLASH";
    board
        .script(&[TEXT, "data_load = .;", table, data])
        .warns("", "load-skewed")
        .says("`.init_array' comes between")
        .says("`data_load'");
    assert!(!board.works());
    assert!(board.script(&[TEXT, table, "data_load = .;", data]).is_quiet("").works());
}

#[test]
fn a_load_address_must_suit_the_loop() {
    let board = Board::new("volatile unsigned value = 42; int main(void) { return value; }");
    let text = ".text : { KEEP(*(.vectors)) *(.text* .rodata*) . = ALIGN(4); BYTE(0) } >FLASH data_load = .;";
    let body = "{ data_start = .; *(.data) data_end = .; } >RAM";
    for data in [format!(".data : AT(data_load) {body}"), format!(".data : {body} AT>FLASH")] {
        board.script(&[text, &data]).warns("", "load-misaligned").says("`.data'").says("ALIGN(4)");
    }
    board.start("-DBYTES");
    assert!(board.is_quiet("").works());
    board.start("");
    assert!(board.script(&[text, DATA]).is_quiet("").works());
}

#[test]
fn initial_values_must_fit_in_flash() {
    let board = Board::new("volatile char table[900] = {42}; int main(void) { return table[0]; }");
    let data = ".data : AT(ADDR(.text) + SIZEOF(.text)) { data_start = .; *(.data) data_end = .; } >RAM data_load = LOADADDR(.data);";
    let memory = |length: u64| {
        format!(
            "MEMORY {{ FLASH (rx) : o = 0, l = {length}  SETTINGS (r) : o = {length}, l = 1K  RAM : o = 0x20000000, l = 16K }}"
        )
    };
    board.script(&[TEXT, data]).is_quiet("");
    let end = board.elf("tenon.elf").section(".data").lma + 900;
    board.script_in(&memory(end), &[TEXT, data]).is_quiet("");
    board
        .script_in(&memory(end - 4), &[TEXT, data])
        .warns("", "load-past-region")
        .says("`.data' run 4 bytes past the end of region `FLASH'");
}

fn with_stray(section: &str, ordinary: &str) -> Board {
    Board::new(&format!(
        r#"volatile unsigned ordinary {ordinary};
        __attribute__((section("{section}"))) volatile unsigned stray = 42;
        int main(void) {{ return ordinary ? stray : stray; }}"#
    ))
}

#[test]
fn an_orphan_is_not_copied() {
    // With and without anything in `.data` itself.
    for ordinary in ["= 2", ""] {
        let board = with_stray(".tuning", ordinary);
        board
            .warns("", "uncopied-orphan")
            .says("`.tuning' of main.o")
            .says("add `*(.tuning)' to `.data'");
        assert!(!board.works());
        assert!(with_stray(".data.tuning", ordinary).is_quiet("").works());
    }
}

#[test]
fn an_orphan_inside_the_copy_is_fine() {
    let board = with_stray(".tuning", "= 2");
    let data = ".data : { data_start = .; *(.data) } >RAM AT>FLASH data_load = LOADADDR(.data);";
    assert!(
        board
            .script(&[TEXT, data, ".bss : { data_end = .; *(.bss) } >RAM"])
            .linked("")
            .succeeds()
            .stderr
            .is_empty()
    );
    assert!(board.works());
}

#[test]
fn an_orphan_that_joins_data_comes_after_its_end() {
    let board = with_stray(".data.stray", "= 2");
    board
        .script(&[TEXT, &DATA.replace(".data .data.*", ".data.*"), BSS])
        .warns("", "uncopied-orphan")
        .says("`.data' of main.o");
}

#[test]
fn a_copy_table_tells_what_is_copied() {
    let board = with_stray(".tuning", "= 2");
    board.compile("start.c", FLAGS, "int main(void); void reset(void) { main(); }");
    let table = ".text : { LONG(LOADADDR(.data)) LONG(ADDR(.data)) LONG(SIZEOF(.data)) LONG(ADDR(.bss)) LONG(SIZEOF(.bss)) *(.text*) } >FLASH";
    let script = |more: &str| {
        board.script(&[
            table,
            &format!(".data : ALIGN(4) {{ *(.data) {more} }} >RAM AT>FLASH"),
            ".bss : { *(.bss) . += 4; } >RAM",
        ])
    };
    script("").warns("", "uncopied-orphan").says(".tuning");
    script("*(.tuning)").is_quiet("");
}

#[test]
fn ram_that_is_loaded_makes_a_raw_image_huge() {
    let board = Board::new(
        r#"
        __attribute__((section(".frame"))) volatile char pixels[256];
        __attribute__((section(".pictures"))) const char picture[16] = {1};
        volatile unsigned value = 42;
        int main(void) { return value; }"#,
    );
    let memory =
        "MEMORY { FLASH (rx) : o = 0x08000000, l = 128K  RAM (rwx) : o = 0x20000000, l = 16K
        QSPI (rwx) : o = 0x90000000, l = 1M  SDRAM (rw) : o = 0xc0000000, l = 1M }";
    let script = |data: &str, kind: &str| {
        board.script_in(
            memory,
            &[
                TEXT,
                data,
                ".pictures : { *(.pictures) } >QSPI",
                &format!(".frame {kind} : {{ *(.frame) }} >SDRAM"),
            ],
        )
    };
    script(DATA, "(NOLOAD)").is_quiet("");
    script(DATA, "").warns("", "huge-image").says("`.frame'").says("2944 MiB").says("(NOLOAD)");
    script(&DATA.replace("AT>FLASH", ""), "(NOLOAD)")
        .warns("", "huge-image")
        .says("`.data'")
        .says("AT>FLASH");

    // A debugger can load an image that is all in RAM.
    let rams = "MEMORY { ITCM (rwx) : o = 0, l = 64K  RAM (rwx) : o = 0x20000000, l = 16K }";
    board
        .script_in(rams, &[&TEXT.replace("FLASH", "ITCM"), &DATA.replace("AT>FLASH", "")])
        .is_quiet("");
}
