//! All that differs between operating systems, and the safe replacement of output files.

pub mod outputs;

use std::io;
use std::path::Path;

/// Whether, in a response file, a backslash before `next` escapes it. On Windows it also separates
/// the parts of a path.
pub fn backslash_escapes(next: u8) -> bool {
    !cfg!(windows) || matches!(next, b'\\' | b'"' | b'\'' | b' ')
}

/// Makes `link` another name for a program. Symbolic links need a privilege on Windows, and hard
/// links the same volume, so there it is a copy.
pub fn link_program(program: &Path, link: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(program, link);
    #[cfg(not(unix))]
    return std::fs::copy(program, link).map(drop);
}

/// Gives new files the permissions that a plain `open` would, in place of a temporary file's.
fn set_permissions(builder: &mut tempfile::Builder<'_, '_>, executable: bool) {
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(if executable {
        0o777
    } else {
        0o666
    }));
    #[cfg(not(unix))]
    let _ = (builder, executable);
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

/// Asks for pages that are about to be written, which is faster than faulting them in one by one.
pub fn prefault(memory: &memmap2::MmapMut, range: std::ops::Range<usize>) {
    // It is only a hint, which older kernels do not know.
    #[cfg(target_os = "linux")]
    let _ = memory.advise_range(memmap2::Advice::PopulateWrite, range.start, range.len());
    #[cfg(not(target_os = "linux"))]
    let _ = (memory, range);
}
