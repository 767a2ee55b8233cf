//! Strong definitions that stay in their archive.

use super::{Board, FLAGS};

const MAIN: &str = r#"
    volatile int result = 1;
    __attribute__((weak)) void SVC_Handler(void) DEFAULT
    __attribute__((section(".vectors.more"), used)) void (*const more[])(void) = {[7] = SVC_Handler};
    int main(void) { __asm volatile("svc 0" ::: "memory"); return result; }"#;
const HANDLER: &str = "extern volatile int result; void SVC_Handler(void) { result = 42; }";

#[test]
fn a_weak_default_or_reference_hides_the_handler() {
    for (default, cause) in [("{}", "the weak default in main.o runs"), (";", "its vector is 0")] {
        let board = Board::new(&MAIN.replace("DEFAULT", default));
        board.compile("irq.c", FLAGS, HANDLER);
        board.archive("libirq.a", "irq.o");
        board.tool("ar", "rcsT libthin.a irq.o");
        board.warns("libthin.a", "hidden-handler");
        board
            .warns("-L. -lirq", "hidden-handler")
            .says("`SVC_Handler' of ./libirq.a(irq.o)")
            .says(cause);
        assert!(!board.works());
        assert!(board.is_quiet("irq.o libirq.a").works());
        assert!(board.is_quiet("--whole-archive libirq.a").works());
    }
}

#[test]
fn a_callback_counts_only_if_it_is_called() {
    let board = Board::new("void poll(void); int main(void) { poll(); return 42; }");
    let driver = "__attribute__((weak)) void on_receive(void) {} __attribute__((weak)) void on_send(void) {} void poll(void) { on_receive(); }";
    board.compile("driver.c", FLAGS, driver);
    board.compile("app.c", FLAGS, "void on_receive(void) {} void on_send(void) {}");
    board.archive("libapp.a", "app.o");
    board.warns("driver.o libapp.a", "hidden-handler").says("on_receive").never_says("on_send");
}

#[test]
fn fallbacks_are_meant_to_stay_out() {
    let board = Board::new(
        "__attribute__((weak, noipa)) int _write(void) { return 42; } int main(void) { return _write(); }",
    );
    let library = board.tool("gcc", format!("{FLAGS} -print-file-name=libnosys.a"));
    board.compile("weak.c", FLAGS, "__attribute__((weak)) int _write(void) { return 0; }");
    board.archive("libweak.a", "weak.o");
    board.is_quiet(&format!("libweak.a {library}"));
}
