//! A program for cortex-m-rt's linker script, written without `core`, which rustup ships for Arm
//! only as a separate download.
#![feature(no_core, lang_items, rustc_attrs, decl_macro)]
#![allow(internal_features)]
#![no_core]
#![no_main]

#[lang = "pointee_sized"]
trait PointeeSized {}
#[lang = "meta_sized"]
trait MetaSized: PointeeSized {}
#[lang = "sized"]
trait Sized: MetaSized {}
#[lang = "copy"]
trait Copy {}
#[lang = "freeze"]
unsafe trait Freeze {}
#[lang = "sync"]
unsafe trait Sync {}
#[lang = "drop_in_place"]
unsafe fn drop_in_place<T: PointeeSized>(_: *mut T) {}
#[rustc_builtin_macro]
macro asm() {}

impl Copy for u32 {}
impl Copy for u8 {}
impl<T: Copy, const N: usize> Copy for [T; N] {}
unsafe impl<T> Sync for T {}

type Handler = unsafe extern "C" fn() -> !;

// The script provides these, as aliases of `DefaultHandler_`.
unsafe extern "C" {
    fn NonMaskableInt() -> !;
    fn DefaultHandler() -> !;
}

#[unsafe(no_mangle)]
#[unsafe(link_section = ".vector_table.reset_vector")]
static __RESET_VECTOR: Handler = Reset;
#[unsafe(no_mangle)]
#[unsafe(link_section = ".vector_table.exceptions")]
static __EXCEPTIONS: [Handler; 14] = [NonMaskableInt; 14];
#[unsafe(no_mangle)]
#[unsafe(link_section = ".vector_table.interrupts")]
static __INTERRUPTS: [Handler; 32] = [DefaultHandler; 32];

static GREETING: [u8; 17] = *b"Hello from Rust\n\0";

#[inline(never)]
fn semihost(operation: u32, argument: u32) {
    unsafe { asm!("bkpt 0xab", inout("r0") operation => _, in("r1") argument) }
}

/// Raises an exception, so that the greeting depends on the vector table.
#[unsafe(no_mangle)]
#[unsafe(link_section = ".Reset")]
unsafe extern "C" fn Reset() -> ! {
    unsafe { asm!("svc 0", options(noreturn)) }
}

#[unsafe(no_mangle)]
extern "C" fn DefaultHandler_() -> ! {
    semihost(0x04, &raw const GREETING as u32);
    semihost(0x18, 0x20026);
    loop {}
}
