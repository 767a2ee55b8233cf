//! Branches to what is no typed function: a script's addresses, labels and missing symbols.

use std::fmt::Write;

use super::{FLASH, exit, function};
use crate::harness::{Aspect, Linker, Scratch};

/// Each architecture with a core that QEMU has for it.
const CORES: [(&str, &str); 3] =
    [("armv4t", "ti925t"), ("armv5te", "arm926"), ("armv7-r", "cortex-r5")];
const NEAR: u32 = 0x2_0000;
const FAR: u32 = 0x500_0000;

/// Routines that add 1 to `r0`, and crash in the wrong state. None has a type.
const ROUTINES: &str = r#"
    .syntax unified
    .section .in_arm, "ax"
    .arm
    .globl arm_label, thumb_label
    arm_label: add r0, #1
    bx lr
    .section .in_thumb, "ax"
    .thumb
    adds r0, #1
    bx lr
    udf #0
    thumb_label: adds r0, #1
    bx lr"#;

/// Assembles `body`, and gives it and the routines at `rom` a script.
fn prepare(scratch: &Scratch, architecture: &str, rom: u32, body: &str) {
    let flags = format!("-march={architecture}");
    scratch.assemble_with("rom.o", &flags, ROUTINES);
    scratch.assemble_with("code.o", &flags, body);
    scratch.write(
        "script.ld",
        format!(
            "ENTRY(start)
             even = {rom};
             alias_of_even = even;
             odd = {rom} + 9;
             halfway = {rom} + 14;
             SECTIONS {{
               .text 0x10000 : {{ *(.text) }}
               .rom {rom} : {{ dot_in_arm = .; *(.in_arm) dot_in_thumb = .; *(.in_thumb) }}
             }}"
        ),
    );
}

/// A program that takes each `(state, branch)` once, and exits with `r0`.
fn program(branches: &[(&str, String)]) -> String {
    let mut text = function("arm", "start") + "mov r0, #0\n";
    (0..branches.len()).for_each(|index| writeln!(text, "bl step{index}").unwrap());
    text += &exit("arm", false);
    for (index, (state, branch)) in branches.iter().enumerate() {
        text += &function(state, &format!("step{index}"));
        text += &match branch.starts_with("bl") {
            true => format!("mov r4, lr\n cmp r0, r0\n {branch}\n bx r4\n"),
            false => format!("cmp r0, r0\n {branch}\n"),
        };
    }
    text
}

/// Every way to branch to `callee` that an architecture has.
fn branches_to(architecture: &str, callee: &str) -> Vec<(&'static str, String)> {
    let mut forms = vec![("arm", "bl"), ("arm", "b"), ("arm", "bleq"), ("thumb", "bl")];
    if architecture == "armv7-r" {
        forms.extend([("arm", "blx"), ("thumb", "blx"), ("thumb", "b.w"), ("thumb", "beq.w")]);
    }
    forms.into_iter().map(|(state, form)| (state, format!("{form} {callee}"))).collect()
}

#[track_caller]
fn assert_runs(scratch: &Scratch, cpu: &str, options: &str, steps: usize) {
    let elf = scratch.link(format!("-T script.ld code.o rom.o {options}"));
    let run = scratch.run_user(["-cpu", cpu], &elf);
    assert_eq!(run.code, Some(steps as i32), "with {options:?}\n{run}");
}

#[test]
fn a_scripts_address_is_entered_in_the_state_of_its_code() {
    let scratch = Scratch::arm();
    let callees = ["even", "alias_of_even", "odd", "halfway", "dot_in_arm", "dot_in_thumb"];
    for (architecture, cpu) in CORES {
        let branches = callees.map(|callee| branches_to(architecture, callee)).concat();
        for rom in [NEAR, FAR] {
            prepare(&scratch, architecture, rom, &program(&branches));
            for options in ["", "--pic-veneer", "--execute-only"] {
                assert_runs(&scratch, cpu, options, branches.len());
            }
        }
    }
}

#[test]
fn a_scripts_address_gets_the_bytes_of_gnu_ld_where_those_work() {
    let scratch = Scratch::arm();
    for (architecture, _) in CORES {
        for rom in [NEAR, FAR] {
            let mut callees = vec!["even", "alias_of_even", "dot_in_arm"];
            callees.extend((rom == FAR && architecture != "armv4t").then_some("odd"));
            let branches: Vec<_> =
                callees.iter().flat_map(|callee| branches_to(architecture, callee)).collect();
            prepare(&scratch, architecture, rom, &program(&branches));
            scratch.same_as_gnu_in(FLASH, "-T script.ld code.o rom.o");
        }
    }
}

