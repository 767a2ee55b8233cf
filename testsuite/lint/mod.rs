//! The warnings for images that link but cannot work. Each is shown with a sound twin that must
//! link in silence, and where QEMU can tell, the one must fail there and the other run.

mod arm_state;
mod hidden_handler;
mod initial_values;
mod levels;
mod segments;
mod vectors;

use crate::harness::{Linker, Run, Scratch};

pub const MEMORY: &str = "MEMORY { FLASH (rx) : ORIGIN = 0, LENGTH = 128K  RAM (rwx) : ORIGIN = 0x20000000, LENGTH = 16K }";
pub const TEXT: &str = ".text : { KEEP(*(.vectors)) KEEP(*(.vectors.more)) *(.text .text.* .rodata .rodata.*) . = ALIGN(4); } >FLASH";
pub const DATA: &str = ".data : ALIGN(4) { data_start = .; *(.data .data.*) . = ALIGN(4); data_end = .; } >RAM AT>FLASH
    data_load = LOADADDR(.data);";
pub const BSS: &str = ".bss (NOLOAD) : { *(.bss .bss.*) } >RAM";
pub const FLAGS: &str = "-mcpu=cortex-m3 -mthumb -Os -ffreestanding";

/// A folder with `start.o`, `main.o` and a sound `a.ld`.
pub struct Board(pub Scratch);

impl std::ops::Deref for Board {
    type Target = Scratch;
    fn deref(&self) -> &Scratch {
        &self.0
    }
}

impl Board {
    pub fn new(main: &str) -> Self {
        let board = Self(Scratch::arm());
        board.start("");
        board.compile("main.c", FLAGS, main);
        board.script(&[TEXT, DATA, BSS]);
        board
    }

    pub fn start(&self, flags: &str) {
        self.compile("start.c", format!("{FLAGS} {flags}"), include_str!("start.c"));
    }

    pub fn script(&self, sections: &[&str]) -> &Self {
        self.script_in(MEMORY, sections)
    }

    pub fn script_in(&self, memory: &str, sections: &[&str]) -> &Self {
        self.write(
            "a.ld",
            format!("{memory}\nENTRY(reset)\nSECTIONS {{\n{}\n}}", sections.join("\n")),
        );
        self
    }

    pub fn linked(&self, more: &str) -> Run {
        self.try_link(Linker::Tenon, format!("-T a.ld start.o main.o {more}"))
    }

    #[track_caller]
    pub fn is_quiet(&self, more: &str) -> &Self {
        assert_eq!(self.linked(more).succeeds().text(), "");
        self
    }

    /// Checks for warnings of this kind and no other.
    #[track_caller]
    pub fn warns(&self, more: &str, name: &str) -> Run {
        let run = self.linked(more).succeeds();
        let own = run.stderr.matches(&format!(" [{name}]\n")).count();
        assert!(
            own != 0 && own == run.stderr.matches("warning: ").count(),
            "expected only {name}\n{run}"
        );
        run
    }

    /// Whether `main` gave 42, with only flash programmed.
    #[track_caller]
    pub fn works(&self) -> bool {
        self.flash_bytes(&self.elf("tenon.elf"));
        self.qemu("mps2-an385 -kernel objcopy.bin", "", None).code == Some(42)
    }
}
