//! Reads of execute-only memory.

use super::{Verdict, assemble};
use crate::harness::{Linker, Scratch};
use crate::lint::{BSS, Board, DATA, FLAGS, TEXT};

const SECRET: &str = "int in_external_flash(int);
    int secret(int x) {
        return in_external_flash(x ^ 0x12345679) + 1;
    }";

/// As MCUXpresso lays out a project for an LPC with execute-only segments of flash.
#[test]
fn an_mcuxpresso_project() {
    let board = Board::new(
        r#"
        int secret(int);
        __attribute__((section(".text.$Flash2"))) int in_external_flash(int x) { return x ^ 0x12345679; }
        int main(void) { return secret(41); }"#,
    );
    let link = |external: u32, flags: &str, options: &str| {
        let memory = format!(
            "MEMORY {{ FLASH (rx) : ORIGIN = 0, LENGTH = 0x8000  XOM (x) : ORIGIN = 0x8000, LENGTH = 0x1000
            EXTERNAL (rx) : ORIGIN = {external}, LENGTH = 1M  RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 16K }}"
        );
        let secret =
            ".text_xom : ALIGN(4) { FILL(0xff) *Secret.o (.text .text*) . = ALIGN(64); } >XOM";
        board.script_in(
            &memory,
            &[secret, ".text_Flash2 : { *(.text.$Flash2) } >EXTERNAL", TEXT, DATA, BSS],
        );
        board.compile("Secret.c", format!("{FLAGS} -g {flags}"), SECRET);
        board.linked(&format!("Secret.o {options}"))
    };
    assert_eq!(link(0xa010_0000, "-mpure-code", "--verify=all").succeeds().text(), "");
    let elf = board.elf("tenon.elf");
    let segment = elf.loads().into_iter().find(|segment| segment.address == 0x8000).unwrap();
    assert_eq!((segment.flags, segment.file_size, elf.contents(".text_xom")[63]), (1, 64, 0xff));
    let listing = board.tool("objdump", "-d -j .text_xom tenon.elf");
    assert!(listing.contains("0xa010") && !listing.contains("[pc"), "{listing}");
    Verdict::new(&board, "tenon.elf").is_sound();

    // The board has memory at this distant address, so the call can be made.
    assert_eq!(link(0x2100_0000, "-mpure-code", "--verify=all").succeeds().text(), "");
    assert_eq!(board.try_boot("mps2-an385", &board.elf("tenon.elf")).code, Some(42));

    let run = link(0xa010_0000, "", "--fatal-warnings").succeeds().says("[execute-only-read]");
    assert_eq!(run.stderr.matches("warning").count(), 1, "{run}");
    run.says("Secret.o:(.text+")
        .says("Secret.c:3: `secret' loads from a literal pool")
        .says("-mpure-code");
    link(0xa010_0000, "", "--verify=xom").fails().says("`secret'");
    assert_eq!(link(0xa010_0000, "", "--allow=execute-only-read").succeeds().text(), "");

    // GNU ld's veneer for the same call holds a literal.
    board.try_link(Linker::Gnu, "-T a.ld start.o main.o Secret.o").succeeds();
    Verdict::new(&board, "gnu.elf").is_sound();
    assert_eq!(
        Verdict::new(&board, "--execute-only=0x8000..0x9000 gnu.elf").functions("findings"),
        ["secret", "__in_external_flash_veneer"]
    );
}

const REGION: &str = "MEMORY { XOM (x) : ORIGIN = 0x8000, LENGTH = 64K  ROM (r) : ORIGIN = 0x20000, LENGTH = 64K }
    SECTIONS { .text : { *(.text*) MORE } >XOM .rodata : { *(.rodata*) *(.data*) *(.bss*) } >ROM .ARM.exidx : { *(.ARM.exidx*) } >ROM }";

