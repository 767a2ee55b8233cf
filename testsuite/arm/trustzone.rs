//! Secure gateways and their import libraries.

use crate::harness::{Elf, Linker, Scratch};

const SECURE: &str = "-mcpu=cortex-m33 -mcmse -Os -ffunction-sections";
const MEMORY: &str = "MEMORY { FLASH : ORIGIN = 0x10000000, LENGTH = 60K
    NSC : ORIGIN = 0x1000f000, LENGTH = 4K } ENTRY(reset)";

fn script(scratch: &Scratch, gateways: &str) {
    let text = ".text : { KEEP(*(.vectors)) *(.text* .rodata*) } >FLASH";
    scratch.write("secure.ld", format!("{MEMORY} SECTIONS {{ {text} {gateways} }}"));
}

/// An object with these entry functions, all of which `reset` also calls.
fn entries(names: &[&str]) -> Scratch {
    let scratch = Scratch::arm();
    script(&scratch, ".gnu.sgstubs 0x1000f000 : { . = ALIGN(32); *(.gnu.sgstubs*) } >NSC");
    compile(&scratch, names);
    scratch
}

fn compile(scratch: &Scratch, names: &[&str]) {
    let define = |name| {
        format!("__attribute__((cmse_nonsecure_entry, noipa)) int {name}(void) {{ return 1; }}\n")
    };
    let functions: String = names.iter().map(define).collect();
    scratch.compile(
        "secure.c",
        SECURE,
        &format!("{functions}int reset(void) {{ return {}() + 1; }}", names[0]),
    );
}

fn imports(library: &Elf) -> Vec<String> {
    let named = library.symbols.iter().filter(|symbol| !symbol.name.is_empty());
    let mut imports: Vec<_> = named
        .map(|it| {
            format!(
                "{} {:#x} {} {:?} {:?} {}",
                it.name, it.value, it.size, it.kind, it.binding, it.section
            )
        })
        .collect();
    imports.sort();
    imports
}

/// Compares the images and the import libraries. tenon's is left in `library`.
fn same_as_gnu(scratch: &Scratch, options: &str, library: &str) -> Elf {
    let arguments = format!("{options} -T secure.ld secure.o --out-implib={library}");
    scratch.link_with(Linker::Gnu, &arguments);
    let gnu = scratch.elf(library);
    let elf = scratch.same_as_gnu(&arguments);
    let tenon = scratch.elf(library);
    assert_eq!((imports(&tenon), tenon.kind, tenon.flags), (imports(&gnu), gnu.kind, gnu.flags));
    elf
}

#[test]
fn gateways_and_import_libraries_are_those_of_gnu_ld() {
    let scratch = entries(&["sign", "verify", "encrypt", "decrypt", "erase", "attest"]);
    same_as_gnu(&scratch, "--cmse-implib --gc-sections", "entries.o");
    same_as_gnu(&scratch, "", "everything.o");
    script(&scratch, "");
    same_as_gnu(&scratch, "--cmse-implib --section-start=.gnu.sgstubs=0x1000f000", "entries.o");
}

#[test]
fn aarch64_images_have_import_libraries_too() {
    let scratch = Scratch::aarch64();
    scratch.assemble("secure.o", ".globl reset, table\nreset: ret\n.data\ntable: .word 1");
    scratch.write(
        "secure.ld",
        "ENTRY(reset) SECTIONS { .text 0 : { *(.text) } .data 0x100000000 : { *(.data) } }",
    );
    same_as_gnu(&scratch, "", "everything.o");
}

#[test]
fn an_update_keeps_the_addresses_of_old_gateways() {
    let scratch = entries(&["sign", "verify", "encrypt"]);
    let old = same_as_gnu(&scratch, "--cmse-implib", "old.o");
    compile(&scratch, &["attest", "encrypt", "erase", "sign", "decrypt"]);
    let new = same_as_gnu(&scratch, "--cmse-implib --in-implib=old.o", "new.o");
    assert_eq!(
        ["sign", "encrypt"].map(|it| new.address(it)),
        ["sign", "encrypt"].map(|it| old.address(it))
    );
    assert_eq!(new.number_at(old.address("verify"), 8), 0);

    let update = "-T secure.ld secure.o --cmse-implib --in-implib=old.o";
    (scratch.try_link(Linker::Tenon, update).succeeds())
        .says("entry function `verify' disappeared from secure code")
        .says("new entry function(s) introduced but no output import library specified");
    script(&scratch, ".gnu.sgstubs 0x1000f020 : { *(.gnu.sgstubs*) } >NSC");
    scratch
        .link_fails(update)
        .says("start address of `.gnu.sgstubs' is different from previous link");
    scratch
        .link_fails("-T secure.ld secure.o --in-implib=old.o")
        .says("only supported for Secure Gateway");
    scratch.link_fails(update.replace("old.o", "secure.o")).says("invalid import library entry");
    scratch.link_fails(update.replace("old.o", "secure.ld")).says("not a relocatable file");
}

