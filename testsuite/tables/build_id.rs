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
