//! Older and larger cores: Armv4's missing `bx`, the Cortex-A8 erratum, and Thumb entry points.

use fastrand::Rng;

use super::function;
use crate::harness::Scratch;

#[test]
fn bx_is_replaced_for_armv4() {
    let scratch = Scratch::arm();
    let code = function("arm", "_start") + "bx lr\n bxne r3\n bx r3\n bx pc";
    scratch.assemble_with("code.o", "-march=armv4 --fix-v4bx", &code);
    assert_eq!(scratch.same_as_gnu("code.o --fix-v4bx").word_at(0x8000), 0xe1a0_f00e);
    assert_eq!(scratch.same_as_gnu("code.o").word_at(0x8000), 0xe12f_ff1e);
    let elf = scratch.same_as_gnu("code.o --fix-v4bx-interworking");
    assert_eq!(elf.address("__bx_r3"), elf.address("__bx_r14") + 12);
}

#[test]
fn the_entry_point_keeps_or_gets_the_thumb_bit() {
    let scratch = Scratch::arm();
    scratch.assemble("code.o", &(function("thumb", "typed") + "nop\n.globl label\nlabel: nop"));
    assert_eq!(scratch.same_as_gnu("code.o -e typed").entry, 0x8001);
    assert_eq!(scratch.same_as_gnu("code.o -e label").entry, 0x8002);
    assert_eq!(scratch.same_as_gnu("code.o --thumb-entry=label").entry, 0x8003);
}

#[test]
fn a_thumb_entry_survives_collection_beside_the_entry_that_it_overrides() {
    let scratch = Scratch::arm();
    let functions = ["_start", "named", "chosen", "unused"]
        .map(|name| format!(".section .text.{name}\n{} bx lr\n", function("thumb", name)));
    scratch.assemble("code.o", &functions.concat());
    scratch.write("late.ld", "ENTRY(named)");
    for other in ["", "-e named", "late.ld"] {
        let arguments = format!("code.o {other} --gc-sections --thumb-entry=chosen");
        // GNU ld would collect the entry point.
        let gnu = scratch.same_as_gnu(format!("{arguments} -u chosen"));
        let elf = scratch.link(arguments);
        assert_eq!((elf.entry, scratch.flash_bytes(&elf)), (gnu.entry, scratch.flash_bytes(&gnu)));
    }
}

#[test]
fn be8_needs_big_endian_input() {
    let scratch = Scratch::arm();
    scratch.assemble("code.o", "nop");
    scratch.link_fails("--be8 code.o").says("BE8 images only valid in big-endian mode");
}

#[test]
fn calls_change_form_to_suit_their_callees() {
    let scratch = Scratch::arm();
    let calls = "bl to_arm\n blx to_arm\n bl to_thumb\n blx to_thumb\n bl odd\n";
    let [in_arm, in_thumb] = ["bl", "blx"].map(|form| format!("{calls} {form} untyped\n"));
    let (start, other) = (function("arm", "_start"), function("thumb", "other"));
    let callers = format!("{start}{in_arm}{other}{in_thumb} nop\n{in_thumb}");
    scratch.assemble_with("callers.o", "-march=armv7-a", &callers);
    let callees = format!(
        "{}.globl untyped\nuntyped: bx lr\n{}nop\n.globl odd\n.thumb_func\nodd: bx lr",
        function("arm", "to_arm"),
        function("thumb", "to_thumb")
    );
    scratch.assemble_with("callees.o", "-march=armv7-a", &callees);
    scratch.same_as_gnu("callers.o callees.o");
    scratch.same_as_gnu("callees.o callers.o");
}

/// Pages that each end in a branch, of every kind, after every kind of instruction.
#[test]
fn cortex_a8_detours_are_those_of_gnu_ld() {
    let scratch = Scratch::arm();
    let mut detoured = 0;
    for seed in 0..12 {
        let rng = &mut Rng::with_seed(seed);
        let mut code = function("thumb", "_start");
        for page in 0..10 {
            code += &format!(
                ".org {page} * 4096 + 16\n{}bx lr\n",
                function("arm", &format!("arm{page}"))
            );
            code += &format!("{}local{page}: bx lr\n", function("thumb", &format!("thumb{page}")));
            let before = [
                "add.w r0, r1, r2",
                "add.w r0, r1, r2",
                "ldr.w pc, [r0, #0xfff]",
                "nop; nop",
                "b.w 1f",
            ];
            let branches = [
                "b.w local",
                "bne.w local",
                "bl local",
                "bl thumb",
                "bl arm",
                "blx arm",
                "b.w thumb",
                "bgt.w thumb",
                "b.w arm",
            ];
            let (before, branch) = (rng.choice(before).unwrap(), rng.choice(branches).unwrap());
            let target = if rng.u8(..5) == 0 { 0 } else { page };
            code +=
                &format!(".org {page} * 4096 + 4086\nnop.w\n{before}\n{branch}{target}\n1: nop\n");
        }
        scratch.assemble_with("code.o", "-march=armv7-a", &code);
        let plain = scratch.same_as_gnu("code.o --no-fix-cortex-a8");
        detoured +=
            usize::from(scratch.same_as_gnu("code.o").contents(".text") != plain.contents(".text"));
    }
    assert!(detoured > 8);
}

/// GNU ld takes `nop.w` for a branch, after which the erratum cannot strike.
#[test]
fn a_branch_after_a_wide_hint_gets_a_cortex_a8_detour() {
    let scratch = Scratch::arm();
    let code = "
        movs r0, #42
        b.w 2f
        1: b.w 3f
        .org 4090
        2: nop.w
        b.w 1b
        3:";
    let source = function("thumb", "_start") + code + &super::exit("thumb", false);
    scratch.assemble_with("code.o", "-march=armv7-a", &source);
    let elf = scratch.link("code.o -Ttext=0x10000");
    let listing = scratch.tool("objdump", "-d --start-address=0x10ffe tenon.elf");
    let target = listing.split("b.w\t").nth(1).and_then(|rest| rest.split(' ').next()).unwrap();
    assert!(u64::from_str_radix(target, 16).unwrap() >= 0x11000, "{listing}");
    assert_eq!(scratch.run_user("-cpu cortex-a8", &elf).code, Some(42));
}