#[test]
fn an_import_library_is_updated_in_place_by_a_link_that_succeeds() {
    let scratch = entries(&["sign", "verify"]);
    same_as_gnu(&scratch, "--cmse-implib", "old.o");
    let old = scratch.read("old.o");
    compile(&scratch, &["attest", "sign", "verify"]);
    let update =
        "-T secure.ld secure.o --cmse-implib --in-implib=entries.o --out-implib=./entries.o";
    scratch.write("entries.o", &old);
    scratch.link_with(Linker::Gnu, update);
    let expected = imports(&scratch.elf("entries.o"));

    scratch.write("entries.o", &old);
    for fault in ["absent.o", "--require-defined=absent", "--section-start=.gnu.sgstubs=0x1000f100"]
    {
        scratch.link_fails(format!("{update} {fault}"));
        assert!(scratch.read("entries.o") == old, "with {fault}");
    }
    scratch.link(update);
    assert_eq!((imports(&scratch.elf("entries.o")), expected.len()), (expected, 3));
}

#[test]
fn a_stripped_image_has_its_import_library() {
    let scratch = entries(&["sign", "verify"]);
    same_as_gnu(&scratch, "--cmse-implib", "plain.o");
    let stripped = "-T secure.ld secure.o --cmse-implib --out-implib=stripped.o -s";
    scratch.try_link(Linker::Gnu, stripped).fails();
    scratch.link(stripped);
    assert_eq!(imports(&scratch.elf("stripped.o")), imports(&scratch.elf("plain.o")));
}

#[test]
fn the_gateways_of_a_be8_image_are_little_endian() {
    let scratch = Scratch::arm();
    let source = entry("sign", "");
    scratch.assemble_with("little.o", "-mcpu=cortex-m33", &source);
    scratch.assemble_with("big.o", "-mcpu=cortex-m33 -EB", &source);
    let options = "-e sign --section-start=.gnu.sgstubs=0x20000";
    let little = scratch.link_with(Linker::Gnu, format!("{options} little.o"));
    let big = scratch.link(format!("{options} -EB --be8 big.o"));
    assert_eq!(big.contents(".gnu.sgstubs"), little.contents(".gnu.sgstubs"));
}

#[test]
fn gateways_need_a_place_and_well_formed_names() {
    let scratch = entries(&["sign"]);
    script(&scratch, "");
    scratch
        .link_fails("-T secure.ld secure.o")
        .says("no address assigned to the veneers output section");
    script(&scratch, ".rest : { *(.gnu*) } >FLASH .gnu.sgstubs : { *(.gnu.sgstubs*) } >NSC");
    scratch
        .link_fails("-T secure.ld secure.o")
        .says("a pattern in `.rest' takes the secure gateways");
    let special = super::function("thumb", "__acle_se_lonely") + "bx lr";
    scratch.assemble_with("lonely.o", "-mcpu=cortex-m33", &special);
    scratch.link_fails("lonely.o").says("lonely.o: absent standard symbol `lonely'");
    scratch.assemble_with("lonely.o", "-mcpu=cortex-m4", &special);
    scratch.link_fails("lonely.o").says("only allowed for ARMv8-M architecture or later");
}

/// Links the next version of a chain, and returns the image.
fn update(scratch: &Scratch, version: usize) -> Elf {
    let earlier = version.checked_sub(1).map(|it| format!("--in-implib={it}.lib"));
    let libraries = format!("{} --out-implib={version}.lib", earlier.unwrap_or_default());
    scratch.link(format!("-T secure.ld secure.o --cmse-implib {libraries}"))
}

