//! The rest of `-Oz`: literals, library members, unwind tables, and whole programs.

use bstr::ByteSlice;

use super::{SCRIPT, in_order, link, stored_size, thumb};
use crate::firmware::{M0, M3, REPORT, STREAMS, sources};
use crate::harness::{Linker, Scratch};

#[test]
fn unused_literals_go_and_endings_are_shared_across_alignments() {
    let scratch = thumb(
        r#".section .rodata.str1.4, "aMS", %progbits, 1
        .balign 4; .Ldead: .asciz "unused"; .balign 4; .Llong: .asciz "hello world"; .balign 4; .Laligned: .asciz "world"
        .balign 4; .Lempty: .asciz ""; .balign 4; named: .asciz "by name"
        .section .rodata.str1.1, "aMS", %progbits, 1; .asciz "idle"; .Lshort: .asciz "lo world"
        .section .rodata.cst4, "aM", %progbits, 4; .balign 4; .ascii "DEAD"; .Lconstant: .ascii "LIVE"
        .section .version, "aMS", %progbits, 1; .asciz "v1.2"
        .section .debug_info; .word .Ldead
        .data; pointers: .word .Llong, .Laligned, .Lshort, .Lconstant, .Lempty, .Llong + 1"#,
    );
    let elf = link(&scratch, "-Oz");
    let flash = scratch.flash_bytes(&elf);
    for (text, is_kept) in
        [("unused", false), ("idle", false), ("DEAD", false), ("by name", true), ("v1.2", true)]
    {
        assert_eq!(flash.contains_str(text), is_kept, "{text}");
    }
    let pointer = |index: u64| u64::from(elf.word_at(elf.address("pointers") + 4 * index));
    for (index, text) in (0..).zip(["hello world\0", "world\0", "lo world\0", "LIVE", "\0", "ello"])
    {
        assert_eq!(elf.bytes_at(pointer(index), text.len()).as_bstr(), text);
    }
    assert_eq!((pointer(2) - pointer(0), pointer(1) % 4, pointer(4) % 4), (3, 0, 0));
}

