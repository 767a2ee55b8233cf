//! Morello. Tests that need the emulator run with `MORELLO_QEMU` set to `qemu-system-morello`.

mod abi;
mod bounds;
pub mod generate;
mod image;
mod kit;
mod lld;
pub mod object;
mod pcc;
mod random;
mod verify;

use std::path::{Path, PathBuf};

use self::object::{Object, RETURN, State};
use crate::harness::{Elf, Run, Scratch};

fn kit_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("testsuite/morello/kit").join(name)
}

/// A folder with the kit's `start.o` and `board.ld`.
pub fn board() -> Scratch {
    let scratch = Scratch::aarch64();
    for name in ["start.o", "board.ld"] {
        scratch.write(name, std::fs::read(kit_path("runtime").join(name)).unwrap());
    }
    scratch
}

/// A purecap object with an empty `main`.
fn program() -> Object {
    let mut object = Object::purecap();
    object.section(".text", "ax", 4).function("main", State::C64, &[RETURN]);
    object
}

/// A script with code, the tables and the GOT, and then `rest`.
fn script_with(rest: &str) -> String {
    format!(
        "SECTIONS {{ . = 0x40200000; .text : {{ *(.text.start) *(.text .text.*) }} .rela.dyn : {{ *(.rela.dyn) }}
         .got : {{ *(.got) *(.got.plt) }} {rest} .slots : {{ *(.slots) }} .stack : {{ *(.bss.stack) }} }}"
    )
}

/// Links `start.o` and an object by a script. Returns the image and what tenon said.
#[track_caller]
fn link(scratch: &Scratch, object: &Object, script: &str, options: &str) -> (Elf, Run) {
    scratch.write("main.o", object.finish());
    scratch.write("link.ld", script);
    let run = scratch
        .tenon(format!("--no-warn-rwx-segments -T link.ld start.o main.o -o image.elf {options}"))
        .succeeds();
    (scratch.elf("image.elf"), run)
}

#[track_caller]
fn check_image(scratch: &Scratch, image: &Elf) -> Run {
    scratch.run(
        "python3",
        [kit_path("check-image").to_str().unwrap(), "--list", image.path.to_str().unwrap()],
    )
}

/// Runs an image, which must print `PASS`.
#[track_caller]
fn passes_on_emulator(scratch: &Scratch, image: &Elf) {
    let emulator = std::env::var("MORELLO_QEMU").expect("MORELLO_QEMU names qemu-system-morello");
    let machine =
        "-M virt,gic-version=3 -cpu morello -m 3072 -nographic -nic none -monitor none -kernel";
    scratch.run(emulator, format!("{machine} {}", image.path.display())).says("PASS");
}