/// `name` and its special symbol, with `gateway` between them.
fn entry(name: &str, gateway: &str) -> String {
    format!(
        ".syntax unified
         .thumb
         .globl {name}, __acle_se_{name}
         .type {name}, %function
         .type __acle_se_{name}, %function
         {name}: {gateway}
         __acle_se_{name}: bxns lr
         .size {name}, . - {name}\n"
    )
}

fn assemble(scratch: &Scratch, entries: &str) {
    let source = super::function("thumb", "reset") + "nop\n" + entries;
    scratch.assemble_with("secure.o", "-mcpu=cortex-m33", &source);
}

#[test]
fn no_later_version_reuses_a_retired_slot() {
    let scratch = entries(&["unused"]);
    for seed in crate::harness::seeds(4) {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let (mut live, mut owners) = (Vec::new(), std::collections::HashMap::new());
        for version in 0..8 {
            live.retain(|_| rng.u8(..3) != 0);
            let added = rng.usize(usize::from(live.is_empty())..3);
            live.extend((0..added).map(|index| format!("f{version}_{index}")));
            assemble(&scratch, &live.iter().map(|name| entry(name, "")).collect::<String>());
            let elf = update(&scratch, version);
            for name in &live {
                assert_eq!(owners.entry(elf.address(name)).or_insert(name.clone()), name);
            }
            for (&address, name) in &owners {
                assert_eq!(elf.number_at(address, 8) != 0, live.contains(name), "{name}");
            }
            assert_eq!(imports(&scratch.elf(&format!("{version}.lib"))).len(), live.len());
        }
    }
}

#[test]
fn other_linkers_take_a_library_that_records_retired_slots() {
    let scratch = entries(&["sign", "verify"]);
    let first = update(&scratch, 0);
    let kept = ["sign", "verify"].into_iter().min_by_key(|name| first.address(name)).unwrap();
    compile(&scratch, &[kept]);
    update(&scratch, 1);
    assert!(scratch.elf("1.lib").find_section(".tenon.gateways").is_some());
    scratch.link_with(Linker::Gnu, "-T secure.ld secure.o --cmse-implib --in-implib=1.lib");
    let user = super::function("thumb", "_start") + "bl " + kept;
    scratch.assemble_with("user.o", "-mcpu=cortex-m33", &user);
    for linker in [Linker::Tenon, Linker::Gnu, Linker::Lld] {
        assert!(
            scratch.link_with(linker, "user.o 1.lib").find_section(".tenon.gateways").is_none()
        );
    }
}

#[test]
fn a_gateway_by_hand_must_keep_its_sg_and_its_place() {
    let scratch = entries(&["unused"]);
    let arguments = "-T secure.ld secure.o --cmse-implib --in-implib=0.lib";
    assemble(&scratch, &(entry("by_hand", "sg") + &entry("by_linker", "")));
    let old = update(&scratch, 0);
    assert_eq!(scratch.try_link(Linker::Tenon, arguments).succeeds().text(), "");

    assemble(&scratch, &(entry("by_hand", "nop.w") + &entry("by_linker", "")));
    scratch.try_link(Linker::Gnu, arguments).fails();
    scratch.link_fails(arguments).says("`by_hand' refers to a non entry function");
    let first_link = scratch.try_link(Linker::Tenon, "-T secure.ld secure.o").succeeds();
    first_link.says("`by_hand' does not start with `sg'");

    assemble(&scratch, &(entry("by_linker", "") + &entry("by_hand", "sg")));
    scratch.try_link(Linker::Tenon, arguments).succeeds().says("`by_hand' has moved");

    assemble(&scratch, &entry("by_linker", ""));
    assert_eq!(update(&scratch, 1).address("by_linker"), old.address("by_linker"));
}

#[test]
fn a_function_that_gets_its_own_sg_retires_its_slot() {
    let scratch = entries(&["unused"]);
    let names = ["one", "two"];
    assemble(&scratch, &names.map(|name| entry(name, "")).concat());
    let old = update(&scratch, 0);
    for [changed, kept] in [names, ["two", "one"]] {
        assemble(&scratch, &(entry(changed, "sg") + &entry(kept, "") + &entry("new", "")));
        let new = update(&scratch, 1);
        assert_eq!(new.address(kept), old.address(kept));
        assert_eq!(new.number_at(old.address(changed), 8), 0);
    }

    // The library does not say whether the first of a granule was the linker's.
    let mut names = ["one", "two", "three", "four", "five"];
    assemble(&scratch, &names.map(|name| entry(name, "")).concat());
    let old = update(&scratch, 0);
    names.sort_by_key(|name| old.address(name));
    let kept: String = names[..4].iter().map(|name| entry(name, "")).collect();
    assemble(&scratch, &(entry(names[4], "sg") + &kept + &entry("new", "")));
    scratch
        .link_fails("-T secure.ld secure.o --cmse-implib --in-implib=0.lib")
        .says("`new' would take its calls");
}