#[test]
fn a_label_is_entered_in_the_state_of_its_code() {
    let scratch = Scratch::arm();
    let locals = r#"
        .section .in_thumb, "ax"
        .thumb
        .balign 4
        local_thumb: adds r0, #1
        bx lr
        .section .in_arm, "ax"
        .arm
        .balign 4
        udf #0
        local_arm: add r0, #1
        bx lr"#;
    for (architecture, cpu) in CORES {
        for (rom, callees) in [
            (NEAR, &["arm_label", "thumb_label", "local_arm", "local_thumb"][..]),
            (FAR, &["arm_label", "thumb_label"]),
        ] {
            let branches: Vec<_> =
                callees.iter().flat_map(|callee| branches_to(architecture, callee)).collect();
            prepare(&scratch, architecture, rom, &(program(&branches) + locals));
            for options in ["", "--pic-veneer", "--execute-only"] {
                assert_runs(&scratch, cpu, options, branches.len());
            }
        }
    }
}

#[test]
fn a_branch_that_suits_its_label_stays_as_it_is() {
    let scratch = Scratch::arm();
    for (architecture, cpu) in CORES {
        let mut branches = vec![("arm", "bl arm_label"), ("thumb", "bl thumb_label")];
        if architecture != "armv4t" {
            branches.extend([("arm", "blx thumb_label"), ("thumb", "blx arm_label")]);
        }
        if architecture == "armv7-r" {
            branches.extend([("thumb", "b.w thumb_label"), ("thumb", "beq.w thumb_label")]);
        }
        let branches: Vec<_> = branches.iter().map(|&(state, it)| (state, it.into())).collect();
        for rom in [NEAR, FAR] {
            prepare(&scratch, architecture, rom, &program(&branches));
            assert_runs(&scratch, cpu, "", branches.len());
            // GNU ld aims `blx` at the word below a label, so that it is left out.
            if rom == NEAR {
                let mut sound = branches.clone();
                sound.retain(|it| it.1 != "blx thumb_label");
                prepare(&scratch, architecture, rom, &program(&sound));
                scratch.same_as_gnu_in(FLASH, "-T script.ld code.o rom.o");
            }
        }
    }
}

/// The assembler names such a label by its section, and `blx` holds bit 1 of the offset apart.
#[test]
fn blx_to_a_local_label_keeps_its_form_unless_that_is_arm_code() {
    let scratch = Scratch::arm();
    let branches = ["blx on_word", "blx on_halfword", "blx in_arm"].map(|it| ("arm", it.into()));
    let labels = r#"
        .section .in_thumb, "ax"
        .thumb
        on_word: adds r0, #1
        bx lr
        udf #0
        on_halfword: adds r0, #1
        bx lr
        .section .in_arm, "ax"
        .arm
        in_arm: add r0, #1
        bx lr"#;
    prepare(&scratch, "armv7-r", NEAR, &(program(&branches) + labels));
    assert_runs(&scratch, "cortex-r5", "", 3);
    // A partial link moves the labels by a halfword.
    scratch.tenon("-r rom.o code.o -o both.o").succeeds();
    let elf = scratch.link("-T script.ld both.o");
    assert_eq!(scratch.run_user("-cpu cortex-r5", &elf).code, Some(3));
}

/// `R_ARM_PC24` stands for `b` and `bl` alike, and `blx` has relocations of its own.
#[test]
fn branches_from_before_the_eabi_change_state() {
    let scratch = Scratch::arm();
    let branches = [
        ("arm", "bl in_thumb"),
        ("arm", "bleq in_thumb"),
        ("arm", "b in_thumb"),
        ("arm", "blx in_thumb"),
        ("arm", "bl label"),
        ("arm", "blx in_arm"),
        ("thumb", "blx in_arm"),
    ];
    let flags = "-march=armv5te -meabi=gnu -mthumb-interwork";
    scratch.assemble_with("code.o", flags, &program(&branches.map(|it| (it.0, it.1.into()))));
    let callees = "
        .syntax unified
        .globl in_arm, in_thumb, label
        .type in_arm, %function
        in_arm: add r0, #1
        bx lr
        .thumb
        .thumb_func
        in_thumb: adds r0, #1
        bx lr
        label: adds r0, #1
        bx lr";
    scratch.assemble_with("callees.o", flags, callees);
    assert!(scratch.tool("readelf", "-r code.o").contains("R_ARM_PC24"));
    for options in ["", "--use-blx", "--pic-veneer"] {
        let elf = scratch.link(format!("-e start -Ttext=0x10000 code.o callees.o {options}"));
        assert_eq!(scratch.run_user("-cpu arm926", &elf).code, Some(7), "{options}");
    }
}

