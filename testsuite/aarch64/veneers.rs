//! Range veneers: GNU ld's bytes where it works, and working ones where it does not.

use std::fmt::Write;

use fastrand::Rng;

use super::{EXIT, note, veneers_of};
use crate::harness::{Linker, Scratch, seeds};

/// Objects whose functions call each other across output sections at all distances.
fn random_program(scratch: &Scratch, rng: &mut Rng) -> String {
    let (files, functions, outputs) = (rng.usize(1..4), rng.usize(2..7), rng.usize(2..5));
    for file in 0..files {
        let mut source = String::from(".weak absent\n");
        for function in 0..functions {
            let (output, alignment) = (rng.usize(..outputs), 4 << rng.u32(..4));
            writeln!(source, ".section .o{output}.{function}, \"ax\"; .balign {alignment}; .global f{file}_{function}, g{file}_{function}").unwrap();
            writeln!(source, ".type local{function}, %function; f{file}_{function}: g{file}_{function}: local{function}: .L{function}:").unwrap();
            for _ in 0..rng.usize(1..8) {
                let other = rng.usize(..functions);
                let target = match rng.u32(..9) {
                    0 => format!("local{other}"),
                    1 => format!(".L{other} + 4"),
                    2 => "absent".into(),
                    3 => format!("rom{}", rng.u32(..2)),
                    // A name has one addend, since GNU ld confuses the veneers for two.
                    4 => format!("g{}_{other} + 4", rng.usize(..files)),
                    _ => format!("f{}_{other}", rng.usize(..files)),
                };
                writeln!(source, "{} {target}", if rng.bool() { "b" } else { "bl" }).unwrap();
            }
            writeln!(source, "ret; .skip {}", 4 * rng.u32(..40)).unwrap();
        }
        scratch.assemble(&format!("{file}.o"), &source);
    }
    let (mut script, mut address) =
        (String::from("rom0 = 0x100; rom1 = 0xffff000000001000; SECTIONS {\n"), 0x10_0000u64);
    for output in 0..outputs {
        let fill = if rng.bool() { "=0xa5" } else { "" };
        writeln!(script, ".o{output} {address:#x} : {{ *(.o{output}.*) }} {fill}").unwrap();
        // Some are so near the limit of a branch, or of `adrp`, that veneers push them over it.
        address += [0x2_0000, 1 << 27, 1 << 28, 1 << 32, 1 << 40][rng.usize(..5)] - 0x400
            + 0x40 * rng.u64(..0x20);
    }
    scratch.write("link.ld", script + "}");
    let group = [
        "",
        "",
        "--stub-group-size=300",
        "--stub-group-size=-300",
        "--fix-cortex-a53-843419",
        "--hash-size=31",
    ][rng.usize(..6)];
    (0..files).fold(format!("-e f0_0 -T link.ld {group}"), |arguments, file| {
        format!("{arguments} {file}.o")
    })
}

#[test]
fn random_programs_get_gnu_lds_veneers() {
    let mut count = 0;
    for seed in seeds(40) {
        println!("seed {seed}");
        let scratch = Scratch::aarch64();
        let image = scratch.same_as_gnu(random_program(&scratch, &mut Rng::with_seed(seed)));
        assert_eq!(veneers_of(&image), veneers_of(&scratch.elf(Linker::Gnu.output())));
        count += veneers_of(&image).len();
    }
    assert!(count > 200);
}

#[test]
fn thousands_of_veneers_keep_their_order_as_lds_table_grows() {
    let scratch = Scratch::aarch64();
    let calls = |section: &str| {
        (0..2500)
            .fold(format!(".section {section}, \"ax\"\n"), |text, n| text + &format!("bl f{n}\n"))
    };
    let functions: String = (0..2500).map(|n| format!(".global f{n}; f{n}: ret\n")).collect();
    scratch.assemble("many.o", &format!("{}{}.text\n{functions}", calls(".one"), calls(".two")));
    scratch.same_as_gnu("-m aarch64linux -e f0 many.o -Ttext=0x400000 --section-start=.one=0x20000000 --section-start=.two=0x40000000");
}

#[test]
fn an_image_with_veneers_boots() {
    let scratch = Scratch::aarch64();
    scratch.assemble("boot.o", ".global _start; _start: mov x3, #0; bl far; adr x1, block; cmp x3, #3; b.ne .; mov x0, #0x18; hlt #0xf000
        near: add x3, x3, #2; ret; .balign 8; block: .xword 0x20026, 0
        .section .far, \"ax\"; far: add x3, x3, #1; b near");
    let image = scratch
        .same_as_gnu("-m aarch64linux boot.o -Ttext=0x40200000 --section-start=.far=0x50000000");
    assert_eq!(veneers_of(&image).len(), 2);
    scratch.boot("virt -cpu cortex-a53 -m 512", &image);
}

