//! A shim folder on `PATH` or `COMPILER_PATH` also catches the links of a build's host programs.
//! Those go on to the linker that it hides.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

/// Runs the host's linker if the link is for another architecture. Returns whether that succeeded.
pub fn hand_over(program: &str, arguments: &[OsString]) -> Option<bool> {
    // The emulations of Arm and AArch64 start with the architecture, those of other hosts with `elf`.
    let is_foreign =
        |pair: &[OsString]| pair[0] == "-m" && pair[1].as_encoded_bytes().starts_with(b"elf");
    if !["ld", "ld.bfd"].contains(&program) || !arguments.windows(2).any(is_foreign) {
        return None;
    }
    let is_shim = |folder: &PathBuf| folder.join("ld.tenon").exists();
    let own = std::env::current_exe().and_then(std::fs::canonicalize).ok()?;
    let folders = std::env::var_os("PATH")?;
    let linker = std::env::split_paths(&folders)
        .filter(|folder| !is_shim(folder))
        .map(|folder| folder.join(program))
        .find(|linker| linker.canonicalize().is_ok_and(|real| real != own))?;
    Some(Command::new(linker).args(arguments).status().ok()?.success())
}
