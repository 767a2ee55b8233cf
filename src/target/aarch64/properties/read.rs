//! What one object says of itself, in a `.note.gnu.property` or in AArch64 build attributes.

use std::collections::BTreeMap;

use gimli::{EndianSlice, Reader, RunTimeEndian};

use crate::base::format::ByteOrder;

pub const STACK_SIZE: u32 = 1;
pub const FEATURES: u32 = 0xc000_0000;
const NT_GNU_PROPERTY_TYPE_0: u32 = 5;

/// Values by property type, in the order in which a note lists them.
pub type Properties = BTreeMap<u32, u64>;

/// How the values of two objects combine. A missing property counts as 0.
pub fn combination(kind: u32) -> Option<fn(u64, u64) -> u64> {
    match kind {
        STACK_SIZE => Some(u64::max),
        FEATURES | 0xb000_0000..=0xb000_7fff => Some(|a, b| a & b),
        0xb000_8000..=0xb000_ffff => Some(|a, b| a | b),
        _ => None,
    }
}

pub fn value_size(kind: u32) -> u32 {
    if kind == STACK_SIZE { 8 } else { 4 }
}

type Bytes<'a> = EndianSlice<'a, RunTimeEndian>;

fn reader(bytes: &[u8], order: ByteOrder) -> Bytes<'_> {
    let endian = if order == ByteOrder::Big { RunTimeEndian::Big } else { RunTimeEndian::Little };
    EndianSlice::new(bytes, endian)
}

/// Takes `length` bytes, and skips what padding there is after them.
fn take<'a>(bytes: &mut Bytes<'a>, length: u32, alignment: usize) -> Option<Bytes<'a>> {
    let taken = bytes.split(length as usize).ok()?;
    bytes.skip((taken.len().next_multiple_of(alignment) - taken.len()).min(bytes.len())).ok()?;
    Some(taken)
}

/// Adds the properties of a note section. `None` if it is damaged.
pub fn read_notes(bytes: &[u8], order: ByteOrder, properties: &mut Properties) -> Option<()> {
    let mut notes = reader(bytes, order);
    while !notes.is_empty() {
        let [name_size, size, kind] = [(); 3].map(|()| notes.read_u32().ok());
        let name = take(&mut notes, name_size?, 4)?;
        let mut list = take(&mut notes, size?, 8)?;
        while kind? == NT_GNU_PROPERTY_TYPE_0 && name.slice() == b"GNU\0" && !list.is_empty() {
            let (kind, size) = (list.read_u32().ok()?, list.read_u32().ok()?);
            let mut value = take(&mut list, size, 8)?;
            if combination(kind).is_some() {
                let value = (size == value_size(kind)).then(|| value.read_address(size as u8))?;
                *properties.entry(kind).or_default() |= value.ok()?;
            }
        }
    }
    Some(())
}

/// The feature bits of a `.ARM.attributes` section, if it has their subsection. Each tag is the
/// number of a bit. The outer `None` means that the section is damaged.
pub fn read_attributes(bytes: &[u8], order: ByteOrder) -> Option<Option<u64>> {
    let mut rest = reader(bytes.strip_prefix(b"A")?, order);
    let mut features = None;
    while !rest.is_empty() {
        let length = rest.read_u32().ok()?.checked_sub(4)?;
        let mut subsection = take(&mut rest, length, 1)?;
        if subsection.read_null_terminated_slice().ok()?.slice() != b"aeabi_feature_and_bits" {
            continue;
        }
        // Whether it is optional, and the type of its values, are both fixed by the ABI.
        subsection.skip(2).ok()?;
        let bits = features.get_or_insert(0);
        while !subsection.is_empty() {
            let (tag, value) = (subsection.read_uleb128().ok()?, subsection.read_uleb128().ok()?);
            *bits |= if tag < 32 && value == 1 { 1 << tag } else { 0 };
        }
    }
    Some(features)
}
