//! Archives, ordinary and thin. Only the index is read until a member is wanted.

use std::path::{Path, PathBuf};

use bstr::{BStr, ByteSlice};
use object::read::archive::{ArchiveFile, ArchiveMember, ArchiveOffset};

use super::{FileName, Store};
use crate::base::diag::{Diagnostic, Error, Result, bail};

pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(&object::archive::MAGIC) || bytes.starts_with(&object::archive::THIN_MAGIC)
}

/// Where a member of a thin archive is.
fn path_of(member: &ArchiveMember<'_>, archive: &Path) -> PathBuf {
    archive.parent().unwrap_or(Path::new("")).join(member.name().to_path_lossy())
}

/// The files that a thin archive names, up to any damage. Other files name none.
pub(super) fn thin_members(path: &Path, bytes: &[u8]) -> Vec<PathBuf> {
    let archive = ArchiveFile::parse(bytes).ok().filter(ArchiveFile::is_thin);
    let members = archive.iter().flat_map(ArchiveFile::members);
    members.map_while(|member| Some(path_of(&member.ok()?, path))).collect()
}

pub struct Archive<'a> {
    pub path: &'a [u8],
    bytes: &'a [u8],
    file: ArchiveFile<'a>,
}

/// One entry of an archive's index: a symbol, and the member that defines it.
#[derive(Clone, Copy)]
pub struct IndexEntry<'a> {
    pub symbol: &'a [u8],
    pub member: u64,
}

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub name: FileName<'a>,
    pub bytes: &'a [u8],
    /// Where the bytes start in the file that holds them: the archive, unless it is thin.
    #[cfg_attr(not(unix), allow(dead_code, reason = "only Unix hosts run plugins"))]
    pub offset: u64,
    /// Tells it from the other members of its archive.
    pub position: u64,
}

fn malformed(path: &[u8], error: object::read::Error) -> Error {
    Diagnostic::error(format!("{}: malformed archive: {error}", BStr::new(path))).into()
}

impl<'a> Archive<'a> {
    pub fn parse(path: &'a [u8], bytes: &'a [u8]) -> Result<Self> {
        let file = ArchiveFile::parse(bytes).map_err(|error| malformed(path, error))?;
        Ok(Self { path, bytes, file })
    }

    pub fn index(&self) -> Result<Vec<IndexEntry<'a>>> {
        let failed = |error| malformed(self.path, error);
        let Some(symbols) = self.file.symbols().map_err(failed)? else {
            if self.file.members().next().is_none() {
                return Ok(Vec::new());
            }
            let path = BStr::new(self.path);
            bail!("{path}: error adding symbols: archive has no index; run ranlib to add one");
        };
        let mut entries = Vec::with_capacity(symbols.size_hint().0);
        for symbol in symbols {
            let symbol = symbol.map_err(failed)?;
            entries.push(IndexEntry { symbol: symbol.name(), member: symbol.offset().0 });
        }
        Ok(entries)
    }

    /// The member that an index entry points at.
    pub fn member(&self, store: &'a Store, offset: u64) -> Result<Member<'a>> {
        self.open(store, self.file.member(ArchiveOffset(offset)))
    }

    pub fn members(&self, store: &'a Store) -> impl Iterator<Item = Result<Member<'a>>> {
        self.file.members().map(move |member| self.open(store, member))
    }

    fn open(
        &self,
        store: &'a Store,
        member: object::read::Result<ArchiveMember<'a>>,
    ) -> Result<Member<'a>> {
        let member = member.map_err(|error| malformed(self.path, error))?;
        let name = FileName { archive: Some(self.path), name: member.name(), thin: false };
        let position = member
            .header()
            .map_or(0, |header| (&raw const *header).addr() - self.bytes.as_ptr().addr())
            as u64;
        if !member.is_thin() {
            let bytes = member.data(self.bytes).map_err(|error| malformed(self.path, error))?;
            return Ok(Member { name, bytes, offset: member.file_range().0, position });
        }
        let path = path_of(&member, &self.path.to_path_lossy());
        match store.read(&path) {
            Ok(bytes) => {
                let path = store.copy(path.as_os_str().as_encoded_bytes());
                Ok(Member {
                    name: FileName { name: path, thin: true, ..name },
                    bytes,
                    offset: 0,
                    position,
                })
            }
            Err(error) => {
                bail!("{name}: cannot open thin archive member {}: {error}", path.display())
            }
        }
    }
}
