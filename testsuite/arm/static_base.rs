//! Code that finds its variables from `r9`, run with the variables moved.

use crate::harness::{Linker, Scratch};

/// Copies the variables 4 KiB above where they were linked, and exits with what `check` returns.
const START: &str = r#"
    .syntax unified
    .eabi_attribute Tag_ABI_PCS_R9_use, 1
    .section .vectors, "a"
    .word 0x20004000, reset
    .text
    .globl reset
    .thumb_func
    reset: ldr r0, =data_start + 0x1000
    mov r9, r0
    ldr r1, =data_load
    ldr r2, =data_size
    1: subs r2, #4
    ldr r3, [r1, r2]
    str r3, [r0, r2]
    bne 1b
    bl check
"#;

const VARIABLES: &str = r#"
    int first = 30, table[3] = {1, 2, 3}, zeroed[2];
    static const int constant[2] = {4, 5};
    __attribute__((noinline)) int sum(const int *a, const int *b) { return *a + *b; }
    int check(void) {
        volatile int one = 1;
        zeroed[one] += 4;
        unsigned moved = (unsigned)&zeroed[0] - (unsigned)&first;
        if ((unsigned)&first < 0x20001000 || moved > 0x100) return 1;
        return sum(&first, &table[one + one]) + sum(&zeroed[one], &constant[one]);
    }"#;

/// `.init_array` is writable and comes first; `.ramfunc` gets a veneer, which makes `.data` read-only.
fn script(headers: &str, [text, data, bss]: [&str; 3]) -> String {
    format!(
        "MEMORY {{ FLASH : ORIGIN = 0, LENGTH = 64K  RAM : ORIGIN = 0x20000000, LENGTH = 16K }}
         {headers}
         ENTRY(reset)
         SECTIONS {{
           .text : {{ KEEP(*(.vectors)) *(.text* .rodata*) *(.ARM.exidx*) }} >FLASH {text}
           .init_array : {{ KEEP(*(.init_array)) }} >FLASH
           .data : ALIGN(4) {{ data_start = .; *(.ramfunc) *(.data*) . = ALIGN(4); }} >RAM AT>FLASH {data}
           .bss (NOLOAD) : {{ *(.bss*) }} >RAM {bss}
           data_load = LOADADDR(.data);
           data_size = SIZEOF(.data);
         }}"
    )
}

#[test]
fn rwpi_code_finds_its_variables_wherever_they_are_put() {
    let scratch = Scratch::arm();
    scratch.write("plain.ld", script("", [""; 3]));
    let headers = "PHDRS { text PT_LOAD; data PT_LOAD; bss PT_LOAD; }";
    scratch.write("parted.ld", script(headers, [":text", ":data", "AT>RAM :bss"]));
    let others = r#"
        .section .init_array, "aw"
        .word reset
        .section .ramfunc, "ax"
        bl check"#;
    // The first has literals, and the second `movw` and `movt`.
    for (core, machine) in [("cortex-m0", "microbit"), ("cortex-m3", "mps2-an385")] {
        let start = format!("{START}{}{others}", super::exit("thumb", true));
        scratch.assemble_with("start.o", format!("-mcpu={core}"), &start);
        for model in ["-frwpi", "-frwpi -fropi"] {
            let flags =
                format!("--target=arm-none-eabi -mcpu={core} -O1 -g -fdata-sections {model}");
            scratch.clang("variables.c", flags, VARIABLES);
            for script in ["plain.ld", "parted.ld"] {
                let elf = scratch.link(format!("-T {script} variables.o start.o"));
                assert_eq!(
                    scratch.try_boot(machine, &elf).code,
                    Some(42),
                    "{core} {model} {script}"
                );
            }
        }
    }
}

#[test]
fn every_based_relocation_measures_from_the_start_of_the_data() {
    let scratch = Scratch::arm();
    let variables = "
        .data
        .word 1, 2
        .bss
        .space 0x10
        .globl variable
        variable: .space 4";
    let known_to_lld = "
        .syntax unified
        .globl _start
        _start:
        .reloc ., R_ARM_SBREL32, variable;          .word 4
        .reloc ., R_ARM_MOVW_BREL_NC, variable;     movw r0, #4
        .reloc ., R_ARM_MOVT_BREL, variable;        movt r0, #4
        .thumb
        .reloc ., R_ARM_THM_MOVW_BREL_NC, variable; movw r0, #4
        .reloc ., R_ARM_THM_MOVT_BREL, variable;    movt r0, #4";
    scratch.assemble_with("code.o", "-march=armv7-a", &format!("{known_to_lld}{variables}"));
    scratch.write(
        "script.ld",
        "SECTIONS { .text 0x8000 : { *(.text) } .data 0x12345670 : { *(.data) } .bss : { *(.bss) } }",
    );
    let lld = scratch.link_with(Linker::Lld, "-T script.ld code.o");
    let elf = scratch.link("-T script.ld code.o");
    assert_eq!(elf.word_at(0x8000), 0x1c);
    assert_eq!(elf.contents(".text"), lld.contents(".text"));

    let groups = "
        add r0, r9, #:sb_g0:(variable)
        ldr r0, [r9, #:sb_g0:(variable)]
        ldrh r0, [r9, #:sb_g0:(variable)]
        ldc p3, c0, [r9, #:sb_g0:(variable)]";
    let moves = "
        .reloc ., R_ARM_MOVW_BREL, variable;        movw r0, #0
        .thumb
        .reloc ., R_ARM_THM_MOVW_BREL, variable;    movw r0, #0";
    scratch.assemble_with("code.o", "-march=armv7-a", &format!("{groups}{moves}{variables}"));
    let elf = scratch.link("-e 0 -T script.ld code.o");
    let expected =
        groups.replace(":sb_g0:(variable)", "0x18") + "; movw r0, #0x18; .thumb; movw r0, #0x18";
    scratch.assemble_with("expected.o", "-march=armv7-a", &expected);
    assert_eq!(elf.contents(".text"), scratch.elf("expected.o").contents(".text"));
}
