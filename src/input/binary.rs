//! `-b binary`: a file of raw bytes as one data section with three symbols.

use object::elf;

use super::elf::Sink;
use super::{Definition, InputSection, Symbol};

pub fn read<'a>(path: &[u8], bytes: &'a [u8], sink: Sink<'_, 'a>) {
    let size = bytes.len() as u64;
    let flags = elf::SHF_ALLOC | elf::SHF_WRITE;
    let section = InputSection::new(sink.file, b".data", elf::SHT_PROGBITS, flags);
    let section =
        Definition::Section(sink.sections.push(InputSection { data: bytes, size, ..section }));
    let stem: Vec<u8> =
        path.iter().map(|&byte| if byte.is_ascii_alphanumeric() { byte } else { b'_' }).collect();
    sink.symbols.push(Symbol { binding: elf::STB_LOCAL, ..Symbol::unknown(b"") });
    for (suffix, definition, value) in
        [("_start", section, 0), ("_end", section, size), ("_size", Definition::Absolute, size)]
    {
        let name = sink.store.copy(&[b"_binary_", &stem[..], suffix.as_bytes()].concat());
        let file = Some(sink.file);
        sink.symbols.push(Symbol { definition, value, file, ..Symbol::unknown(name) });
    }
}