#[test]
fn an_entry_function_may_lie_in_rom() {
    let scratch = entries(&["unused"]);
    let in_rom = |special: u32| {
        format!(
            ".globl in_rom, __acle_se_in_rom
             .type in_rom, %function
             .type __acle_se_in_rom, %function
             .size in_rom, 8
             in_rom = 0x10100001
             __acle_se_in_rom = {special}\n"
        )
    };
    assemble(&scratch, &(in_rom(0x1010_0005) + &entry("in_flash", "")));
    same_as_gnu(&scratch, "--cmse-implib", "0.lib");
    assert_eq!(update(&scratch, 1).address("in_rom"), 0x1010_0000);
    // Under one address it has no `sg` of its own.
    assemble(&scratch, &in_rom(0x1010_0001));
    assert_eq!(update(&scratch, 0).address("in_rom"), 0x1000_f000);
    assert!(scratch.tool("objdump", "-d -j .gnu.sgstubs tenon.elf").contains("b.w\t10100000"));
}

#[test]
fn what_is_placed_apart_from_declared_segments_gets_its_own() {
    let scratch = Scratch::arm();
    let others = ".section .settings, \"a\"\n .word 1\n .bss\n .space 4";
    assemble(&scratch, &(entry("sign", "") + others));
    scratch.write(
        "secure.ld",
        "MEMORY { FLASH : ORIGIN = 0x10000000, LENGTH = 64K  RAM : ORIGIN = 0x30000000, LENGTH = 16K }
         PHDRS { code PT_LOAD; zeros PT_LOAD; }
         ENTRY(reset)
         SECTIONS {
           .text : { *(.text) } >FLASH :code
           .bss (NOLOAD) : { *(.bss) } >RAM :zeros
         }",
    );
    let places = "--section-start=.gnu.sgstubs=0x1000f000 --section-start=.settings=0x1000e000";
    let elf = scratch.link(format!("-T secure.ld secure.o {places}"));
    let mut loads: Vec<_> = elf.loads().iter().map(|it| (it.address, it.memory_size)).collect();
    loads.sort_unstable();
    assert_eq!(loads, [(0x1000_0000, 4), (0x1000_e000, 4), (0x1000_f000, 32), (0x3000_0000, 4)]);
}

/// The gateways are placed by region alone, and the symbols around them set up the hardware.
#[test]
fn a_secure_and_a_non_secure_image_run_together() {
    let scratch = Scratch::arm();
    script(
        &scratch,
        ".gnu.sgstubs : { gateways_start = .; *(.gnu.sgstubs*) gateways_end = .; } >NSC",
    );
    scratch.compile("secure.c", SECURE, include_str!("secure.c"));
    let link = "-nostdlib -Wl,--gc-sections,--cmse-implib,--out-implib=entries.o -T secure.ld secure.o -lgcc";
    let secure = scratch.driver_link("gcc", Linker::Tenon, format!("{SECURE} {link}"));
    assert_eq!(
        (secure.address("gateways_start"), secure.address("gateways_end")),
        (0x1000_f000, 0x1000_f020)
    );
    std::fs::rename(&secure.path, scratch.path("secure.elf")).unwrap();

    scratch.compile(
        "user.c",
        "-mcpu=cortex-m33 -Os",
        r#"int sign(int); void print(const char *); const volatile int *where_is_the_secret(void);
        void start(void) { print(sign(6) == 42 ? "signed\n" : "wrong\n"); *where_is_the_secret(); }"#,
    );
    scratch.write(
        "user.ld",
        "ENTRY(start) SECTIONS { .text 0x200000 : { LONG(start | 1) *(.text* .rodata*) } }",
    );
    scratch.same_as_gnu("-T user.ld user.o entries.o");
    let run = scratch.qemu("mps2-an505 -kernel secure.elf -device loader,file=tenon.elf", "", None);
    assert_eq!(run.succeeds().text(), "signed\nsecure fault\n");
}
