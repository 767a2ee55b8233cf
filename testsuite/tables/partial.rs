//! `-r` and `--emit-relocs`.

use object::elf;

use super::listed;
use crate::harness::{Elf, Linker, Scratch, Toolchain, difference};

/// Makes `gnu.o` and `tenon.o`, and checks that their sections and relocations agree.
fn both_objects(scratch: &Scratch, arguments: &str) -> Elf {
    let [gnu, tenon] =
        [(Linker::Gnu, "gnu.o"), (Linker::Tenon, "tenon.o")].map(|(linker, name)| {
            scratch.link_with(linker, format!("-r {arguments}"));
            std::fs::rename(scratch.path(linker.output()), scratch.path(name)).unwrap();
            scratch.elf(name)
        });
    let outline = |elf: &Elf| {
        let is_table = |kind| [elf::SHT_STRTAB, elf::SHT_REL, elf::SHT_RELA].contains(&kind);
        let describe = |it: &crate::harness::Section| {
            let contents =
                (!is_table(it.kind) && it.kind != elf::SHT_SYMTAB && it.kind != elf::SHT_NOBITS)
                    .then(|| elf.bytes_of(it));
            // These count symbols, and with `-x` ld has no mapping symbols.
            let is_shifted = [elf::SHT_GROUP, elf::SHT_SYMTAB].contains(&it.kind);
            let info = if is_shifted && arguments.contains("-x") { 0 } else { it.info };
            format!(
                "{} {:?} {:#x} {} {} {info} {contents:x?}",
                it.name, it.kind, it.flags, it.alignment, it.link
            )
        };
        elf.sections.iter().map(describe).collect::<Vec<_>>()
    };
    assert_same_lines(&outline(&gnu), &outline(&tenon));
    assert_same_lines(&relocations(scratch, &gnu), &relocations(scratch, &tenon));
    tenon
}

#[track_caller]
fn assert_same_lines(gnu: &[String], ours: &[String]) {
    gnu.iter().zip(ours).for_each(|(gnu, ours)| assert_eq!(gnu, ours));
    assert_eq!(gnu.len(), ours.len());
}

/// Without the symbols' numbers. In place of a relocation that it drops, ld keeps an empty one.
fn relocations(scratch: &Scratch, elf: &Elf) -> Vec<String> {
    let lines = listed(scratch, "-r", elf, " R_")
        .into_iter()
        .filter(|line| !line.ends_with("_NONE") && !line.ends_with("_NONE 0"));
    let without_number = |line: String| {
        let words = line.split(' ').enumerate().filter(|&(index, _)| index != 1);
        words.map(|(_, word)| word).collect::<Vec<_>>().join(" ")
    };
    lines.map(without_number).collect()
}

fn compile_cxx(scratch: &Scratch, flags: &str) {
    let shared = r#"extern "C" int puts(const char *);
        template <class T> struct Box { virtual ~Box() { puts("gone"); } static int count; };
        template <class T> int Box<T>::count = 3;
        inline int bump() { static int calls; return ++calls; }"#;
    let flags = format!("{flags} -g -O1 -fno-inline");
    let thrower = "static int unused() { return 9; } int (*hook)() = unused; void fail() { Box<int> box; throw bump(); }";
    scratch.compile("a.cpp", &flags, &format!("{shared} {thrower}"));
    let catcher = "void fail(); int main() { try { Box<int> box; fail(); } catch (int n) { return n + bump() + Box<int>::count; } }";
    scratch.compile(
        "b.cpp",
        format!("{flags} -ffunction-sections"),
        &format!("{shared} {catcher}"),
    );
}

#[test]
fn cxx_objects_combine_and_lead_to_the_same_image() {
    for (scratch, flags) in [
        (Scratch::arm(), "-mcpu=cortex-m3 --specs=nosys.specs"),
        (Scratch::aarch64(), "-static -Wl,--build-id=none"),
    ] {
        compile_cxx(&scratch, flags);
        let emulation = if scratch.toolchain == Toolchain::Arm { "" } else { "-maarch64linux" };
        for options in ["--gc-sections -u main", "--force-group-allocation", "-S -x", "-X"] {
            both_objects(&scratch, &format!("{emulation} {options} a.o b.o"));
        }
        let gnu = scratch.driver_link("g++", Linker::Gnu, format!("{flags} gnu.o"));
        let ours = scratch.driver_link("g++", Linker::Tenon, format!("{flags} tenon.o"));
        assert_eq!(difference(&gnu, &ours), None);
    }
}

#[test]
fn flags_commons_and_annotations_survive() {
    let scratch = Scratch::arm();
    for name in ["a", "b"] {
        let source = format!(
            ".syntax unified\n.thumb\n.section .text.secret,\"0x20000006\"\nnop\n.Ljump: bx r0\n.Lcase: bx lr
            .section .kept,\"aR\"\n.word .Lcase\n.comm buffer, 24, 8\n.comm {name}, 4
            .section .annotate.jump_table\n.word .Ljump, 1, .Lcase
            .section .annotate.noreturn\n.word abort\n.section .dropped,\"e\"\n.word 1"
        );
        scratch.assemble_with(&format!("{name}.o"), "-mcpu=cortex-m4", &source);
    }
    let object = both_objects(&scratch, "a.o b.o");
    assert_ne!(object.section(".text.secret").flags & 0x2000_0000, 0);
    let second: Vec<_> =
        object.contents(".annotate.jump_table")[12..].iter().step_by(4).copied().collect();
    assert_eq!(second, [8, 1, 10]);
    assert_eq!(listed(&scratch, "-s", &object, " COM ").len(), 3);
    assert_eq!(scratch.link("--gc-sections -e 0 tenon.o").section(".kept").size, 8);
    assert_eq!(listed(&scratch, "-s", &both_objects(&scratch, "-d a.o b.o"), " COM "), [""; 0]);
}

