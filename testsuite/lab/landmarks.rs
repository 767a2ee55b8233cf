//! What is aligned or side by side in the default layout only by luck must be so in every other.

use serde_json::json;
use tenon::{Island, Rule, Solution};

use super::{SCRIPT, link, load, section_of, stored_size, thumb};
use crate::harness::{Linker, Scratch};

/// In this order they end on a word, with padding that `pack` would like to save.
const CONSTANTS: &str = "object a, 1, 1; object b, 8, 8; object c, 1, 2; object d, 8, 8\n";

fn with_ending(statements: &str, source: &str) -> Scratch {
    let scratch = thumb(source);
    let pattern = "*(.rodata .rodata.*)";
    scratch.write("link.ld", SCRIPT.replace(pattern, &format!("{pattern} {statements}")));
    scratch
}

#[test]
fn a_symbol_without_align_stays_at_its_table() {
    let scratch = with_ending(
        "table = .; KEEP(*(.table))",
        &format!("{CONSTANTS} .section .table, \"a\"; .balign 4; entry: .word 1"),
    );
    let gnu = scratch.link_with(Linker::Gnu, "-T link.ld main.o");
    assert_eq!(gnu.address("table"), gnu.address("entry"));
    scratch.write("order", "d\nb\nc\na\n");
    for options in ["-Oz", "--layout-strategy=optimal", "--symbol-ordering-file=order"] {
        let elf = link(&scratch, options);
        assert_eq!(elf.address("table"), elf.address("entry"), "{options}");
        assert!(stored_size(&elf) <= stored_size(&gnu), "{options}");
    }
    assert!(stored_size(&link(&scratch, "-Oz")) < stored_size(&gnu));
}

#[test]
fn a_symbol_in_the_padding_before_its_table_stays_as_far_from_it() {
    let table = r#"object e, 1, 1; .section .table, "a"; .balign 8; entry: .quad 1"#;
    let scratch = with_ending("table = .; KEEP(*(.table))", &format!("{CONSTANTS} {table}"));
    let distance = |linker, options: &str| {
        let elf = scratch.link_with(linker, format!("-T link.ld main.o {options}"));
        elf.address("entry") - elf.address("table")
    };
    assert_eq!([distance(Linker::Gnu, ""), distance(Linker::Tenon, "-Oz")], [7, 7]);
}

#[test]
fn folding_leaves_a_load_address_aligned() {
    let twins =
        "fn one; movs r0, #1; nop; bx lr; fn two; movs r0, #1; nop; bx lr; fn last; .space 8";
    let scratch = thumb(&format!("{twins}; .data; .word 1"));
    scratch.write("link.ld", format!("{SCRIPT} stored_at = LOADADDR(.data);"));
    let elf = link(&scratch, "--icf=safe");
    assert_eq!(scratch.link_with(Linker::Gnu, "-T link.ld main.o").address("stored_at") % 8, 0);
    assert_eq!((elf.address("one"), elf.address("stored_at") % 8), (elf.address("two"), 0));
}

#[test]
fn the_section_before_a_used_symbol_stays_there() {
    let scratch = with_ending("limit = .;", &format!("{CONSTANTS} .data; .word limit"));
    let library = load(&scratch, "");
    let mut solution = Solution::new(library.problem());
    solution.order.swap(section_of(library.problem(), "b"), section_of(library.problem(), "d"));
    assert_eq!(library.lay_out(&mut solution).err().unwrap().rule, Some(Rule::End));

    // A stored solution is taken all the same, without that move.
    scratch.write("solution.json", json!({ "version": 1, "order": solution.order }).to_string());
    for options in ["-Oz", "--layout-solution=solution.json"] {
        let elf = link(&scratch, options);
        assert_eq!(elf.address("d") + 8, elf.address("limit"), "{options}");
    }
    let elf = scratch.elf("tenon.elf");
    assert!(elf.address("c") < elf.address("b"));
    scratch
        .link_fails("-T link.ld main.o --layout-solution=solution.json --deny=symbol-ordering")
        .says("(.rodata.d in main.o) stays as it is, since it ends at a symbol of the script");
}

#[test]
fn code_that_runs_on_finds_no_padding_in_its_way() {
    let scratch = thumb("fn other; bx lr; fn head; .rept 3; adds r0, #1; .endr; fn tail, 4; bx lr");
    scratch.write("order", "head\n");
    let elf = link(&scratch, "--symbol-ordering-file=order");
    assert!(elf.address("head") < elf.address("other"));
    assert_eq!(elf.address("tail") - elf.address("head"), 6);
}

#[test]
fn addresses_in_a_section_without_balign_stay_on_words() {
    let source =
        "fn other; bx lr; object a, 1, 2; .section .rodata.b, \"a\"; .globl b; b: .word reset";
    let scratch = thumb(source);
    scratch.write("order", "b\n");
    let elf = link(&scratch, "--symbol-ordering-file=order");
    assert_eq!(scratch.link_with(Linker::Gnu, "-T link.ld main.o").address("b") % 4, 0);
    assert!(elf.address("b") < elf.address("a") && elf.address("b").is_multiple_of(4));
}

/// No padding mends this: the island comes between the last function and the symbol.
#[test]
fn the_checker_rejects_a_layout_that_loses_a_landmark() {
    let scratch = thumb(
        "fn caller; b.w callee; fn callee; bx lr; fn large; .space 17 << 20; fn last; bx lr
        .data; .word limit",
    );
    scratch.write("link.ld", SCRIPT.replace("*(.rodata", "limit = .; *(.rodata"));
    let library = load(&scratch, "--stub-group-size=33554432");
    let [caller, callee, large] =
        ["caller", "callee", "large"].map(|name| section_of(library.problem(), name));
    let mut solution = Solution::new(library.problem());
    solution.order[caller..=large].copy_from_slice(&[callee, large, caller]);
    let error = library.lay_out(&mut solution).err().unwrap();
    assert_eq!(error.rule, Some(Rule::Landmark), "{error}");
    assert!(error.to_string().contains("the end of .text.last in"), "{error}");
    solution.islands.push(Island::new(caller, [caller]));
    assert_eq!(library.lay_out(&mut solution).unwrap().measures().veneers, 1);
}
