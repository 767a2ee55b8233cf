//! What the users of Morello Clang and lld pass, and what they expect.

use object::elf;

use super::image::{capabilities, capability_at, follow};
use super::object::{Object, Op, RETURN, State, address_of, load_from};
use super::{board, link, program, script_with};

const BOARD: &str = include_str!("kit/runtime/board.ld");
const GLOBALS: u32 = 0;
const TLS: u32 = 1;
const BENCHMARK: u32 = 0x8000_0000;

fn notes(all: &[(u32, u32)]) -> Vec<u8> {
    let note = |&(kind, value): &(u32, u32)| {
        let [sizes, kind, value] = [
            [6, 0, 0, 0, 4, 0, 0, 0].to_vec(),
            kind.to_le_bytes().to_vec(),
            value.to_le_bytes().to_vec(),
        ];
        [sizes, kind, b"CHERI\0\0\0".to_vec(), value].concat()
    };
    all.iter().flat_map(note).collect()
}

fn noted(mut object: Object, all: &[(u32, u32)]) -> Object {
    object.section(".note.cheri", "an", 4).bytes(&notes(all));
    object
}

/// Start-up code that takes the addresses of `symbols`, with one capability for it to make.
fn start_up(symbols: &[&str]) -> Object {
    let mut object = Object::purecap();
    let code = symbols.iter().flat_map(|name| address_of(name));
    let code: Vec<_> = code.chain(load_from("pool")).chain([RETURN]).collect();
    object.section(".text", "ax", 4).function("_start", State::C64, &code);
    object.section(".data.rel.ro", "aw", 16).capability("pool", "value", 0);
    object.section(".data", "aw", 4).variable("value", 4);
    object
}

#[test]
fn the_whole_link_lines_of_clang_are_taken() {
    let scratch = board();
    let mut object = noted(start_up(&["__rela_dyn_start", "__rela_dyn_end"]), &[(GLOBALS, 0)]);
    scratch.write("crt.o", object.finish());
    scratch.write("bsd.o", object.for_freebsd().finish());
    scratch.write("empty.o", Object::purecap().finish());
    scratch.archive("libc.a", "empty.o");
    let libraries = "-L . --start-group -lc --end-group";
    for (line, is_hosted) in [
        ("-entry _start --image-base 0x80000000 --gc-sections --morello-c64-plt crt.o", false),
        ("-Ttext-segment 0x80000000 --gc-sections --local-caprelocs=elf crt.o", false),
        (
            "--sysroot=. -EL -z now -z relro --hash-style=gnu --build-id --eh-frame-hdr -m aarch64linux -static crt.o",
            true,
        ),
        ("-static -pie --no-dynamic-linker -z text -EL --eh-frame-hdr -m aarch64linux crt.o", true),
        ("--sysroot=. --eh-frame-hdr -Bstatic -m aarch64elf_cheri --no-warn-mismatch bsd.o", true),
        ("--eh-frame-hdr -Bstatic --no-sort-cap-relocs --relative-cap-relocs bsd.o", true),
    ] {
        let arguments = format!("{line} {libraries} --deny=all --fatal-warnings --verify=bounds");
        let image = scratch.link(arguments);
        assert_eq!(capability_at(&image, "pool").base, image.address("value"), "{line}");
        assert_eq!(image.loads()[0].loads_headers(), is_hosted, "{line}");
        assert!(is_hosted || image.entry >> 20 == 0x800, "{line}");
        assert_eq!(image.data[7] == elf::ELFOSABI_FREEBSD.0, line.contains("bsd.o"), "{line}");
        // A note's alignment says how to parse it, so the PCC's must not raise it.
        assert_eq!(image.section(".note.cheri").alignment, 4, "{line}");
    }
    scratch.tenon("crt.o --verbose-cap-relocs").succeeds().says("rw    value");
    // llvm-strip and llvm-objcopy refuse any other link.
    assert_eq!(scratch.link("crt.o").section(".rela.dyn").link, 0);
}

