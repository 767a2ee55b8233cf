//! Branches: what they lead to, and how one is aimed, which may turn `bl` into `blx` or back.

use object::elf;

use super::Arm;
use super::core::Core;
use super::field::{ARM_BLX, ARM_BRANCH, THUMB_BRANCH, THUMB_JUMP19, within};
use super::pic::needs_thumb_entry;
use super::relocations::Branch;
use crate::base::ids::SymbolId;
use crate::input::Symbol;
use crate::layout::{Destination, Home, Located, View};
use crate::reloc::Fault;

/// The instruction set at a branch's destination.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum State {
    Arm,
    Thumb,
    /// A label without `.type`. The branch keeps the form that it was written in.
    Untyped,
    /// A place named by its section. It is in the caller's state, and gets no veneer.
    Local,
}

impl State {
    fn of(symbol: &Symbol<'_>, branch: Branch, core: Core) -> Self {
        match symbol.kind {
            elf::STT_SECTION => Self::Local,
            _ if symbol.low_bit() || core.is_thumb_only && branch.is_thumb() => Self::Thumb,
            elf::STT_FUNC | elf::STT_GNU_IFUNC => Self::Arm,
            _ => Self::Untyped,
        }
    }
}

/// Where a branch leads.
#[derive(Clone, Copy, Debug)]
pub struct Callee {
    pub destination: Destination,
    pub address: u64,
    pub state: State,
}

impl Callee {
    /// Whether it is in the other state, and the branch cannot change to that.
    pub fn needs_exchange(&self, branch: Branch, core: Core) -> bool {
        let other = if branch.is_thumb() { State::Arm } else { State::Thumb };
        self.state == other
            && !(core.has_blx && matches!(branch, Branch::ArmCall | Branch::ThumbCall))
    }
}

impl Arm {
    /// `None` if the symbol is undefined or discarded. `addend` is the relocation's.
    #[inline]
    pub fn callee(
        &self,
        view: View<'_, '_>,
        branch: Branch,
        symbol: SymbolId,
        addend: i64,
    ) -> Option<Callee> {
        if let Some((destination, is_thumb)) =
            self.tables.plt_entry(symbol, needs_thumb_entry(branch, self.core))
        {
            let state = if is_thumb || self.core.is_thumb_only { State::Thumb } else { State::Arm };
            return Some(Callee {
                destination,
                address: view.destination(destination).address,
                state,
            });
        }
        let destination = Destination::Symbol(symbol, addend.wrapping_add(branch.pc_bias()));
        let Located { address, home } = view.destination(destination);
        let state = State::of(&view.program.symbols[symbol], branch, self.core);
        let address = address & view.program.format.address_mask();
        matches!(home, Home::Output(_) | Home::Absolute).then_some(Callee {
            destination,
            address,
            state,
        })
    }
}

/// The bit that `bl` has and `blx` lacks, in Thumb code.
const THUMB_STAYS: u32 = 1 << 12;
const ARM_BL: u32 = 0xeb00_0000;
const ARM_BLX_OPCODE: u32 = 0xfa00_0000;

/// The instruction `bits`, aimed at code in `state`. `offset` is S + A - P.
pub fn aim(branch: Branch, bits: u32, offset: i64, state: State, core: Core) -> Result<u32, Fault> {
    let is_arm_blx = |bits: u32| bits >> 28 == 0xf;
    let bits = match (branch, state) {
        (Branch::ArmCall, State::Thumb) => ARM_BLX_OPCODE,
        (Branch::ArmCall, State::Arm | State::Local) if is_arm_blx(bits) => ARM_BL,
        (Branch::ThumbCall, State::Arm) => bits & !THUMB_STAYS,
        (Branch::ThumbCall, State::Thumb) => bits | THUMB_STAYS,
        _ => bits,
    };
    let (field, offset) = match branch {
        Branch::ArmCall | Branch::ArmJump if is_arm_blx(bits) => (ARM_BLX, offset),
        Branch::ArmCall | Branch::ArmJump => (ARM_BRANCH, offset),
        Branch::ThumbConditional => (THUMB_JUMP19, offset),
        // `blx` measures from the PC rounded down to a word.
        _ if bits & THUMB_STAYS == 0 => (THUMB_BRANCH, offset.wrapping_add(2) & !3),
        _ => (THUMB_BRANCH, offset),
    };
    if field == THUMB_BRANCH && !core.has_long_bl {
        within(offset, -(1 << 22)..=(1 << 22) - 1)?;
    }
    field.check(bits, offset)?;
    Ok(field.encode(bits, offset))
}

/// The instruction `bits` with as much of `offset` as fits.
pub fn aim_blindly(branch: Branch, bits: u32, offset: i64) -> u32 {
    match branch {
        Branch::ArmCall | Branch::ArmJump => ARM_BRANCH,
        Branch::ThumbCall | Branch::ThumbJump => THUMB_BRANCH,
        Branch::ThumbConditional => THUMB_JUMP19,
    }
    .encode(bits, offset)
}

/// What becomes of a branch to a weak symbol that nothing defines: the next instruction runs.
pub fn skip(branch: Branch, bits: u32, core: Core) -> u32 {
    // `blx` has no condition to keep.
    let condition = (bits >> 28).min(0xe) << 28;
    match branch.is_thumb() {
        true if core.has_thumb2 => 0xf3af_8000,
        true => 0xe000_bf00,
        false if core.has_arm_nop => condition | 0x0320_f000,
        false => condition | 0x01a0_0000,
    }
}
