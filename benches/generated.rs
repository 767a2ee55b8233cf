//! Links that grow along one axis at a time, to show any cost that is worse than linear.
//! All write a map file.

use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::Result;
use crate::harness::elf::Elf;
use crate::measure::Contender::{Gnu, Lld, Tenon};
use crate::measure::Plan;
use crate::record::Record;

#[derive(Clone, Copy)]
pub struct Axis {
    pub name: &'static str,
    /// The count at 1x.
    pub unit: usize,
    pub plan: Plan,
    /// The assembly text for item `index` of `count`.
    item: fn(index: usize, count: usize) -> String,
    /// What the script's `SECTIONS` holds for `count` items.
    sections: fn(count: usize) -> String,
    purecap: bool,
}

const ITEMS_PER_OBJECT: usize = 500;
const PLAN: Plan =
    Plan { contenders: &[Gnu, Tenon, Lld], check: |_| Ok(()), time: Duration::from_secs(1) };
const CODE: &str = ".text 0x1000 : { *(.text .text.*) }";

pub const AXES: [Axis; 5] = [
    Axis {
        name: "sections",
        unit: 1000,
        plan: PLAN,
        item: |index, count| {
            function(&format!(".text.f{index}"), index, &format!("f{}", (index * 7 + 1) % count))
        },
        sections: |_| CODE.into(),
        purecap: false,
    },
    Axis {
        name: "symbols",
        unit: 2000,
        plan: PLAN,
        item: |index, count| function(".text", index, &format!("f{}", (index * 7 + 1) % count)),
        sections: |_| CODE.into(),
        purecap: false,
    },
    Axis {
        name: "patterns",
        unit: 50,
        plan: PLAN,
        item: |index, _| function(&format!(".text.f{index}.hot"), index, "f0"),
        sections: |count| {
            format!(
                ".text 0x1000 : {{ {} }}",
                each((0..count).rev(), |index| format!("*(.text.f{index}.*)"))
            )
        },
        purecap: false,
    },
    Axis {
        name: "veneers",
        unit: 200,
        plan: PLAN,
        item: |index, count| {
            function(".text", index, &format!("f{}", count + index))
                + &function(".ram", count + index, "f0")
        },
        sections: |_| format!("{CODE} .ram 0x20000000 : {{ *(.ram) }}"),
        purecap: false,
    },
    // No GNU ld for Morello is packaged, so the bounds themselves are checked.
    Axis {
        name: "bounded-sections",
        unit: 50,
        plan: Plan { contenders: &[Tenon], check: bounds_are_exact, ..PLAN },
        item: |index, _| {
            format!(
                ".data; .p2align 4; .xword start{index}, 0\n.section .heap{index}, \"aw\", @nobits; .zero 0x10001"
            )
        },
        sections: |count| {
            let heaps = each(0..count, |index| {
                format!(".heap{index} : {{ start{index} = .; *(.heap{index}) }}")
            });
            format!("{CODE} .rela.dyn : {{ *(.rela*) }} .data : {{ *(.data) }} {heaps}")
        },
        purecap: true,
    },
];

fn each(items: impl Iterator<Item = usize>, text: impl Fn(usize) -> String) -> String {
    items.map(|index| text(index) + "\n").collect()
}

fn function(section: &str, index: usize, callee: &str) -> String {
    format!(".section {section}, \"ax\"; .globl f{index}; .thumb_func; f{index}: bl {callee}\n")
}

/// A capability of 64 KiB and more needs its base and length to be multiples of 32.
fn bounds_are_exact(elf: &Elf) -> Result {
    let mut heaps =
        elf.sections.iter().filter(|section| section.name.starts_with(".heap")).peekable();
    if heaps.peek().is_none() || heaps.any(|section| (section.address | section.size) % 32 != 0) {
        return Err("the bounded sections are not aligned and padded".into());
    }
    Ok(())
}

/// No packaged assembler knows Morello, so this turns each `.xword symbol` into a capability.
fn make_purecap(path: &Path) -> Result {
    const R_MORELLO_CAPINIT: u32 = 59392;
    const EF_AARCH64_CHERI_PURECAP: u32 = 0x10000;
    let elf = Elf::read(path);
    let table = elf.section(".rela.data");
    let mut data = elf.data.clone();
    for entry in data[table.offset as usize..][..table.size as usize].chunks_mut(24) {
        entry[8..12].copy_from_slice(&R_MORELLO_CAPINIT.to_le_bytes());
    }
    data[48..52].copy_from_slice(&EF_AARCH64_CHERI_PURECAP.to_le_bytes());
    Ok(fs::write(path, data)?)
}

impl Axis {
    pub fn generate(&self, count: usize, folder: &Path) -> Result<Record> {
        let prefix = if self.purecap { "aarch64-linux-gnu-" } else { "arm-none-eabi-" };
        fs::write(folder.join("link.ld"), format!("SECTIONS {{ {} }}", (self.sections)(count)))?;
        let mut arguments = ["-o", "out", "-Map", "map", "-e", "0x1000", "-T", "link.ld"]
            .map(String::from)
            .to_vec();
        for first in (0..count).step_by(ITEMS_PER_OBJECT) {
            let object = format!("{first}.o");
            self.assemble(
                prefix,
                first..count.min(first + ITEMS_PER_OBJECT),
                count,
                &folder.join(&object),
            )?;
            arguments.push(object);
        }
        Ok(Record {
            linker: format!("{prefix}ld"),
            directory: folder.into(),
            arguments,
            environment: Vec::new(),
        })
    }

    fn assemble(&self, prefix: &str, items: Range<usize>, count: usize, object: &Path) -> Result {
        let source = object.with_extension("s");
        let start = if self.purecap { "nop" } else { ".cpu cortex-m3; .syntax unified" };
        fs::write(&source, format!("{start}\n{}", each(items, |index| (self.item)(index, count))))?;
        if !Command::new(format!("{prefix}as"))
            .arg(source)
            .arg("-o")
            .arg(object)
            .status()?
            .success()
        {
            return Err("the assembler failed".into());
        }
        if self.purecap { make_purecap(object) } else { Ok(()) }
    }
}