#[test]
fn notes_are_merged_as_the_abi_says() {
    const MIXED: u32 = 0x8000_0000;
    const COMPATIBLE: u32 = 0x8000_0001;
    let scratch = board();
    let write = |first: &[_], second: &[_]| {
        scratch.write("main.o", noted(program(), first).finish());
        scratch.write("other.o", noted(Object::purecap(), second).finish());
    };
    for (first, second, merged) in
        [(0, 0, 0), (0, COMPATIBLE, MIXED), (MIXED, 0, MIXED), (COMPATIBLE, 1, 1)]
    {
        write(&[(GLOBALS, 0), (TLS, first)], &[(TLS, second), (BENCHMARK, 0)]);
        for options in ["--gc-sections", "-r"] {
            let image = scratch.link(format!("{options} start.o main.o other.o"));
            assert_eq!(
                image.contents(".note.cheri"),
                notes(&[(GLOBALS, 0), (TLS, merged), (BENCHMARK, 0)])
            );
        }
    }
    for (kind, value, words) in
        [(BENCHMARK, 1, "the benchmark ABI"), (GLOBALS, 2, "function-descriptor"), (TLS, 1, "TGOT")]
    {
        write(&[(kind, 0)], &[(kind, value)]);
        scratch
            .link_fails("start.o main.o other.o --no-warn-mismatch")
            .says("other.o: cannot be linked with main.o")
            .says(words);
    }
    scratch.write(
        "main.o",
        program().section(".note.cheri", "an", 4).bytes(&notes(&[(0, 0)])[..22]).finish(),
    );
    scratch.link_fails("start.o main.o").says("main.o: corrupt section `.note.cheri'");
}

#[test]
fn the_benchmark_abi_stays_in_c64() {
    let call = |name: &str| Op::Relocated(0x9400_0000, 283, name.into());
    let mut object = Object::purecap();
    let calls = [call("near"), call("far"), call("pick")];
    object.section(".text", "ax", 4).define("main", elf::STT_FUNC, 0, 0).code(State::C64, &calls);
    object
        .define("near", elf::STT_FUNC, 0, 0)
        .define("pick", elf::STT_GNU_IFUNC, 0, 0)
        .code(State::C64, &[RETURN]);
    object.section(".far", "ax", 4).define("far", elf::STT_FUNC, 0, 0).code(State::C64, &[RETURN]);
    object
        .section(".slots", "aw", 16)
        .capability("to_near", "near", 0)
        .capability("to_pick", "pick", 0);
    let script =
        script_with(".iplt : { *(.iplt) } .igot : { *(.igot.plt) } .far 0x50000000 : { *(.far) }");
    let (image, _) = link(&board(), &noted(object, &[(BENCHMARK, 1)]), &script, "");
    let goals = [image.address("near"), image.address("far"), image.section(".iplt").address];
    for (call, goal) in (image.address("main")..).step_by(4).zip(goals) {
        assert_eq!(follow(&image, call, State::C64), (goal, State::C64));
    }
    // Pointers are even, and the PLT ends in `br x17`, which keeps the state.
    assert_eq!(
        ["to_near", "to_pick"].map(|it| capability_at(&image, it).address()),
        [goals[0], goals[2]]
    );
    assert_eq!(image.word_at(goals[2] + 12), 0xd61f_0220);
}

#[test]
fn capabilities_from_ctors_are_reversed_in_init_array() {
    let mut object = program();
    for name in ["first", "second", "third"] {
        object.function(name, State::C64, &[RETURN]);
    }
    object.section(".ctors", "aw", 16);
    for name in ["third", "second", "first"] {
        object.capability(&format!("to_{name}"), name, 0);
    }
    let script = script_with(".init_array : { *(.ctors) }");
    for table in ["elf", "legacy"] {
        let (image, _) = link(&board(), &object, &script, &format!("--local-caprelocs={table}"));
        let made = capabilities(&image);
        for (index, name) in (0..).zip(["first", "second", "third"]) {
            let slot = image.section(".init_array").address + 16 * index;
            let capability = made.iter().find(|it| it.slot == slot).unwrap();
            assert_eq!(capability.address(), image.symbol(name).value, "{table}");
        }
    }
}

