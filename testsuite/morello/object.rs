//! Writes Morello objects directly, since no assembler for them is packaged.

use std::collections::HashMap;

use object::write::{self, SectionId, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, FileFlags, RelocationFlags, SectionFlags, SectionKind,
};
use object::{SymbolFlags, SymbolKind, SymbolScope, elf};

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum State {
    A64,
    C64,
}

/// A few instructions. Those without a state in their name have one encoding in both.
#[derive(Clone, Debug)]
pub enum Op {
    Raw(u32),
    /// An instruction with a relocation of this type against a symbol.
    Relocated(u32, u32, String),
    Jump(String),
    Call(String),
    /// C64: loads c1 from the GOT.
    Got(String),
}

pub const RETURN: Op = Op::Raw(0xc2c2_53c0);
pub const CAPINIT: u32 = 59392;

/// C64: `adrp c1, name; ldr c1, [c1, :lo12:name]`, as Clang reads a pool.
pub fn load_from(name: &str) -> [Op; 2] {
    [Op::Relocated(0x9080_0001, 57349, name.into()), Op::Relocated(0xc240_0021, 299, name.into())]
}

/// C64: `adrp c1, name; add c1, c1, :lo12:name`.
pub fn address_of(name: &str) -> [Op; 2] {
    [Op::Relocated(0x9080_0001, 57349, name.into()), Op::Relocated(0x0200_0021, 277, name.into())]
}

pub struct Object {
    file: write::Object<'static>,
    symbols: HashMap<String, SymbolId>,
    /// The section being filled, and its size.
    section: Option<(SectionId, u64)>,
}

impl Object {
    pub fn purecap() -> Self {
        Self::with_flags(0x1_0000)
    }

    pub fn hybrid() -> Self {
        Self::with_flags(0)
    }

    fn with_flags(flags: u32) -> Self {
        let mut file =
            write::Object::new(BinaryFormat::Elf, Architecture::Aarch64, Endianness::Little);
        file.flags = FileFlags::Elf {
            os_abi: elf::OsAbi(0),
            abi_version: 0,
            e_flags: elf::FileFlags(flags),
        };
        Self { file, symbols: HashMap::new(), section: None }
    }

    pub fn for_freebsd(&mut self) -> &mut Self {
        if let FileFlags::Elf { os_abi, .. } = &mut self.file.flags {
            *os_abi = elf::ELFOSABI_FREEBSD;
        }
        self
    }

    /// Starts a section. `flags` are the assembler's letters, `b` for one without contents, and `n`
    /// for a note.
    pub fn section(&mut self, name: &str, flags: &str, alignment: u64) -> &mut Self {
        let bits = [('w', 1), ('a', 2), ('x', 4), ('T', 0x400)]
            .iter()
            .filter(|(letter, _)| flags.contains(*letter));
        let sh_flags = elf::SectionFlags(bits.map(|(_, bit)| bit).sum());
        let (kind, sh_type) = match flags.contains('b') {
            true => (SectionKind::UninitializedData, elf::SHT_NOBITS),
            false if flags.contains('n') => (SectionKind::Note, elf::SHT_NOTE),
            false => (SectionKind::Data, elf::SHT_PROGBITS),
        };
        let id = self.file.add_section(Vec::new(), name.into(), kind);
        self.file.section_mut(id).flags = SectionFlags::Elf { sh_type, sh_flags };
        self.section = Some((id, 0));
        self.grow(0, alignment);
        self
    }

    fn grow(&mut self, size: u64, alignment: u64) {
        let (id, end) = self.section.as_mut().unwrap();
        let section = self.file.section_mut(*id);
        *end = size
            + match section.is_bss() {
                true => section.append_bss(size, alignment),
                false => section.append_data(&vec![0; size as usize], alignment),
            };
    }

    pub fn zeros(&mut self, size: u64) -> &mut Self {
        self.grow(size, 1);
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        let (id, end) = self.section.as_mut().unwrap();
        *end = self.file.section_mut(*id).append_data(bytes, 1) + bytes.len() as u64;
        self
    }

