//! A build id is flashed with the rest, so it has to be GNU ld's too.

use crate::harness::Scratch;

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