#[test]
fn each_addend_has_its_own_veneer() {
    let scratch = Scratch::aarch64();
    scratch.assemble(
        "a.o",
        &format!(
            ".global _start, far; _start: mov x0, #0; bl far; bl far + 4; {EXIT}
        .section .far, \"ax\"; far: add x0, x0, #1; add x0, x0, #2; ret"
        ),
    );
    let run = |linker| {
        scratch.run_user("", &scratch.link_with(linker, "a.o --section-start=.far=0x20000000")).code
    };
    assert_eq!((run(Linker::Tenon), run(Linker::Gnu)), (Some(5), Some(6)));
}

fn far_script(address: u64, region: &str) -> String {
    format!(
        "ENTRY(_start) MEMORY {{ CODE ({region}) : o = 0x410000, l = 1M  REST (rx) : o = 0x400000, l = 64K  FAR (rx) : o = {address:#x}, l = 1M }}
         SECTIONS {{ .note.gnu.property 0x400200 : {{ *(.note.gnu.property) }} > REST .near : {{ *(.near) }} > CODE .far : {{ *(.far) }} > FAR }}"
    )
}

#[test]
fn execute_only_code_calls_any_distance_without_a_literal() {
    // Each way of making code execute-only; the call goes up 8 GiB and the jump comes back down.
    for (flags, region, option) in
        [("axy", "rx", ""), ("ax", "x", ""), ("ax", "rx", "--execute-only")]
    {
        let scratch = Scratch::aarch64();
        scratch.write("link.ld", far_script(0x2_0000_0000, region));
        let source = format!(".section .near, \"{flags}\"; .global _start; _start: bl distant; {EXIT} back: add x0, x0, #2; ret
            .section .far, \"{flags}\"; distant: mov x0, #40; b back");
        scratch.clang("a.s", "--target=aarch64-none-elf", &source);
        let image = scratch.link(format!("-T link.ld a.o --verify=xom {option}"));
        let code = scratch.tool("objdump", "-d -j .near tenon.elf");
        assert!(
            code.contains("movk") && !code.contains("ldr") && !code.contains(".word"),
            "{code}"
        );
        assert_eq!(scratch.run_user("", &image).code, Some(42));
    }
}

#[test]
fn a_veneer_brings_a_landing_pad_only_where_one_is_missing() {
    for address in [0x2000_0000, 0x2_0000_0000] {
        let scratch = Scratch::aarch64();
        scratch.write("link.ld", far_script(address, "rx"));
        let source = format!(
            "{} .section .near, \"ax\"; .global _start, bare, padded, signed
            _start: bti c; mov x0, #0; bl bare; bl padded; bl signed; bl bare + 4; {EXIT}
            .section .far, \"ax\"; bare: add x0, x0, #1; add x0, x0, #2; ret
            padded: bti c; add x0, x0, #4; ret
            signed: paciasp; add x0, x0, #8; autiasp; ret",
            note(1)
        );
        scratch.assemble_with("a.o", "-march=armv8.5-a", &source);
        let image = scratch.link("-T link.ld a.o --verify=bti");
        let pads: Vec<_> = veneers_of(&image)
            .into_iter()
            .map(|it| it.1)
            .filter(|name| name.contains("bti"))
            .collect();
        assert_eq!(pads, ["__bare_bti_veneer"; 2]);
        assert_eq!(scratch.run_user("-cpu max", &image).code, Some(17));
        // GNU ld's image traps, which shows that BTI is enforced.
        assert_ne!(
            scratch.run_user("-cpu max", &scratch.link_with(Linker::Gnu, "-T link.ld a.o")).code,
            Some(17)
        );
    }
}

#[test]
fn a_call_at_the_start_of_a_huge_section_uses_the_island_before_it() {
    let scratch = Scratch::aarch64();
    scratch.assemble(
        "a.o",
        &format!(
            ".global _start; back: {EXIT}
        .section .text.huge, \"ax\"; _start: bl far; b back; .skip 129 << 20
        .section .far, \"ax\"; far: mov x0, #42; ret"
        ),
    );
    let image = scratch.link("a.o --section-start=.far=0x40000000");
    assert!(veneers_of(&image)[0].0 < image.address("_start"));
    assert_eq!(scratch.run_user("", &image).code, Some(42));
}

#[test]
fn a_distant_call_of_an_ifunc_goes_to_its_plt_entry() {
    let scratch = Scratch::aarch64();
    scratch.assemble(
        "a.o",
        ".global _start, pick; .type pick, %gnu_indirect_function; _start: bl pick; pick: ret
        .section .far, \"ax\"; bl pick",
    );
    for (options, header) in [("", 0), ("-pie --no-dynamic-linker", 32)] {
        let image =
            scratch.link(format!("-m aarch64linux a.o --section-start=.far=0x20000000 {options}"));
        let low_bits = image.word_at(veneers_of(&image)[0].0 + 4) >> 10 & 0xfff;
        assert_eq!(u64::from(low_bits), (image.section(".plt").address + header) & 0xfff);
    }
}
