//! Import libraries: objects that hold nothing but the absolute addresses of an image's symbols.

use std::path::Path;

use bstr::BStr;
use object::read::elf::{ElfFile32, Sym};
use object::write::{Object, Symbol, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, SymbolFlags, SymbolKind, SymbolScope, elf,
};

use super::Gateways;
use crate::base::diag::{Diagnostic, Result, bail};
use crate::input::{Definition, Marks, Store};
use crate::layout::{Home, View};
use crate::output::HeaderFields;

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

/// With `--cmse-implib` it lists the entry functions, and without, every global that an input defines.
pub fn write(
    path: &Path,
    view: View<'_, '_>,
    gateways: &Gateways,
    header: HeaderFields,
) -> Result<Vec<u8>> {
    let symbols = &view.program.symbols;
    let mut library =
        Object::new(BinaryFormat::Elf, Architecture::Arm, view.program.format.order.endianness());
    library.flags = FileFlags::Elf {
        os_abi: elf::OsAbi(header.os_abi),
        abi_version: 0,
        e_flags: elf::FileFlags(header.flags),
    };
    let mut is_empty = true;
    for id in
        symbols.globals().filter(|id| !view.config.cmse_implib || gateways.entries.contains_key(id))
    {
        let (symbol, located) = (&symbols[id], view.symbol(id));
        let is_input = matches!(symbol.definition, Definition::Section(_) | Definition::Absolute);
        let is_hidden = symbol.marks.intersects(Marks::FORCED_LOCAL | Marks::LINKER_DEFINED);
        if !is_input || is_hidden || matches!(located.home, Home::Discarded(_)) {
            continue;
        }
        let (located, size) = gateways.gateway_of(view, id).unwrap_or((located, symbol.size));
        library.add_symbol(Symbol {
            name: symbol.name.to_vec(),
            value: (located.address | u64::from(symbol.low_bit()))
                & view.program.format.address_mask(),
            size,
            kind: SymbolKind::Label,
            scope: SymbolScope::Dynamic,
            weak: symbol.is_weak(),
            section: SymbolSection::Absolute,
            flags: SymbolFlags::Elf {
                st_info: elf::SymbolInfo::new(symbol.binding, symbol.kind),
                st_other: symbol.other,
            },
        });
        is_empty = false;
    }
    if is_empty {
        bail!("{}: no symbol found for import library", path.display());
    }
    library.write().map_err(|why| Diagnostic::error(format!("{}: {why}", path.display())).into())
}
