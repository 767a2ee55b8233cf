//! Thread-local data in every model, relaxed and not.

use super::listed;
use crate::harness::{Linker, Scratch};

const USER: &str = "extern __thread int shared; static __thread int own = 30, other = 5;
    int sum(int step) { own += step; other += step; return shared + own + other; }";
const OWNER: &str = "__thread int shared = 5; int sum(int); int main(void) { return sum(1); }";

#[test]
fn aarch64_accesses_are_relaxed_and_still_work() {
    let scratch = Scratch::aarch64();
    scratch.compile("main.c", "-O1", OWNER);
    for flags in ["", "-mtls-dialect=trad", "-mcmodel=tiny", "-ftls-model=initial-exec"] {
        scratch.compile("user.c", format!("-O1 -fPIC {flags}"), USER);
        let elf = scratch.driver_same_as_gnu("gcc", "-static main.o user.o");
        assert_eq!(scratch.run_user("", &elf).code, Some(42), "with {flags}");
    }
}

#[test]
fn a_real_loader_runs_a_shared_object_with_thread_local_data() {
    let scratch = Scratch::aarch64();
    scratch.compile("main.c", "-O1", OWNER);
    for flags in ["", "-mtls-dialect=trad", "-ftls-model=initial-exec"] {
        scratch.compile("user.c", format!("-O1 -fPIC {flags}"), USER);
        scratch.same_as_gnu("-maarch64linux -shared -soname libuser.so user.o");
        std::fs::copy(scratch.path("tenon.elf"), scratch.path("libuser.so")).unwrap();
        let program =
            scratch.driver_link("gcc", Linker::Gnu, "main.o libuser.so -Wl,-rpath,$ORIGIN");
        assert_eq!(
            scratch.run_user("-L /usr/aarch64-linux-gnu", &program).code,
            Some(42),
            "with {flags}"
        );
    }
}

#[test]
fn the_large_model_is_relaxed() {
    let scratch = Scratch::aarch64();
    scratch.assemble(
        "a.o",
        ".globl _start\n_start:
        movz x0, :tlsgd_g1:v; movk x0, :tlsgd_g0_nc:v; add x0, x5, x0; bl __tls_get_addr; nop
        movz x0, :tlsdesc_off_g1:v; movk x0, :tlsdesc_off_g0_nc:v
        .tlsdescldr v; ldr x1, [x5, x0]; .tlsdescadd v; add x0, x5, x0; .tlsdesccall v; blr x1
        movz x0, :gottprel_g1:v; movk x0, :gottprel_g0_nc:v
        adrp x0, :tlsldm:v; add x0, x0, :tlsldm_lo12_nc:v; bl __tls_get_addr; nop
        adr x0, :tlsldm:v; bl __tls_get_addr; nop
        .section .tbss\n.space 0x12340\n.globl v\nv: .space 8",
    );
    scratch.same_as_gnu("-maarch64elf a.o");
}

/// GNU ld always adds 16, the size of the thread's control block.
#[test]
fn a_local_dynamic_access_allows_for_the_alignment_of_the_block() {
    let scratch = Scratch::aarch64();
    scratch.assemble(
        "a.o",
        ".globl _start\n_start: msr tpidr_el0, xzr
        adr x0, :tlsldm:v; bl __tls_get_addr; nop; add x0, x0, :dtprel_lo12:v; mov x8, #93; svc #0
        .section .tbss\n.balign 64\n.space 8\nv: .space 8",
    );
    assert_eq!(scratch.run_user("", &scratch.link("-maarch64linux a.o")).code, Some(64 + 8));
}

#[test]
fn arm_accesses_link_in_both_dialects() {
    let scratch = Scratch::arm();
    let runtime = "__thread int shared; void __tls_get_addr(void) {} void __aeabi_read_tp(void) {} void _start(void) {}";
    for core in ["-mcpu=cortex-a9 -marm", "-mcpu=cortex-a9 -mthumb"] {
        scratch.compile("runtime.c", core, runtime);
        for flags in ["", "-ftls-model=initial-exec", "-mtls-dialect=gnu2"] {
            scratch.compile("user.c", format!("{core} -O1 -fPIC {flags}"), USER);
            scratch.same_as_gnu("user.o runtime.o");
            scratch.same_as_gnu("-pie user.o runtime.o");
        }
        scratch.same_as_gnu("-shared user.o");
        scratch.same_as_gnu("-shared -z now user.o");
    }
}