#[test]
fn a_table_in_a_merged_section_stays_whole() {
    let constants = (r#""aM", %progbits, 4"#, r#".ascii "AAAABBBBCCCC""#);
    let strings = (r#""aMS", %progbits, 1"#, r#".asciz "AAA", "BBB", "CCC""#);
    for (flags, entries) in [constants, strings] {
        for (label, size, addend) in
            [("table", ".size table, 12", 0), ("table", "", 0), (".Ltable", "", 8)]
        {
            let scratch = thumb(&format!(
                r#".section .rodata.other, {flags}; .balign 2; .Lother: .ascii "BBB\0"
                .section .rodata.table, {flags}; .balign 4; {label}: {entries}; {size}
                .data; pointer: .word {label} + {addend}, .Lother"#
            ));
            let table = |linker, options: &str| {
                let elf = scratch.link_with(linker, format!("-T link.ld main.o {options}"));
                elf.bytes_at(u64::from(elf.word_at(elf.address("pointer"))) - addend, 12).to_vec()
            };
            assert_eq!(
                table(Linker::Tenon, "-Oz"),
                table(Linker::Gnu, ""),
                "{label} {size} {flags}"
            );
        }
    }
}

#[test]
fn library_functions_that_count_on_their_neighbours_are_not_parted() {
    let scratch = thumb("fn user; bl naked; ldr r0, =copied; ldr r1, =copied_end; bx lr");
    let library = r#"
        __attribute__((naked)) void naked(void) { __asm("adds r0, #9"); }
        __attribute__((naked)) void entered(void) { __asm("adds r0, #1; bx lr"); }
        int unused(int x) { return x * 5; }
        int copied(int x) { return x + 2; }
        int between(int x) { return x + 3; }
        void copied_end(void) {}"#;
    scratch.compile("library.c", "-mcpu=cortex-m3 -Os -fno-toplevel-reorder", library);
    scratch.archive("library.a", "library.o");
    let arguments = "-T link.ld main.o library.a --gc-sections -u user";
    let (gnu, elf) =
        (scratch.link_with(Linker::Gnu, arguments), scratch.link(format!("{arguments} -Oz")));
    for (from, to) in [("naked", "entered"), ("copied", "between"), ("between", "copied_end")] {
        assert_eq!(
            elf.address(to) - elf.address(from),
            gnu.address(to) - gnu.address(from),
            "{to}"
        );
    }
    assert!(elf.find_symbol("unused").is_none());
}

#[test]
fn a_cut_leaves_the_reasons_for_what_is_live_true() {
    let scratch = thumb(r#".section .text.reset; bl used; b ."#);
    let library = r#"
        __attribute__((section(".table"))) const int entry = 1;
        int used(void) { return 1; }
        const int *unused(void) { return &entry; }"#;
    scratch.compile("library.c", "-mcpu=cortex-m3 -Os", library);
    scratch.archive("library.a", "library.o");
    let arguments = "-T link.ld main.o library.a --gc-sections -Oz";
    let why = |name| scratch.tenon(format!("{arguments} --why-live={name}")).succeeds();
    why("used").says("reset is a root").never_says("always keeps");
    why("entry").says("may be found by its place").never_says("always keeps");
    assert!(scratch.elf("a.out").find_symbol("unused").is_none());
}

/// `used` reaches `helper` and its switch table with no relocation, across `between`.
const LIBRARY: &str = r#"
    #include <stdio.h>
    int unused_first(int x) { return printf("first %d\n", x); }
    __attribute__((noinline)) static int helper(int x) {
        switch (x) { case 0: return puts("a"); case 1: return x * 77777777; case 2: return getchar(); case 3: return putchar('c');
                     case 4: return printf("%d", x); case 5: return x ^ 0x12345678; }
        return 0;
    }
    int between(int x) { return x * 3; }
    int used(int x) { return helper(x) + helper(x + 4) + 1; }
    int unused_middle(int x) { return scanf("%d", &x); }
    __attribute__((noinline)) static int pointed(int x) { return x + 1000; }
    int unused_last(int x) { return x * 5; }
    int (*pointer(void))(int) { return pointed; }
"#;

#[test]
fn unused_functions_are_cut_out_of_library_members() {
    let arm = "-mcpu=cortex-a9 --specs=rdimon.specs";
    for (scratch, flags, own_flags, is_cut) in [
        (Scratch::arm(), arm, "-mthumb -O2", true),
        (Scratch::arm(), arm, "-marm -O1", true),
        (Scratch::arm(), arm, "-mthumb -O1 -fPIC", false),
        (Scratch::aarch64(), "-static", "-O1", true),
    ] {
        scratch.compile(
            "library.c",
            format!("{flags} {own_flags} -g -fno-toplevel-reorder"),
            LIBRARY,
        );
        scratch.archive("library.a", "library.o");
        let main = "#include <stdio.h>\nint used(int), (*pointer(void))(int); int main(void) { printf(\"%d %d\\n\", used(1), pointer()(1)); }";
        scratch.compile("main.c", flags, main);
        let elf = scratch.driver_link(
            "gcc",
            Linker::Tenon,
            format!("{flags} main.o library.a -Wl,--gc-sections,-Oz"),
        );
        assert_eq!(
            scratch.run_user("", &elf).succeeds().text(),
            format!("{} 1001\n", 77777777 + (5 ^ 0x12345678) + 1)
        );
        for name in ["unused_first", "unused_middle", "unused_last"] {
            assert_eq!(elf.find_symbol(name).is_none(), is_cut, "{name} with {own_flags}");
        }
        // A debugger can still unwind it, and is told no wrong line.
        let address = elf.address("used") & !1;
        let frames = scratch.tool("readelf", "--debug-dump=frames tenon.elf");
        assert!(frames.lines().any(|line| line.split_once("pc=").is_some_and(|(_, range)| {
            range.trim_start_matches('0').starts_with(&format!("{address:x}.."))
        })));
        let line = scratch.tool("addr2line", format!("-e tenon.elf {address:#x}"));
        assert!(line.trim_end().ends_with(if is_cut { ":?" } else { "library.c:10" }), "{line}");
    }
}

#[test]
fn functions_that_unwind_alike_share_an_entry() {
    let function = |n: usize| {
        format!(
            "fn f{n}; .fnstart; {}; movs r0, #{n}; bx lr; .fnend\n",
            [".cantunwind", ".save {r4, lr}"][n % 2]
        )
    };
    let scratch =
        thumb(&((0..20).map(function).collect::<String>() + "fn __aeabi_unwind_cpp_pr0; bx lr"));
    // As orphans the indices would not follow their code, so that stays put.
    assert_eq!(in_order(&link(&scratch, "-Oz"), "f0 f1 f2"), "f0 f1 f2");
    scratch.write(
        "link.ld",
        SCRIPT.replace(".data :", ".ARM.exidx : { *(.ARM.exidx*) } > FLASH .data :"),
    );
    let entries = |options| link(&scratch, options).section(".ARM.exidx").size / 8;
    assert!(entries("") >= 20 && entries("-Oz") <= 3, "{} {}", entries(""), entries("-Oz"));
}

#[test]
fn programs_boot_and_are_smaller_than_with_either_peer() {
    let newlib = "--specs=rdimon.specs -T board.ld startup.c";
    for (board, driver, setup, source, expected) in [
        (M3, "gcc", newlib, "report.c", REPORT),
        (
            M0,
            "gcc",
            "--specs=picolibc.specs --oslib=semihost --crt0=semihost -DRAM_SECTION=\".data.ramfunc\"",
            "report.c",
            REPORT,
        ),
        (
            M0,
            "gcc",
            "--specs=nano.specs --specs=rdimon.specs -T board.ld startup.c",
            "report.c",
            REPORT,
        ),
        (M3, "g++", newlib, "streams.cpp", STREAMS),
    ] {
        let scratch = sources();
        let compile = format!(
            "{} {setup} -Os -ffunction-sections -fdata-sections in_ram.c {source}",
            board.flags
        );
        scratch.tool("gcc", format!("{compile} -c"));
        let objects = compile.replace(".cpp", ".o").replace(".c ", ".o ") + " ";
        let arguments = format!(
            "{} -lm {} -Wl,--gc-sections,-S",
            objects.replace(".c ", ".o "),
            board.memory()
        );
        let link =
            |linker, options| scratch.driver_link(driver, linker, format!("{arguments} {options}"));
        let mut smallest = stored_size(&link(Linker::Gnu, ""));
        if setup == newlib {
            smallest =
                smallest.min(stored_size(&link(Linker::Lld, "-Wl,--icf=all,-O2,--target2=rel")));
        }
        let elf = link(Linker::Tenon, "-Wl,-Oz,--icf=all");
        assert_eq!(scratch.boot(board.machine, &elf), expected);
        assert!(stored_size(&elf) < smallest, "{setup}: {} against {smallest}", stored_size(&elf));
    }
}

#[test]
fn kept_relocations_follow_what_is_folded_and_removed() {
    let scratch = thumb(
        r#"fn a; ldr r0, =.Lused; bx lr; fn b; .Lb: ldr r0, =.Lused; bx lr; fn user; bl a; b.w b
        .section .rodata.str1.1, "aMS", %progbits, 1; .Ldead: .asciz "unused"; .Lused: .asciz "used!"
        .section .debug_info; .word .Ldead, .Lb"#,
    );
    let plain = scratch.flash_bytes(&link(&scratch, "-Oz"));
    assert!(scratch.flash_bytes(&link(&scratch, "-Oz --emit-relocs")) == plain);
    let relocations = scratch.tool("readelf", "-rW tenon.elf");
    let value_of = |name| {
        relocations.lines().find(|line| line.ends_with(name)).unwrap().split_whitespace().nth(3)
    };
    assert_eq!(value_of(" a"), value_of(" b"), "{relocations}");
}
