//! Which roots there are when none is named, and how results are shown.

use super::{Report, assembled, compiled};
use crate::harness::Scratch;

const FIRMWARE: &str = r#"
    .section .isr_vector, "a"
    table: .word 0x20008000, Reset, Default, Default, 0, 0, 0, 0x12345678, 0, 0, 0, 0, 0, 0, 0, SysTick
        .word 0, Uart
    .section .rodata
    .type callbacks, %object; callbacks: .word not_a_handler; .size callbacks, 4
    .text
    fn Reset; push {r4, lr}; bl work; b .; end Reset
    fn work; sub sp, #16; add sp, #16; bx lr; end work
    fn Default; b .; end Default
    .weak NMI; .thumb_set NMI, Default
    fn SysTick; push {r4, lr}; bl work; pop {r4, pc}; end SysTick
    fn Uart; push {r4-r7}; pop {r4-r7}; bx lr; end Uart
    fn not_a_handler; bx lr; end not_a_handler"#;

#[test]
fn cortex_m_roots_come_from_the_vector_table() {
    let own_section = ".isr_vector 0 : { *(.isr_vector) } .text : { *(.text .rodata) }";
    let shared = ".text 0x8000000 : { *(.isr_vector) *(.rodata) *(.text) }";
    for (layout, entry) in [(own_section, "-e Reset"), (shared, "-e Reset"), (shared, "")] {
        let scratch = Scratch::arm();
        scratch.write("a.ld", format!("SECTIONS {{ {layout} }}"));
        assembled(&scratch, "-mcpu=cortex-m3 -mthumb", &format!("-T a.ld {entry}"), FIRMWARE);
        let report = Report::new(&scratch, "");
        assert_eq!(report.names(), ["Reset", "Default", "SysTick", "Uart"]);
        assert_eq!(
            report.names().iter().map(|root| report.bound(root)).collect::<Vec<_>>(),
            [24, 36, 60, 52]
        );
        assert_eq!(report.0["total"]["one_handler"], 24 + 60);
        assert_eq!(report.0["total"]["all_nested"], 24 + 2 * 36 + 60 + 52);

        let named = Report::new(&scratch, "--root NMI --root work");
        assert_eq!((named.bound("NMI"), named.bound("work")), (36, 16));
        scratch.tenon("stack a.elf").succeeds().says(
            "SysTick: at most 60 bytes\n  frame  total  function\n     36     36  (exception frame)\n      \
             8     44  SysTick\n     16     60  work\n",
        );
    }
}

#[test]
fn a32_and_aarch64_vectors_are_roots() {
    let scratch = Scratch::arm();
    let source = "fn table; b reset; b .; b svc; b .; b .; nop; ldr pc, =irq; b .; .pool; end table
        fn reset; ldr sp, =0x8000; push {r0}; b .; .pool; end reset
        fn svc; push {r0-r12, lr}; ldm sp!, {r0-r12, pc}^; end svc
        fn irq; push {r0-r3}; pop {r0-r3}; subs pc, lr, #4; end irq";
    assembled(&scratch, "-mcpu=cortex-r5", "-e table -Ttext=0", source);
    let report = Report::new(&scratch, "");
    assert_eq!(["table", "svc", "irq"].map(|root| report.bound(root)), [4, 56, 16]);

    let scratch = Scratch::aarch64();
    let source = "fn start; adr x0, vectors; msr vbar_el1, x0; b .; end start
        .balign 2048; fn vectors
        .rept 5; b hang; .balign 128; .endr
        inline_irq: sub sp, sp, #256; bl work; add sp, sp, #256; eret; .balign 128
        .rept 10; b hang; .balign 128; .endr; end vectors
        fn hang; b .; end hang
        fn work; sub sp, sp, #16; add sp, sp, #16; ret; end work";
    assembled(&scratch, "", "-e start", source);
    let report = Report::new(&scratch, "");
    assert_eq!(report.names(), ["start", "hang", "inline_irq"]);
    assert_eq!(report.bound("inline_irq"), 272);
}

#[test]
fn constructors_and_catch_blocks_count() {
    let source = r#"
        extern "C" void __libc_init_array();
        extern "C" { __attribute__((weak)) void _init() {} void *__cxa_begin_catch(void *it) noexcept { return it; }
                     void __cxa_end_catch() {} void __gxx_personality_v0() {}
                     void __aeabi_unwind_cpp_pr0() {} void __aeabi_unwind_cpp_pr1() {} }
        template <int N> __attribute__((noipa)) void use() { volatile char bytes[N]; bytes[0] = 0; }
        struct Early { Early() { use<800>(); } } early;
        namespace app { void guarded() { try { _init(); } catch (...) { use<400>(); } } }
        extern "C" void start() { __libc_init_array(); app::guarded(); }"#;
    let scratch = Scratch::arm();
    scratch.compile("a.cpp", "-mcpu=cortex-m3 -O1", source);
    scratch.tool("gcc", "-mcpu=cortex-m3 -nostdlib -e start a.o -lc -o a.elf");
    let report = Report::new(&scratch, "--root start --root app::guarded");
    assert!(report.bound("start") > 800);
    assert!(report.bound("app::guarded()") > 400);
    assert_eq!(report.path("app::guarded()"), ["app::guarded()", "void use<400>()"]);
}

#[test]
fn the_graph_keeps_names_as_text() {
    let scratch = Scratch::arm();
    let source = r#"fn start; push {lr}; bl "a\"];<b"; pop {pc}; end start
        .type "a\"];<b", %function; "a\"];<b": bx r0"#;
    assembled(&scratch, "-mcpu=cortex-m3 -mthumb", "-e start -Ttext=0x100", source);
    scratch.tenon("stack --dot calls.dot a.elf").succeeds().says("unresolved indirect call");
    let graph = scratch.read_text("calls.dot");
    assert!(graph.contains(r#"f108 [label="a\"];<b\n0 bytes", color=red];"#), "{graph}");
    assert!(graph.contains("f100 -> f108 [style=solid, penwidth=3];"), "{graph}");
    assert_eq!(scratch.tenon("stack --dot - a.elf").succeeds().stdout, graph);
}

#[test]
fn bad_input_is_refused_by_name() {
    let scratch = compiled("a.c", "", "void start(void) {}");
    scratch.tenon("stack --root strat a.elf").fails().says("no function `strat'").says("`start'");
    scratch.tenon("stack a.c").fails().says("a.c: not an ELF file");
    scratch.tenon("stack none.elf").fails().says("cannot read none.elf");
    scratch.tenon("stack --dot no/such.dot a.elf").fails().says("no/such.dot: No such file");
}