/// Both states' inline sequences, for the variable `name`.
fn inline_descriptors(name: &str) -> String {
    let access = |state: &str, addition: &str, thumb_bit: u8| {
        format!(
            "{state}
            ldr r0, 2f
            1: .tlsdescseq {name}
            {addition}
            .tlsdescseq {name}
            ldr r1, [r0, #4]
            .tlsdescseq {name}
            blx r1
            nop
            .balign 4
            2: .word {name}(tlsdesc) + (. - 1b + {thumb_bit})
            "
        )
    };
    access(".arm", "add r0, pc, r0", 0) + &access(".thumb", "add r0, pc", 1)
}

const VARIABLES: &str = "
    .section .tbss
    .globl visible, secret
    .hidden secret
    visible: .space 4
    own: .space 4
    secret: .space 4";

#[test]
fn inline_descriptor_calls_are_kept_or_relaxed() {
    let scratch = Scratch::arm();
    let source = inline_descriptors("visible") + &inline_descriptors("own") + VARIABLES;
    scratch.assemble_with("a.o", "-mcpu=cortex-a9", &source);
    scratch.assemble("offset.o", ".word visible(gottpoff)");
    for arguments in ["-e 0", "-e 0 -pie", "-shared", "-shared offset.o"] {
        scratch.same_as_gnu(format!("{arguments} a.o"));
    }
}

/// GNU ld writes the mark of a symbol to be looked up, though the relocation names none.
#[test]
fn the_descriptor_of_a_hidden_variable_holds_its_offset() {
    let scratch = Scratch::arm();
    scratch.assemble_with("a.o", "-mcpu=cortex-a9", &(inline_descriptors("secret") + VARIABLES));
    let library = scratch.link("-shared a.o");
    let relocation = &listed(&scratch, "-r", &library, "R_ARM_TLS_DESC")[0];
    let descriptor = u64::from_str_radix(&relocation[..8], 16).unwrap();
    assert_eq!(library.word_at(descriptor), 8);
}

/// GNU ld leaves a `blx`, which enters the trampoline in the wrong state, and swaps the two slots.
#[test]
fn a_descriptor_call_stays_in_arm_state_and_finds_its_own_slot() {
    let scratch = Scratch::arm();
    let source = "
        call: blx visible(tlscall)
        nop
        .word visible(tlsdesc) + (. - call)
        index: .word visible(tlsgd)";
    scratch.assemble_with("a.o", "-mcpu=cortex-a9", &format!("{source}{VARIABLES}"));
    let library = scratch.link("-shared a.o");
    let slot =
        |kind| u64::from_str_radix(&listed(&scratch, "-r", &library, kind)[0][..8], 16).unwrap();
    let (call, index) = (library.address("call"), library.address("index"));
    assert_eq!(library.word_at(call) >> 24, 0xeb);
    assert_eq!(call + 4 + u64::from(library.word_at(call + 8)), slot("R_ARM_TLS_DESC"));
    assert_eq!(index + u64::from(library.word_at(index)), slot("R_ARM_TLS_DTPMOD32"));
}

#[test]
fn a_missing_weak_variable_has_offset_zero_on_aarch64() {
    let scratch = Scratch::aarch64();
    let source = "
        .globl _start
        .weak absent
        _start: add x0, x0, #:dtprel_lo12:absent
        add x0, x0, #0";
    scratch.assemble("a.o", source);
    scratch.try_link(Linker::Gnu, "a.o").fails();
    let elf = scratch.link("a.o");
    assert_eq!(elf.word_at(elf.entry), elf.word_at(elf.entry + 4));
}
