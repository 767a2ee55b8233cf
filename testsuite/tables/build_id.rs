//! A build id is flashed with the rest, so it has to be GNU ld's too.

use crate::harness::{Linker, Scratch};

const PROGRAM: &str = r#"
    #include <stdio.h>
    #include <string.h>
    void unused(void) { puts("never"); }
    int main(int count, char **words) { return printf("%zu\n", strlen(words[count - 1])); }"#;

#[test]
fn firmware_with_debug_information_gets_the_same_id() {
    let scratch = Scratch::arm();
    let flags = "-mcpu=cortex-m4 --specs=nano.specs --specs=nosys.specs";
    scratch.compile("main.c", format!("{flags} -g -Os -ffunction-sections"), PROGRAM);
    scratch.compile("whole.c", format!("{flags} -flto -Os"), PROGRAM);
    scratch.driver_same_as_gnu("gcc", format!("{flags} -flto whole.o -Wl,--build-id"));
    // Above a boot loader, ld also loads the ELF headers. They are no part of the flash image.
    let linked = format!("{flags} main.o -Wl,--build-id,-Ttext-segment=0x8000400");
    let [gnu, ours] =
        [Linker::Gnu, Linker::Tenon].map(|linker| scratch.driver_link("gcc", linker, &linked));
    assert!(gnu.loads()[0].address < ours.loads()[0].address);
    assert!(scratch.flash_bytes(&gnu) == scratch.flash_bytes(&ours));
    for options in
        ["--build-id", "--build-id=md5,--gc-sections", "--build-id,-s", "--build-id,-S,-x"]
    {
        scratch.driver_same_as_gnu("gcc", format!("{flags} main.o -Wl,{options}"));
    }
}

#[test]
fn linux_programs_get_the_same_id() {
    let scratch = Scratch::aarch64();
    scratch.compile("main.c", "-g -Os -fPIC", PROGRAM);
    for options in ["-static", "-static-pie", "-shared -nostdlib"] {
        scratch.driver_same_as_gnu("gcc", format!("main.o -Wl,--build-id {options}"));
    }
}

#[test]
fn stabs_and_compressed_sections_change_only_the_id() {
    let scratch = Scratch::arm();
    let script = "SECTIONS { .text 0 : { *(.text) } .note : { *(.note.gnu.build-id) } }";
    scratch.write("a.ld", script);
    for (format, options) in [("--gstabs", ""), ("-g", "--compress-debug-sections=zlib")] {
        let arguments = format!("--build-id {options} -T a.ld a.o");
        let ids = ["first", "other"].map(|name| {
            let source = format!(".file \"{name}.s\"; .type {name}, %function; {name}: .rept 200; nop; .endr; .size {name}, 800");
            scratch.assemble_with("a.o", format, &source);
            let [gnu, ours] = [Linker::Gnu, Linker::Tenon].map(|linker| scratch.link_with(linker, &arguments));
            let [gnu, ours] = [gnu, ours].map(|elf| scratch.flash_bytes(&elf));
            assert_eq!(gnu[..gnu.len() - 20], ours[..ours.len() - 20]);
            assert_eq!(ours, scratch.flash_bytes(&scratch.link(&arguments)));
            ours
        });
        assert_ne!(ids[0], ids[1], "the id covers the debug information");
    }
}
