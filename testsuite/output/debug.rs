use crate::harness::{Linker, Scratch};

fn program(flags: &str) -> Scratch {
    let scratch = Scratch::arm();
    let flags = format!("-g -O1 -mthumb -ffunction-sections {flags}");
    scratch.compile(
        "a.c",
        &flags,
        "int counter, discounter;\nint removed(int x) { return x * counter + discounter; }",
    );
    scratch.compile(
        "b.c",
        &flags,
        "extern int counter;\nint kept(int x) {\n return x + counter; }",
    );
    scratch.write("a.ld", "ENTRY(kept) SECTIONS { .text 0 : { *(.text*) } }");
    scratch
}

#[test]
fn removed_code_does_not_lie_over_address_zero() {
    for flags in ["-gdwarf-4", "-gdwarf-5"] {
        let scratch = program(flags);
        scratch.compile(
            "a.c",
            format!("-g -mthumb -ffunction-sections {flags}"),
            "int counter; void used(void) {}\nint removed(int x) { return x * counter; }",
        );
        scratch.same_as_gnu("-T a.ld b.o a.o -u used --gc-sections");
        let lows = |file| {
            scratch
                .tool("readelf", ["--debug-dump=info", file])
                .matches("DW_AT_low_pc      : 0xffffffff")
                .count()
        };
        assert_eq!((lows("gnu.elf"), lows("tenon.elf")), (0, 1));
        assert!(scratch.tool("addr2line", "-e tenon.elf 0").contains("b.c:"));
    }
}

#[test]
fn debug_strings_are_shared_whole() {
    let elf = program("").link("-T a.ld a.o b.o");
    let strings: Vec<_> = elf.contents(".debug_str").split(|&byte| byte == 0).collect();
    assert_eq!(strings.iter().filter(|string| **string == b"counter").count(), 1);
    assert!(strings.contains(&&b"discounter"[..]));
}

#[test]
fn compression_in_and_out_keeps_the_information() {
    let dump = |scratch: &Scratch| {
        let text = scratch.tool("readelf", "-W --debug-dump=info,decodedline tenon.elf");
        text.replace(".zdebug", ".debug").replace(scratch.root().to_str().unwrap(), "")
    };
    let scratch = program("");
    scratch.link("-T a.ld a.o b.o");
    let plain = dump(&scratch);
    assert!(plain.contains("discounter"));
    for method in ["zlib", "zlib-gnu", "zstd"] {
        scratch.link(format!("-T a.ld a.o b.o --compress-debug-sections={method}"));
        let sections = scratch.tool("readelf", "-tW tenon.elf");
        assert!(sections.contains("COMPRESSED") || sections.contains(".zdebug"), "{method}");
        assert_eq!(dump(&scratch), plain, "{method}");
        scratch.tool("objcopy", format!("--compress-debug-sections={method} a.o packed.o"));
        scratch.link("-T a.ld packed.o b.o");
        assert_eq!(dump(&scratch), plain, "{method}");
    }
}

#[test]
fn any_thread_count_gives_the_same_file() {
    let scratch = Scratch::arm();
    let objects: Vec<_> = (0..8).map(|index| format!("{index}.o")).collect();
    for (index, object) in objects.iter().enumerate() {
        let source = format!(
            ".globl f{index}; f{index}: .word 0\n.section .debug_str, \"MS\", %progbits, 1\n\
             .altmacro; .macro item n; .section .debug_str; 1: .asciz \"a rather long name, to fill the pool: \\n\"\n\
             .section .debug_info; .word 1b, f{index}; .skip 40; .endm\n\
             .set i, {index} * 3000; .rept 8000; item %i; .set i, i + 1; .endr"
        );
        scratch.assemble(object, &source);
    }
    let files = [1, 2, 7].map(|count| {
        scratch
            .try_link(Linker::Tenon, format!("-e 0 --threads={count} {}", objects.join(" ")))
            .succeeds();
        scratch.read("tenon.elf")
    });
    assert!(files[0].len() > 4 << 20 && files[0] == files[1] && files[0] == files[2]);
}

#[test]
fn large_debug_sections_are_whole_in_every_kind_of_output() {
    let scratch = Scratch::arm();
    let source = ".globl f; f: .word f; .section .debug_info; .rept 20000; .word f; .endr\n\
                  .section .debug_line; .rept 20000; .word f + 4; .endr";
    scratch.assemble("a.o", source);
    for option in ["", "--emit-relocs", "-r", "-s", "--build-id", "--verify=cfg", "-pie"] {
        let [gnu, tenon] = [Linker::Gnu, Linker::Tenon].map(|linker| {
            let option =
                if linker == Linker::Gnu && option.starts_with("--verify") { "" } else { option };
            let elf = scratch.link_with(linker, format!("-e f a.o {option}"));
            let names = [".debug_info", ".debug_line"];
            names.map(|name| elf.find_section(name).map(|section| elf.bytes_of(section).to_vec()))
        });
        assert!(gnu == tenon, "{option}");
    }
}
