//! Reads the capabilities and branches of a linked Morello image. It shares no code with tenon.

use object::elf;

use super::object::State;
use crate::harness::Elf;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Capability {
    pub slot: u64,
    pub base: u64,
    pub length: u64,
    pub offset: u64,
    /// `r`, `rw` or `rx`.
    pub kind: &'static str,
    pub is_resolver: bool,
}

impl Capability {
    pub fn top(&self) -> u64 {
        self.base + self.length
    }

    pub fn address(&self) -> u64 {
        self.base + self.offset
    }
}

/// What both ends of a range of this length must be a multiple of.
pub fn granule(length: u64) -> u64 {
    let granule =
        |length: u64| if length < 1 << 14 { 1 } else { 1 << (64 - length.leading_zeros() - 12) };
    granule(length.next_multiple_of(granule(length)))
}

pub fn padded(length: u64) -> u64 {
    length.next_multiple_of(granule(length))
}

/// Those of both tables, in the tables' order.
pub fn capabilities(image: &Elf) -> Vec<Capability> {
    let words = |row: &[u8]| -> Vec<u64> {
        row.chunks(8).map(|word| u64::from_le_bytes(word.try_into().unwrap())).collect()
    };
    let mut found = Vec::new();
    for section in image.sections.iter().filter(|section| section.is_allocated()) {
        if section.kind == elf::SHT_RELA {
            for row in image.bytes_of(section).chunks(24).map(words).filter(|row| row[1] >= 0xe000)
            {
                let (slot, fragment) = (row[0], words(image.bytes_at(row[0], 16)));
                let kind = ["", "r", "rw", "", "rx"][(fragment[1] >> 56) as usize];
                let length = fragment[1] & ((1 << 56) - 1);
                assert!([59395, 59396].contains(&row[1]), "{row:x?}");
                found.push(Capability {
                    slot,
                    base: fragment[0],
                    length,
                    offset: row[2],
                    kind,
                    is_resolver: row[1] == 59396,
                });
            }
        } else if section.name == "__cap_relocs" {
            for row in image.bytes_of(section).chunks(40).map(words) {
                let kinds = [(0x8000_0000_0001_3dbc, "rx"), (0x8fbe, "rw"), (0x1_bfbe, "r")];
                let kind = kinds.iter().find(|kind| kind.0 == row[4]).unwrap().1;
                found.push(Capability {
                    slot: row[0],
                    base: row[1],
                    offset: row[2],
                    length: row[3],
                    kind,
                    is_resolver: false,
                });
            }
        }
    }
    found
}

#[track_caller]
pub fn capability_in(image: &Elf, slot: u64) -> Capability {
    let found = capabilities(image).into_iter().find(|capability| capability.slot == slot);
    found.unwrap_or_else(|| panic!("no capability is made at {slot:#x}"))
}

/// The one that is stored at a label.
#[track_caller]
pub fn capability_at(image: &Elf, label: &str) -> Capability {
    capability_in(image, image.address(label))
}

fn signed(bits: u32, width: u32) -> i64 {
    i64::from(bits) << (64 - width) >> (64 - width)
}

/// What the `adrp` at an address yields.
pub fn page_at(image: &Elf, address: u64, state: State) -> u64 {
    let word = image.word_at(address);
    assert_eq!(word & 0x9f00_0000, 0x9000_0000, "no adrp at {address:#x}");
    let width = if state == State::C64 { 20 } else { 21 };
    (address & !0xfff).wrapping_add_signed(signed((word >> 5) << 2 | word >> 29 & 3, width) << 12)
}

/// The slot that `adrp` and `ldr c` at an address load from.
pub fn slot_loaded_at(image: &Elf, address: u64) -> u64 {
    page_at(image, address, State::C64) + 16 * u64::from(image.word_at(address + 4) >> 10 & 0xfff)
}

/// Executes the `b` or `bl` at an address and the veneer that it may lead to. Returns where that
/// arrives, and in which state.
pub fn follow(image: &Elf, branch: u64, mut state: State) -> (u64, State) {
    let word = image.word_at(branch);
    assert_eq!(word & 0x7c00_0000, 0x1400_0000, "no branch at {branch:#x}");
    let mut pc = branch.wrapping_add_signed(4 * signed(word, 26));
    if !image
        .symbols
        .iter()
        .any(|symbol| symbol.name.ends_with("_veneer") && symbol.value & !1 == pc)
    {
        return (pc, state);
    }
    if image.word_at(pc) == 0xc2c2_73e0 {
        (pc, state) = (pc + 4, if state == State::A64 { State::C64 } else { State::A64 });
    }
    let (add, jump) = (image.word_at(pc + 4), image.word_at(pc + 8));
    let target = page_at(image, pc, state) + u64::from(add >> 10 & 0xfff);
    match (state, image.word_at(pc) & 0x1f, add & 0xffc0_03ff, jump) {
        (State::A64, 16, 0x9100_0210, 0xd61f_0200) => (target, State::A64),
        (State::C64, 16, 0x0200_0210, 0xc2c2_1200) => {
            (target & !1, if target & 1 == 1 { State::C64 } else { State::A64 })
        }
        _ => panic!("the veneer at {pc:#x} is not code for {state:?}"),
    }
}
