//! Reads the import library of an earlier link, for `--in-implib`.

use std::path::Path;

use bstr::BStr;
use object::read::elf::{ElfFile32, Sym};
use object::{Endianness, elf};

use crate::base::diag::{Diagnostic, Result, bail};
use crate::input::Store;

/// A gateway of an earlier link.
pub struct Import<'a> {
    pub name: &'a [u8],
    /// Without the Thumb bit.
    pub address: u64,
    pub size: u64,
    pub is_weak: bool,
}

pub fn read<'a>(path: &Path, store: &'a Store) -> Result<Vec<Import<'a>>> {
    let library = path.display();
    let bytes = store
        .read(path)
        .map_err(|why| Diagnostic::error(format!("{library}: can't open: {why}")))?;
    let damaged = |why| Diagnostic::error(format!("{library}: not a relocatable file: {why}"));
    let file = ElfFile32::<Endianness>::parse(bytes).map_err(damaged)?;
    let (endian, table) = (file.endian(), file.elf_symbol_table());
    let import = |symbol: &elf::Sym32<Endianness>| {
        let name = table.symbol_name(endian, symbol).map_err(damaged)?;
        let (value, size) = (u64::from(symbol.st_value(endian)), symbol.st_size(endian).into());
        let is_thumb_function = symbol.st_type() == elf::STT_FUNC && value & 1 == 1;
        if !symbol.is_absolute(endian) || symbol.is_local() || !is_thumb_function {
            let name = BStr::new(name);
            bail!(
                "{library}: invalid import library entry: `{name}'; symbol should be absolute, global and refer to Thumb functions"
            );
        }
        Ok(Import { name, address: value & !1, size, is_weak: symbol.is_weak() })
    };
    table.iter().skip(1).map(import).collect()
}
