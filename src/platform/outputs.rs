//! Writes the files of a link so that all of them appear, complete, or none does.
//!
//! Each is written under a temporary name beside its place, and renamed once the link has succeeded.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::base::diag::{Diagnostic, Result};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    /// A linked image. As in GNU ld, it takes the place of a symbolic link.
    Executable,
    /// The output of `-r`, or an import library.
    Object,
    /// Anything else. It is written through a symbolic link.
    Listing,
}

/// Files that are written but not yet in place. Dropping it removes them.
#[derive(Default, Debug)]
pub struct Outputs {
    staged: Vec<(TempPath, PathBuf)>,
}

impl Outputs {
    pub fn add(&mut self, path: &Path, kind: Kind, bytes: &[u8]) -> Result<()> {
        self.add_with(path, kind, |file| file.write_all(bytes))
    }

    /// Adds an empty file, to be written until the commit. `None` if `path` is a device or a pipe.
    pub fn open(&mut self, path: &Path, kind: Kind) -> Result<Option<File>> {
        let mut opened = None;
        if !path.metadata().is_ok_and(|found| !found.is_file()) {
            self.add_with(path, kind, |file| file.try_clone().map(|file| opened = Some(file)))?;
        }
        Ok(opened)
    }

    /// The file is not buffered. It cannot seek if `path` is a pipe.
    pub fn add_with(
        &mut self,
        path: &Path,
        kind: Kind,
        write: impl FnOnce(&mut File) -> io::Result<()>,
    ) -> Result<()> {
        let cannot_open = |error| failure("cannot open output file", path, &error);
        let cannot_write = |error| cannot_write(path, &error);
        // A device or a pipe, such as /dev/null, must not be replaced.
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            let mut file = File::options().write(true).open(path).map_err(cannot_open)?;
            return Ok(write(&mut file).map_err(cannot_write)?);
        }
        let place = if kind == Kind::Listing {
            path.canonicalize().unwrap_or_else(|_| path.into())
        } else {
            path.into()
        };
        let mut builder = tempfile::Builder::new();
        super::set_permissions(builder.prefix(".tenon-"), kind == Kind::Executable);
        let mut file =
            builder.tempfile_in(place.parent().unwrap_or(Path::new(""))).map_err(cannot_open)?;
        write(file.as_file_mut()).map_err(cannot_write)?;
        self.staged.push((file.into_temp_path(), place));
        Ok(())
    }

    /// Puts the files in place, the first one added last: a build that sees it can trust the rest.
    pub fn commit(self) -> Result<()> {
        // Renaming over a file makes ext4 flush the new one, which takes longer than a small link.
        self.staged.iter().for_each(|(_, place)| remove_stale(place));
        for (temporary, place) in self.staged.into_iter().rev() {
            temporary
                .persist(&place)
                .map_err(|failed| failure("cannot open output file", &place, &failed.error))?;
        }
        Ok(())
    }
}

/// Removes what an earlier link left, so that no build takes it for the result of this one.
pub fn remove_stale(path: &Path) {
    if path.is_file() {
        // Nothing more can be done about a file that will not go; writing it is what reports that.
        let _ = fs::remove_file(path);
    }
}

pub fn cannot_write(path: &Path, error: &io::Error) -> Diagnostic {
    failure("cannot write", path, error)
}

/// Leaves out the temporary name that the error may carry.
fn failure(what: &str, path: &Path, error: &io::Error) -> Diagnostic {
    let text = error.to_string();
    let reason = text.split(" (os error").next().unwrap_or(&text);
    Diagnostic::error(format!("{what} {}: {reason}", path.display()))
}