#[test]
fn a_script_can_gather_and_discard() {
    let scratch = Scratch::aarch64();
    scratch.compile(
        "a.c",
        "-g -O1 -ffunction-sections",
        "void gone(void) {} void stays(void) {} extern char end[]; char *p = end;",
    );
    scratch
        .write("a.ld", "SECTIONS { /DISCARD/ : { *(.text.gone) } .text : { *(.text*) end = .; } }");
    let object = both_objects(&scratch, "-maarch64linux -T a.ld a.o");
    assert!(object.find_symbol("gone").is_none() && object.symbol("end").section == ".text");
}

#[test]
fn an_addend_that_no_longer_fits_is_an_error() {
    let scratch = Scratch::arm();
    scratch.assemble("big.o", ".data\n.space 0x10000");
    scratch.assemble("a.o", ".data\nhere: .byte 0\n.text\n.reloc ., R_ARM_ABS8, .data\n.byte 0");
    scratch.link_fails("-r big.o a.o").says("a.o").says("no longer fits");
}

#[test]
fn emitted_relocations_are_those_of_gnu_ld() {
    for toolchain in [Toolchain::Arm, Toolchain::AArch64] {
        let scratch = Scratch::new(toolchain);
        let source = r#"static int table[4]; const char *text(void) { return "shared ending"; }
            void missing(void) __attribute__((weak)); void dead(void) {}"#;
        let start = r#"const char *text(void); const char *_start(int n) { table[n]++; missing(); return n ? text() : "ending"; }"#;
        scratch.compile(
            "a.c",
            "-O1 -fno-PIC -fno-inline -ffunction-sections",
            &format!("{source} {start}"),
        );
        let emulation = if toolchain == Toolchain::Arm { "" } else { "-maarch64linux" };
        let elf = scratch.same_as_gnu(format!("{emulation} --emit-relocs --gc-sections -X a.o"));
        let emitted = relocations(&scratch, &elf);
        assert!(emitted.len() >= 4);
        assert_same_lines(&relocations(&scratch, &scratch.elf("gnu.elf")), &emitted);
    }
}

#[test]
fn stripping_keeps_what_a_later_link_needs_for_be8() {
    let scratch = Scratch::arm();
    let source = "
        .syntax unified
        .globl _start
        _start: ldr r0, =0x11223344
        .ltorg
        .thumb
        movs r1, #7";
    scratch.assemble_with("a.o", "-EB -mcpu=cortex-r4", source);
    scratch.write("kept.txt", "_start");
    let wanted = scratch.link_with(Linker::Gnu, "-EB --be8 a.o");
    for option in ["-x", "-X", "-s", "-S", "--retain-symbols-file=kept.txt"] {
        scratch.tenon(format!("-EB -r {option} a.o -o stripped.o")).succeeds();
        let image = scratch.link("-EB --be8 -e 0 stripped.o");
        assert_eq!(image.contents(".text"), wanted.contents(".text"), "{option}");
    }
}

#[test]
fn collecting_garbage_needs_a_root() {
    let scratch = Scratch::arm();
    scratch.assemble("a.o", ".globl f; f: bx lr");
    for options in ["", "-u absent", "-e 0", "-u number --defsym number=1"] {
        let arguments = format!("-r --gc-sections {options} a.o");
        scratch.try_link(Linker::Gnu, &arguments).fails();
        scratch.link_fails(&arguments).says("requires a defined symbol root");
    }
    for options in ["-u f", "-e f", "--gc-keep-exported"] {
        assert!(scratch.link(format!("-r --gc-sections {options} a.o")).symbol("f").is_defined());
    }
}

#[test]
fn no_empty_relocation_stands_in_for_one_to_discarded_code() {
    let scratch = Scratch::arm();
    let source = r#"
        .section .text.gone, "ax"
        gone: bx lr
        .section .gcc_except_table, "a"
        .word gone, elsewhere"#;
    scratch.assemble("a.o", source);
    scratch.write("a.ld", "SECTIONS { /DISCARD/ : { *(.text.gone) } }");
    let object = both_objects(&scratch, "-T a.ld a.o");
    let count = |elf: &Elf| listed(&scratch, "-r", elf, " R_ARM").len();
    assert_eq!((count(&scratch.elf("gnu.o")), count(&object)), (2, 1));
}

#[test]
fn an_orphan_moves_the_location_counter_back_to_zero() {
    let scratch = Scratch::arm();
    scratch.assemble("a.o", ".fnstart; bx lr; .cantunwind; .fnend");
    scratch.write(
        "a.ld",
        "SECTIONS { . = 0x8000; .text : { *(.text) } .ARM.exidx : { *(.ARM.exidx) } }",
    );
    let address = both_objects(&scratch, "-T a.ld a.o").section(".ARM.exidx").address;
    assert_eq!(address, scratch.elf("gnu.o").section(".ARM.exidx").address);
}
