//! The linker-script language, against GNU ld.

mod commands;
mod differences;
mod generator;
mod orphans;
mod patterns;
mod sections;

use crate::harness::Scratch;

/// A folder with the script as `a.ld`, and `a.o` with a few small sections.
fn with_script(script: &str) -> Scratch {
    let scratch = Scratch::arm();
    scratch.write("a.ld", script);
    scratch.assemble(
        "a.o",
        ".globl _start, value; _start: .word 1; .section .text.a; .skip 24, 2; .section .text.b; .skip 24, 3\n\
         .data; value: .word _start; .bss; .skip 8; .section .extra, \"a\"; .word 4",
    );
    scratch
}
