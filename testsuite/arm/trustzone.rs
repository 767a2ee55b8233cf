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
