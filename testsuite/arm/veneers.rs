//! Veneers that GNU ld lacks or gets wrong. They are run, since there is nothing to compare with.

use super::{FLASH, exit, function};
use crate::harness::{Elf, Scratch};

const CODE: &str = r#""ax""#;
const PURE_CODE: &str = r#""0x20000006", %progbits"#;

/// A core, how QEMU runs it, and two addresses there that no branch can bridge.
struct Machine {
    architecture: &'static str,
    qemu: &'static str,
    near: u32,
    far: u32,
}

const fn classic(architecture: &'static str, cpu: &'static str) -> Machine {
    Machine { architecture, qemu: cpu, near: 0x0123_0000, far: 0x0567_89a0 }
}

const M0: Machine =
    Machine { architecture: "armv6s-m", qemu: "microbit", near: 0, far: 0x2000_12a0 };
const M3: Machine =
    Machine { architecture: "armv7-m", qemu: "mps2-an385", near: 0, far: 0x2012_34a0 };
const M23: Machine = Machine {
    architecture: "armv8-m.base",
    qemu: "mps2-an505",
    near: 0x1000_0000,
    far: 0x3800_12a0,
};
const CLASSIC: [Machine; 3] =
    [classic("armv4t", "ti925t"), classic("armv5te", "arm926"), classic("armv7-a", "cortex-a9")];

impl Machine {
    fn is_m_profile(&self) -> bool {
        self.architecture.contains("-m")
    }

    /// Links a `start` that sets `r0` to 40, runs `body`, and exits with `r0`.
    fn link(
        &self,
        scratch: &Scratch,
        (state, flags): (&str, &str),
        body: &str,
        options: &str,
    ) -> Elf {
        let Self { near, far, .. } = self;
        scratch.write(
            "script.ld",
            format!(
                "ENTRY(start) SECTIONS {{ .vectors {near} : {{ LONG({far} + 0x1000) LONG(start | 1) . = 0x400; }}
                 .near : {{ *(.near*) }} .far {far} : {{ *(.far) }} }}"
            ),
        );
        let (start, exit) = (function(state, "start"), exit(state, self.is_m_profile()));
        let source = format!(
            ".section .near, {flags}\n{start}movs r0, #40\n{}",
            body.replace("EXIT", &exit)
        );
        scratch.assemble_with("code.o", format!("-march={}", self.architecture), &source);
        scratch.link(format!("-T script.ld code.o {options}"))
    }

    fn status(&self, scratch: &Scratch, elf: &Elf) -> Option<i32> {
        match self.is_m_profile() {
            true => scratch.try_boot(self.qemu, elf).code,
            false => scratch.run_user(["-cpu", self.qemu], elf).code,
        }
    }
}

fn adds_one(state: &str, name: &str) -> String {
    function(state, name) + "adds r0, #1\n bx lr\n"
}

fn assert_no_literal(elf: &Elf) {
    let is_literal =
        |symbol: &&crate::harness::Symbol| symbol.name == "$d" && symbol.section == ".near";
    assert!(elf.symbols.iter().find(is_literal).is_none(), "a veneer has a literal");
}

#[test]
fn execute_only_callers_get_veneers_without_literals() {
    let scratch = Scratch::arm();
    for machine in [&M0, &M3, &M23].into_iter().chain(&CLASSIC) {
        let other = if machine.is_m_profile() { "thumb" } else { "arm" };
        let body = format!(
            "bl one\n bl two\n EXIT\n.section .far, \"ax\"\n{}{}",
            adds_one("thumb", "one"),
            adds_one(other, "two")
        );
        for state in ["thumb", "arm"].into_iter().take(if machine.is_m_profile() { 1 } else { 2 }) {
            for (flags, options) in [(PURE_CODE, ""), (CODE, "--execute-only --pic-veneer")] {
                let elf = machine.link(&scratch, (state, flags), &body, options);
                assert_no_literal(&elf);
                assert_eq!(
                    machine.status(&scratch, &elf),
                    Some(42),
                    "{} {state} {options}",
                    machine.architecture
                );
            }
        }
    }
}

