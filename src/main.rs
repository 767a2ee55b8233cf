//! The `tenon` program.

fn main() -> std::process::ExitCode {
    tenon::run_program(std::env::args_os())
}