#[test]
fn each_kind_of_read_is_named() {
    let scratch = Scratch::arm();
    scratch.write("a.ld", REGION.replace("MORE", ""));
    let source = "
        fn _start; movw r0, #:lower16:number; movt r0, #:upper16:number; ldr r0, [r0]; b .; end _start
        fn bytes; cmp r0, #1; bhi 2f; tbb [pc, r0]; 1: .byte (2f - 1b) / 2, (2f - 1b) / 2; 2: bx lr; end bytes
        fn halves; cmp r0, #0; bhi 2f; tbh [pc, r0, lsl #1]; 1: .short (2f - 1b) / 2; 2: bx lr; end halves
        .balign 4; fn words; cmp r0, #0; bhi 2f; adr r1, 1f; ldr pc, [r1, r0, lsl #2]; .balign 4; 1: .word 2f + 1; 2: bx lr; end words
        fn real; vldr s0, 1f; bx lr; .balign 4; 1: .float 1.5; end real
        fn pair; ldrd r0, r1, 1f; bx lr; .balign 4; 1: .word 1, 2; end pair
        fn peeks; adr r0, real; ldrb r0, [r0]; bx lr; end peeks
        fn points; adr r0, real; bx lr; end points
        .section .rodata; number: .word 7";
    assemble(&scratch, "-mcpu=cortex-m4 -mfpu=fpv4-sp-d16 -mthumb", source);
    scratch
        .try_link(Linker::Tenon, "-T a.ld a.o")
        .succeeds()
        .says("`halves' reads a jump table")
        .says("`real' loads from a literal pool");
    assert_eq!(
        Verdict::new(&scratch, "tenon.elf").functions("findings"),
        ["bytes", "halves", "words", "real", "pair", "peeks"]
    );
}

#[test]
fn a_pattern_may_pull_constants_in() {
    let scratch = Scratch::arm();
    let source = r#"const int table[4] = {1, 2, 3, 5}; void put(const char *) __attribute__((weak)); int _start(int i) { put("text"); return table[i]; }"#;
    scratch.compile("a.c", "-mcpu=cortex-m3 -Os -mpure-code -fdata-sections", source);
    scratch.write("a.ld", REGION.replace("MORE", ""));
    assert_eq!(scratch.try_link(Linker::Tenon, "-T a.ld a.o --verify=xom").succeeds().text(), "");
    scratch.write("a.ld", REGION.replace("MORE", "*(.rodata*)"));
    scratch
        .try_link(Linker::Tenon, "-T a.ld a.o")
        .succeeds()
        .says("`table'")
        .says("a.o:(.rodata")
        .says("script pattern");
}

#[test]
fn a_library_member_is_named() {
    let scratch = Scratch::arm();
    scratch.compile(
        "a.c",
        "-mcpu=cortex-m3 -Os -mpure-code",
        "double _start(double x) { return __builtin_floor(x); }",
    );
    let libraries = ["-print-file-name=libm.a", "-print-libgcc-file-name"]
        .map(|it| scratch.tool("gcc", format!("-mcpu=cortex-m3 {it}")))
        .concat();
    let link =
        |options: &str| scratch.try_link(Linker::Tenon, format!("a.o {libraries} {options}"));
    link("--execute-only")
        .succeeds()
        .says("s_floor.o)")
        .says("`floor' loads from a literal pool")
        .says("[execute-only-read]");
    // Otherwise it makes the section readable, and then the protection is what is lost.
    link("")
        .succeeds()
        .says("[execute-only-lost]")
        .says("s_floor.o):(.text) was built without -mpure-code")
        .says("`floor' loads");
    link("--verify=xom").fails().says("can be read");
    link("-z execute-only-report=warning")
        .succeeds()
        .says("s_floor.o):(.text) does not have the PURECODE flag");
    link("-z execute-only-report=error").fails().says("s_floor.o)").never_says(" a.o");
    assert_eq!(link("-z execute-only-report=none").succeeds().text(), "");
}

#[test]
fn pure_code_is_silent_on_every_core() {
    let source = "volatile int sink; volatile float real; int _start(int x) { real = 1.2345f; switch (x) { case 0: sink = 0x12345679; break;
        case 1: sink++; case 2: sink ^= 77777; break; case 3: sink = 9; break; case 4: return sink; case 5: sink <<= 1; } return 0; }";
    for target in ["thumbv6m", "thumbv7em", "thumbv8m.base", "thumbv7a", "aarch64"] {
        let scratch = if target == "aarch64" { Scratch::aarch64() } else { Scratch::arm() };
        scratch.clang(
            "a.c",
            format!(
                "--target={target}-none-{} -O2 -mexecute-only",
                if target == "aarch64" { "elf" } else { "eabi -mthumb" }
            ),
            source,
        );
        let run = scratch.try_link(Linker::Tenon, "a.o --verify=all -z execute-only-report=error");
        assert_eq!(run.succeeds().text(), "");
        assert_eq!(Verdict::new(&scratch, "tenon.elf").is_sound().list("checks")[0], "xom");
    }
    let scratch = Scratch::aarch64();
    assemble(&scratch, "", "fn _start; ldr x0, =0x123456789; b .; end _start");
    scratch
        .link_fails("a.o --execute-only --verify=xom")
        .says("`_start' loads from a literal pool");
}