#[test]
fn the_symbols_of_lld_are_defined_under_any_script() {
    let mut object = program();
    object.section(".init_array", "aw", 16).capability("constructor", "main", 0);
    object.section(".slots", "aw", 16);
    for table in ["init_array", "fini_array", "ctors", "eh_frame_hdr"] {
        for name in [format!("__{table}_start"), format!("__{table}_end")] {
            object.capability(&format!("to{name}"), &name, 0);
        }
    }
    object.capability("handle", "__dso_handle", 0);
    let inside = script_with(".data : { BYTE(1) *(.init_array) BYTE(1) *(.rest) }");
    object.section(".rest", "aw", 1).zeros(1);
    for script in [BOARD, &inside, include_str!("../../ldscripts/morello.ld")] {
        let (image, _) = link(&board(), &object, script, "--deny=all");
        let handle = capability_at(&image, "handle");
        assert_eq!((handle.kind, handle.length), ("r", 0));
        let ends = |table| {
            ["start", "end"]
                .map(|end| capability_at(&image, &format!("to__{table}_{end}")).address())
        };
        assert_eq!(ends("init_array"), [0, 16].map(|offset| image.address("constructor") + offset));
        for [start, end] in ["fini_array", "ctors", "eh_frame_hdr"].map(ends) {
            assert_eq!(start, end);
        }
    }
    // Symbols around just one of its two parts would leave constructors out in silence.
    let scratch = board();
    scratch.write("main.o", object.section(".init_array.101", "aw", 16).zeros(16).finish());
    scratch
        .link_fails("-T board.ld start.o main.o")
        .says("undefined reference to `__init_array_start'");
}

#[test]
fn the_table_is_the_one_that_the_script_marks() {
    let scratch = board();
    for (ends, table) in [
        (["first", "last"], ".table : { first = .; KEEP(*(__cap_relocs)) last = .; }"),
        (["first", "last"], "first = .; .table : { *(__cap_relocs) } last = .;"),
        (
            ["first", "last"],
            ".table : { *(__cap_relocs) } .other : { *(.other) } first = ADDR(.table); last = first + SIZEOF(.table);",
        ),
        (["__start___cap_relocs", "__stop___cap_relocs"], ""),
    ] {
        scratch.write("main.o", start_up(&ends).weak(ends[0]).weak(ends[1]).finish());
        let script = format!(
            "SECTIONS {{
              .text 0x1000 : {{ *(.text) . = ALIGN(8); }}
              .rela.dyn : {{ *(.rela.dyn) }}
              {table}
              .data 0x20000 : {{ *(.data .data.*) }}
            }}"
        );
        scratch.write("link.ld", script);
        let image = scratch.link("-T link.ld main.o");
        let [first, last] = ends.map(|name| image.address(name));
        assert_eq!(last - first, 40, "{table}");
        assert_eq!(
            [0, 8].map(|at| image.number_at(first + at, 8)),
            ["pool", "value"].map(|it| image.address(it))
        );
        scratch
            .link_fails("-T link.ld main.o --local-caprelocs=elf")
            .says("start-up code reads only `__cap_relocs'");
    }
    scratch.write("main.o", start_up(&[]).finish());
    scratch.write(
        "link.ld",
        "SECTIONS { .text 0x1000 : { *(.text) } __cap_relocs : { *(__cap_relocs) } }",
    );
    let image = scratch.link("-T link.ld main.o");
    assert_eq!((capabilities(&image).len(), image.section("__cap_relocs").size), (1, 40));
}