#[test]
fn armv4_execute_only_veneers_do_without_bx() {
    let (scratch, machine) = (Scratch::arm(), classic("armv4", "sa1100"));
    let body = format!(
        "bl one\n EXIT\n.section .far, \"ax\"\n{}add r0, #2\n mov pc, lr",
        function("arm", "one")
    );
    for options in ["", "--pic-veneer"] {
        let elf = machine.link(&scratch, ("arm", PURE_CODE), &body, options);
        assert_no_literal(&elf);
        assert_eq!(machine.status(&scratch, &elf), Some(42));
    }
}

#[test]
fn execute_only_veneers_are_those_of_gnu_ld_where_it_has_them() {
    let scratch = Scratch::arm();
    let body = format!(
        "bl one\n bl two\n.section .far, \"ax\"\n{}{}",
        adds_one("thumb", "one"),
        adds_one("thumb", "two")
    );
    for machine in [M3, M23] {
        machine.link(&scratch, ("thumb", PURE_CODE), &body, "");
        scratch.same_as_gnu_in(FLASH, "-T script.ld code.o");
    }
}

/// The ten bytes of an execute-only veneer must not leave its neighbour's literal misaligned.
#[test]
fn execute_only_and_ordinary_veneers_share_an_island() {
    let scratch = Scratch::arm();
    let calls = "bl f0\n bl f1\n bl f2\n bl f3\n";
    let callees: String = (0..4).map(|index| adds_one("thumb", &format!("f{index}"))).collect();
    let body = format!(
        "{calls}b.w rest\n.section .near.rest, \"ax\"\n{}{calls}EXIT\n.section .far, \"ax\"\n{callees}",
        function("thumb", "rest")
    );
    assert_eq!(M3.status(&scratch, &M3.link(&scratch, ("thumb", PURE_CODE), &body, "")), Some(48));
}

#[test]
fn a_veneer_leads_to_the_symbol_plus_its_addend() {
    let scratch = Scratch::arm();
    let body = format!(
        "bl two\n bl two + 2\n EXIT\n.section .far, \"ax\"\n{}adds r0, #1\n adds r0, #1\n bx lr",
        function("thumb", "two")
    );
    assert_eq!(M3.status(&scratch, &M3.link(&scratch, ("thumb", CODE), &body, "")), Some(43));
}

#[test]
fn an_untyped_label_is_thumb_code_on_a_core_without_arm_state() {
    let scratch = Scratch::arm();
    let body = "bl label\n bl in_script\n EXIT\n.section .far, \"ax\"\n.globl label\nlabel: adds r0, #1\n bx lr";
    for machine in [M0, M3] {
        let options = format!("--defsym=in_script={}", machine.far + 1);
        assert_eq!(
            machine.status(&scratch, &machine.link(&scratch, ("thumb", CODE), body, &options)),
            Some(42)
        );
    }
}

#[test]
fn a_veneer_does_not_make_a_noload_section_loaded() {
    let scratch = Scratch::arm();
    let source = format!("{}bx lr\n.section .far, \"ax\"\n bl start", function("thumb", "start"));
    scratch.assemble_with("code.o", "-mcpu=cortex-m3", &source);
    scratch.write(
        "script.ld",
        "SECTIONS { .text 0 : { *(.text) } .far 0x20000000 (NOLOAD) : { *(.far) } }",
    );
    let elf = scratch.link("-e start -T script.ld code.o");
    assert!(elf.find_symbol("__start_veneer").is_some() && !elf.section(".far").is_loaded());
}

/// Enough for GNU ld's table of veneers to grow twice.
#[test]
fn thousands_of_veneers_keep_the_order_of_gnu_ld() {
    let scratch = Scratch::arm();
    let names = || (0..7000).map(|index| format!("f{index}"));
    let calls: String = names().map(|name| format!("bl {name}\n")).collect();
    let callees: String = names().map(|name| function("thumb", &name) + "bl start\n").collect();
    M3.link(&scratch, ("thumb", CODE), &format!("{calls}.section .far, \"ax\"\n{callees}"), "");
    scratch.same_as_gnu("-T script.ld code.o");
}
