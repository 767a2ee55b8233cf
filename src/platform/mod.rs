//! All that differs between operating systems, and the safe replacement of output files.

mod draft;
pub mod inputs;
pub mod limits;
pub mod mapping;
pub mod memory;
pub mod outputs;

use std::fs::File;
use std::io;
use std::path::Path;

pub use draft::remove_drafts;

/// Whether, in a response file, a backslash before `next` escapes it. On Windows it also separates
/// the parts of a path.
pub fn backslash_escapes(next: u8) -> bool {
    !cfg!(windows) || matches!(next, b'\\' | b'"' | b'\'' | b' ')
}

/// Makes `link` another name for a program. Symbolic links need a privilege on Windows, so there it
/// is a copy. A hard link would share the running program's file, and could not be replaced by it.
pub fn link_program(program: &Path, link: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(program, link);
    #[cfg(not(unix))]
    return std::fs::copy(program, link).map(drop);
}

/// Whether [`link_program`] could have made both, from one program.
pub fn are_program_links(a: &Path, b: &Path) -> bool {
    #[cfg(unix)]
    let program = Path::read_link;
    #[cfg(not(unix))]
    let program = inputs::read;
    program(a).is_ok_and(|a| program(b).is_ok_and(|b| a == b))
}

/// Writes at an offset, which several threads may do at once. It may move the file's position.
pub fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::write_all_at(file, bytes, offset);
    #[cfg(not(unix))]
    {
        use std::io::{Seek, Write};
        static POSITION: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let (_held, mut file) = (crate::base::parallel::lock(&POSITION), file);
        file.seek(io::SeekFrom::Start(offset))?;
        file.write_all(bytes)
    }
}

/// Whether a path starts with a drive, such as `C:`.
pub fn has_drive(path: &[u8]) -> bool {
    cfg!(windows) && matches!(path, [drive, b':', ..] if drive.is_ascii_alphabetic())
}

/// Whether a name stands for a device or an open descriptor, whatever file may be behind it.
pub fn is_device_name(path: &Path) -> bool {
    if cfg!(windows) {
        return path.as_os_str().eq_ignore_ascii_case("nul");
    }
    let is_standard = ["/dev/stdin", "/dev/stdout", "/dev/stderr"].iter().any(|it| path == *it);
    let folder = folder_of(path);
    is_standard || folder == "/dev/fd" || folder.starts_with("/proc") && folder.ends_with("fd")
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Whether two paths name one entry of a folder, which need not exist yet.
pub fn is_same_name(a: &Path, b: &Path) -> bool {
    a.file_name() == b.file_name() && is_same_file(folder_of(a), folder_of(b))
}

/// Whether two paths lead to one existing file.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    identity(a).is_ok_and(|a| identity(b).is_ok_and(|b| a == b))
}

/// What a file is known by, whatever its name.
#[cfg(unix)]
fn identity(path: &Path) -> io::Result<impl Eq + use<>> {
    use std::os::unix::fs::MetadataExt;
    path.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
}

#[cfg(not(unix))]
fn identity(path: &Path) -> io::Result<impl Eq + use<>> {
    path.canonicalize()
}
