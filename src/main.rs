//! The `tenon` program.

#[global_allocator]
static ALLOCATOR: tenon::Allocator = tenon::Allocator;

fn main() -> std::process::ExitCode {
    tenon::run_program(std::env::args_os())
}
