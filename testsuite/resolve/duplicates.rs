//! Definitions that do not count, because their section is another's copy or is excluded.

use super::with_objects;
use crate::harness::Linker;

#[test]
fn link_once_sections_and_groups_replace_each_other() {
    let body = |value| format!(".globl k; k: .word {value}; .data; .word k");
    let scratch = with_objects(&[
        ("old.o", &format!(r#".section .gnu.linkonce.t.k, "ax"; {}"#, body(1))),
        ("new.o", &format!(r#".section .text.k, "axG", %progbits, k, comdat; {}"#, body(2))),
        ("other.o", r#".section .text.k, "axG", %progbits, k, comdat; .globl j; j: .word 3"#),
    ]);
    for (inputs, value) in [("old.o new.o", 1), ("new.o old.o", 2), ("other.o old.o", 1)] {
        let elf = scratch.same_as_gnu(format!("-T a.ld {inputs}"));
        assert_eq!(elf.word_at(elf.address("k")), value);
    }
}

#[test]
fn link_once_constants_go_with_their_own_code() {
    let code = r#".section .gnu.linkonce.t.f, "ax"; .globl f; f: here: .word 1"#;
    let constants = r#".section .gnu.linkonce.r.f, "a"; .word here"#;
    let scratch = with_objects(&[("a.o", code), ("b.o", &format!("{code}; {constants}"))]);
    assert!(scratch.same_as_gnu("-T a.ld a.o b.o").find_section(".gnu.linkonce.r.f").is_none());
    assert_eq!(scratch.same_as_gnu("-T a.ld b.o a.o").section(".gnu.linkonce.r.f").size, 4);
}

#[test]
fn an_excluded_section_defines_nothing() {
    let scratch = with_objects(&[
        ("user.o", ".word table"),
        ("real.o", ".globl table; table: .word 1"),
        ("tools.o", r#".section .tools, "ae"; .globl table; table: .word 2"#),
    ]);
    for inputs in ["real.o tools.o", "tools.o real.o"] {
        let elf = scratch.same_as_gnu(format!("-T a.ld user.o {inputs}"));
        assert_eq!(elf.word_at(elf.word_at(0x1000).into()), 1);
    }
    scratch.link_fails("-T a.ld user.o tools.o").says("`table'");
    scratch.link_fails("-r real.o tools.o").says("multiple definition");
}

#[test]
fn what_would_be_lost_in_silence_is_refused() {
    let scratch = with_objects(&[
        ("bound.o", r#".section .mbind.data, "adw", %progbits, 3; .word 1"#),
        ("patch.o", r#"f: nop; .section __patchable_function_entries, "aw"; .word f"#),
    ]);
    scratch.link_fails("-T a.ld bound.o").says("SHF_GNU_MBIND is not supported");
    let arguments = "-T a.ld patch.o --gc-sections";
    scratch.try_link(Linker::Gnu, arguments).fails().says("need linked-to section");
    scratch.link_fails(arguments).says("need linked-to section");
}
