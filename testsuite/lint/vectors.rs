//! Vector tables that the processor cannot use.

use super::{BSS, Board, DATA, FLAGS, MEMORY, TEXT};

const MAIN: &str = "int main(void) { return 42; }";

#[test]
fn a_table_must_be_aligned_to_its_size() {
    let board = Board::new(MAIN);
    let after = |bytes: u32| {
        board.script(&[&format!(".header : {{ LONG(1) . = {bytes}; }} >FLASH"), TEXT, DATA])
    };
    after(0x20)
        .warns("", "vector-table-misaligned")
        .says("0x20 is not aligned to 128")
        .says("`.header' comes before it");
    after(0x80).is_quiet("");
    let more = r#"int main(void); __attribute__((section(".vectors.more"), used)) int (*const more[])(void) = {[60] = main};"#;
    board.compile("more.c", FLAGS, more);
    after(0x100).warns("more.o", "vector-table-misaligned").says("512 bytes").says("65 vectors");
    after(0x200).is_quiet("more.o");
}

#[test]
fn only_the_script_can_put_a_build_id_before_the_table() {
    let board = Board::new(MAIN);
    assert!(board.is_quiet("--build-id").works());
    board
        .script(&[".note.gnu.build-id : { *(.note*) } >FLASH", TEXT, DATA])
        .warns("--build-id", "vector-table-misaligned")
        .says("`.note.gnu.build-id' comes before it");
    assert!(
        board.script(&[TEXT, ".note : { *(.note*) } >FLASH", DATA]).is_quiet("--build-id").works()
    );
}

#[test]
fn records_that_resemble_a_table_are_none() {
    let board = Board::new(
        r#"
        void reset(void);
        int main(void) { return 42; }
        const int boot_data[3] = {1};
        const struct { const char *name; void (*run)(void); } test_vectors[] = {{"a", reset}, {"b", reset}};
        const struct { unsigned stack; void (*entry)(void); } header = {0x1234, reset};
        __attribute__((section(".rodata.image_vector_table"))) const void *const ivt[] = {(void *)0x402000d1, reset, 0, 0, boot_data, ivt};"#,
    );
    board.is_quiet("");
}

#[test]
fn a_table_needs_keep() {
    let board = Board::new(MAIN);
    assert!(board.is_quiet("--gc-sections").works());
    board.script(&[&TEXT.replace("KEEP(*(.vectors))", "*(.vectors)"), DATA]).is_quiet("");
    board
        .warns("--gc-sections", "vector-table-collected")
        .says("`.vectors' of start.o")
        .says("KEEP(*(.vectors))")
        .says("a.ld:4");
    board.is_quiet("--gc-sections -u vectors");

    // Under any name.
    board.compile("start.c", FLAGS, &include_str!("start.c").replace(".vectors", ".boot"));
    board
        .script(&[&TEXT.replace("KEEP(*(.vectors))", "*(.boot)"), DATA])
        .warns("--gc-sections", "vector-table-collected");
}

#[test]
fn so_does_each_part_of_it() {
    let board = Board::new(
        r#"
        int main(void) { return 42; }
        __attribute__((section(".vectors.more"))) int (*const more[])(void) = {[20] = main};"#,
    );
    board.is_quiet("--gc-sections");
    board.script(&[&TEXT.replace("KEEP(*(.vectors.more))", "*(.vectors.more)"), DATA]);
    board.warns("--gc-sections", "vector-table-collected").says(".vectors.more");
}

#[test]
fn the_stack_must_start_in_ram() {
    let board = Board::new(MAIN);
    for (stack, is_sound) in [
        ("0x20004000", true),
        ("0x20000400", true),
        ("0x20004008", false),
        ("0x20000000", false),
        ("0x1000", false),
        ("0", false),
    ] {
        board.start(&format!("-DSTACK={stack}"));
        if is_sound {
            board.is_quiet("");
        } else {
            board.warns("", "stack-outside-ram").says("`RAM' is 0x20000000..0x20004000");
        }
    }
    board.start("-DSTACK=0x10001000");
    board
        .script_in(&MEMORY.replace('}', "CCM : o = 0x10000000, l = 4K }"), &[TEXT, DATA, BSS])
        .is_quiet("");
}

#[test]
fn a_script_may_write_the_first_vectors() {
    let board = Board::new(MAIN);
    let script = |stack: &str, reset: &str| {
        board.script(&[&format!(".vector_table : {{ LONG({stack}) LONG({reset}) }} >FLASH /DISCARD/ : {{ *(.vectors) }}"), TEXT, DATA])
    };
    assert!(script("ORIGIN(RAM) + LENGTH(RAM)", "reset | 1").is_quiet("").works());
    script("ORIGIN(RAM) + 2 * LENGTH(RAM)", "reset | 1")
        .warns("", "stack-outside-ram")
        .says("0x20008000");
    script("ORIGIN(RAM) + LENGTH(RAM)", "reset & ~1")
        .warns("", "arm-state")
        .says("the reset vector, `reset'");
}
