//! The cores that generated programs run on, and the few instructions that they are made of.

use crate::harness::Toolchain;

pub struct Core {
    pub toolchain: Toolchain,
    pub flags: &'static str,
    pub machine: &'static str,
    /// The origins of flash and RAM, too far apart for a branch.
    pub memory: [u32; 2],
    pub code: Instructions,
}

/// All work on the first argument. A number or a symbol goes in place of `@`.
pub struct Instructions {
    pub preamble: &'static str,
    /// The least alignment.
    pub size: u32,
    pub add: &'static str,
    pub leave: &'static str,
    /// Each is taken if the argument is positive.
    pub branches: &'static [&'static str],
    pub own_address: &'static str,
    pub load_literal: &'static str,
}

const THUMB: Instructions = Instructions {
    preamble: ".syntax unified; .thumb",
    size: 2,
    add: "adds r0, #@",
    leave: "bx lr",
    branches: &["b.n @", "cmp r0, #0; bne.n @"],
    own_address: "mov r0, pc",
    load_literal: ".reloc ., R_ARM_THM_PC8, @; ldr r0, [pc, #1020]",
};

pub const CORES: [Core; 4] = [
    Core {
        toolchain: Toolchain::Arm,
        flags: "-mcpu=cortex-m0",
        machine: "microbit",
        memory: [0, 0x2000_0000],
        code: THUMB,
    },
    Core {
        toolchain: Toolchain::Arm,
        flags: "-mcpu=cortex-m3",
        machine: "mps2-an385",
        memory: [0, 0x2000_0000],
        code: Instructions {
            branches: &["b.n @", "cmp r0, #0; bne.n @", "cmp r0, #0; bne.w @"],
            ..THUMB
        },
    },
    Core {
        toolchain: Toolchain::Arm,
        flags: "-mcpu=cortex-a15 -marm -mno-unaligned-access",
        machine: "virt -cpu cortex-a15",
        memory: [0x4020_0000, 0x4600_0000],
        code: Instructions {
            preamble: ".syntax unified; .arm",
            size: 4,
            add: "add r0, r0, #@",
            leave: "bx lr",
            branches: &["b @", "cmp r0, #0; bne @"],
            own_address: "adr r0, .",
            load_literal: ".reloc ., R_ARM_LDR_PC_G0, @; ldr r0, [pc, #-8]",
        },
    },
    Core {
        toolchain: Toolchain::AArch64,
        flags: "-mstrict-align -mgeneral-regs-only -fno-pie",
        machine: "virt -cpu cortex-a53 -m 256M",
        memory: [0x4020_0000, 0x4c00_0000],
        code: Instructions {
            preamble: "",
            size: 4,
            add: "add w0, w0, #@",
            leave: "ret",
            branches: &["tbz w0, #31, @", "cbnz w0, @", "cmp w0, #0; b.ne @"],
            own_address: "adr x0, .",
            load_literal: "ldr w0, @",
        },
    },
];