    /// Undefined, until something defines it.
    fn symbol(&mut self, name: &str) -> SymbolId {
        let symbol = write::Symbol {
            name: name.into(),
            value: 0,
            size: 0,
            kind: SymbolKind::Unknown,
            scope: SymbolScope::Dynamic,
            weak: false,
            section: SymbolSection::Undefined,
            flags: SymbolFlags::None,
        };
        if name.starts_with('$') {
            return self.file.add_symbol(symbol);
        }
        *self.symbols.entry(name.into()).or_insert_with(|| self.file.add_symbol(symbol))
    }

    /// Defines a symbol here. `bit` is added to its value.
    pub fn define(&mut self, name: &str, kind: elf::SymbolType, size: u64, bit: u64) -> &mut Self {
        let (id, (section, offset)) = (self.symbol(name), self.section.unwrap());
        let is_local = name.starts_with('$');
        let st_info = elf::SymbolInfo(if is_local { 0 } else { 0x10 } | kind.0);
        let symbol = self.file.symbol_mut(id);
        (symbol.section, symbol.value, symbol.size) =
            (SymbolSection::Section(section), offset + bit, size);
        (symbol.kind, symbol.scope) = (
            SymbolKind::Data,
            if is_local { SymbolScope::Compilation } else { SymbolScope::Dynamic },
        );
        symbol.flags = SymbolFlags::Elf { st_info, st_other: elf::SymbolOther(0) };
        self
    }

    pub fn common(&mut self, name: &str, size: u64) -> &mut Self {
        let id = self.symbol(name);
        let symbol = self.file.symbol_mut(id);
        (symbol.section, symbol.kind) = (SymbolSection::Common, SymbolKind::Data);
        (symbol.value, symbol.size) = (1, size);
        self
    }

    pub fn weak(&mut self, name: &str) -> &mut Self {
        let id = self.symbol(name);
        self.file.symbol_mut(id).weak = true;
        self
    }

    pub fn label(&mut self, name: &str) -> &mut Self {
        self.define(name, elf::STT_NOTYPE, 0, 0)
    }

    pub fn variable(&mut self, name: &str, size: u64) -> &mut Self {
        self.define(name, elf::STT_OBJECT, size, 0).zeros(size)
    }

    /// Puts a relocation on whatever comes next.
    pub fn relocate(&mut self, kind: u32, name: &str, addend: i64) -> &mut Self {
        let (symbol, (section, offset)) = (self.symbol(name), self.section.unwrap());
        let flags = RelocationFlags::Elf { r_type: elf::RelocationType(kind) };
        self.file
            .add_relocation(section, write::Relocation { offset, symbol, addend, flags })
            .unwrap();
        self
    }

    /// `.chericap target + addend`, at a label.
    pub fn capability(&mut self, label: &str, target: &str, addend: i64) -> &mut Self {
        self.label(label).relocate(CAPINIT, target, addend).zeros(16)
    }

    pub fn function(&mut self, name: &str, state: State, code: &[Op]) -> &mut Self {
        self.define(name, elf::STT_FUNC, 0, (state == State::C64).into()).code(state, code)
    }

    pub fn code(&mut self, state: State, code: &[Op]) -> &mut Self {
        let (mapping, jump, call) =
            if state == State::C64 { ("$c", 57346, 57347) } else { ("$x", 282, 283) };
        self.label(mapping);
        for op in code {
            match op {
                Op::Raw(word) => self.word(*word),
                Op::Relocated(word, kind, name) => self.relocate(*kind, name, 0).word(*word),
                Op::Jump(name) => self.relocate(jump, name, 0).word(0x1400_0000),
                Op::Call(name) => self.relocate(call, name, 0).word(0x9400_0000),
                Op::Got(name) => self
                    .relocate(57351, name, 0)
                    .word(0x9080_0001)
                    .relocate(57352, name, 0)
                    .word(0xc240_0021),
            };
        }
        self
    }

    fn word(&mut self, word: u32) -> &mut Self {
        self.bytes(&word.to_le_bytes())
    }

    pub fn finish(&self) -> Vec<u8> {
        self.file.write().unwrap()
    }
}