#[test]
fn a_short_branch_to_arm_code_is_refused() {
    let scratch = Scratch::arm();
    let code = ".reloc ., R_ARM_THM_JUMP11, callee\n .inst.n 0xe7fe\n";
    let assemble = |callee: &str| {
        let source = function("thumb", "_start") + code + callee + "bx lr";
        scratch.assemble_with("code.o", "-march=armv7-a", &source);
    };
    let label = |state| format!(".{state}; .balign 4; .globl callee; callee:");
    for callee in [function("arm", "callee"), label("arm")] {
        assemble(&callee);
        scratch.link_fails("code.o").says("cannot change to Arm state");
    }
    assemble(&label("thumb"));
    scratch.same_as_gnu_in(FLASH, "code.o");
}

#[test]
fn a_branch_future_goes_where_its_branch_does_not_lead_straight_there() {
    const NOP: u32 = 0x8000_f3af;
    let scratch = Scratch::arm();
    let hints = "
        .weak absent
        bfcsel 1f, callee, 2f, eq
        bf 1f, callee
        bfl 1f, callee
        bfl 2f, absent
        1: b.w callee
        2: bl absent
        .section .far, \"ax\"\n";
    let source = function("thumb", "_start") + hints + &function("thumb", "callee") + "bx lr";
    scratch.assemble_with("code.o", "-march=armv8.1-m.main", &source);
    // They reach 4, 64 and 256 KiB either way.
    for (distance, gone) in [(0x800, 0), (0x2000, 1), (0x2_0000, 2), (0x8_0000, 3), (1 << 28, 3)] {
        for (text, far) in [(0x100, 0x100 + distance), (0x100 + distance, 0x100)] {
            let elf =
                scratch.link(format!("code.o -Ttext={text:#x} --section-start=.far={far:#x}"));
            let is_nop = [0, 1, 2, 3].map(|index| elf.word_at(text + 4 * index) == NOP);
            assert_eq!(is_nop, [gone > 0, gone > 1, gone > 2, true], "{text:#x} to {far:#x}");
        }
    }
}

const LET_THROUGH: [&str; 2] = ["--warn-unresolved-symbols", "--unresolved-symbols=ignore-all"];

#[test]
fn an_unresolved_symbol_is_zero_on_arm() {
    let scratch = Scratch::arm();
    let data = ".balign 4\n .word missing + 4, missing - ., missing(GOT)\n";
    let in_arm = ".arm\n bl missing\n b missing\n bleq missing\n";
    for (architecture, code) in [
        ("armv6s-m", "nop\n bl missing\n".to_owned()),
        (
            "armv7-m",
            "bl missing\n b.w missing\n beq.w missing\n movw r0, #:lower16:missing + 4\n".into(),
        ),
        ("armv4t", format!("bl missing\n {in_arm}")),
        (
            "armv7-r",
            format!("nop\n bl missing\n blx missing\n b.w missing\n nop\n {in_arm} blx missing\n"),
        ),
    ] {
        let source = function("thumb", "_start") + &code + data;
        scratch.assemble_with("code.o", format!("-march={architecture}"), &source);
        for option in LET_THROUGH {
            for address in ["0x8000", "0x8000000"] {
                scratch.same_as_gnu_in(FLASH, format!("code.o {option} -Ttext={address}"));
            }
        }
    }
    let run = scratch.try_link(Linker::Tenon, "code.o --warn-unresolved-symbols").succeeds();
    run.says("undefined reference to `missing'");
}

#[test]
fn an_unresolved_symbol_is_zero_on_aarch64() {
    let scratch = Scratch::aarch64();
    scratch.assemble(
        "code.o",
        ".globl _start
         _start: bl missing
         b missing
         adrp x0, missing
         add x0, x0, :lo12:missing + 4
         adr x0, missing
         ldr x0, missing
         .xword missing + 4
         .word missing - .",
    );
    for option in LET_THROUGH {
        scratch.same_as_gnu_in(&[Aspect::Image], format!("code.o {option} -Ttext=0x8000"));
        let far = format!("code.o {option} -Ttext=0x40000000");
        scratch.try_link(Linker::Gnu, &far).fails();
        scratch.link_fails(&far).says("relocation truncated to fit");
    }
}

#[test]
fn a_veneer_leads_to_the_arm_code_of_a_plt_entry() {
    let scratch = Scratch::arm();
    let source = function("thumb", "caller") + "bl elsewhere\n bx lr";
    scratch.assemble_with("code.o", "-march=armv4t", &source);
    let elf = scratch.same_as_gnu_in(FLASH, "-shared code.o -Ttext=0x1000000");
    assert!(elf.find_symbol("__elsewhere_from_thumb").is_some());
}
