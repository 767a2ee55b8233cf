//! What is particular to 32-bit Arm.

mod attributes;
mod interworking;
mod protection;
mod random_branches;
mod relocations;
mod section_numbers;
mod states;
mod static_base;
mod stm32l4xx;
mod trustzone;
mod unwind_index;
mod veneers;

use crate::harness::Aspect;

/// All but the segments, which tenon splits for execute-only code and keeps the ELF header out of.
const FLASH: &[Aspect] = &[Aspect::Sections, Aspect::Symbols, Aspect::Image, Aspect::Header];

/// The start of a function in assembly. `state` is `arm` or `thumb`.
fn function(state: &str, name: &str) -> String {
    format!(
        ".syntax unified\n.{state}\n.balign 4\n.globl {name}\n.type {name}, %function\n{name}:\n"
    )
}

/// Ends a program under QEMU, in either state of any core, with the status in `r0`.
fn exit(state: &str, is_m_profile: bool) -> String {
    let call = match state {
        _ if is_m_profile => "bkpt 0xab",
        "thumb" => "svc 0xab",
        _ => "svc 0x123456",
    };
    // SYS_EXIT_EXTENDED, with ADP_Stopped_ApplicationExit, which is 0x20026.
    format!(
        "movs r1, r0\n movs r0, #2\n lsls r0, r0, #16\n adds r0, #0x26\n push {{r0, r1}}
         mov r1, sp\n movs r0, #0x20\n {call}\n"
    )
}
