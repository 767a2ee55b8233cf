//! Relocates sections and writes veneers, once the layout has settled.

use object::elf;

use super::Arm;
use super::attributes::tag;
use super::branch::{self, State};
use super::relocations::{self, Base, Branch, Formula, Howto};
use crate::base::align_up;
use crate::base::format::ByteOrder;
use crate::base::ids::SectionId;
use crate::cli::Target2;
use crate::layout::{Home, IslandId, Tls, View};
use crate::output::{HeaderFields, TargetWriter};
use crate::reloc::{Failure, Fault, Relocator, Site, relocate};

pub struct Writer<'v, 'a> {
    pub arm: &'v Arm,
    pub view: View<'v, 'a>,
    pub order: ByteOrder,
    tls: Option<Tls>,
}

impl<'v, 'a> Writer<'v, 'a> {
    pub fn new(arm: &'v Arm, view: View<'v, 'a>) -> Self {
        Self { arm, view, order: view.program.format.order, tls: view.tls() }
    }

    #[inline]
    fn base(&self, base: Base, site: &Site) -> u64 {
        /// The thread pointer points at a control block of this size, which the variables follow.
        const CONTROL_BLOCK: u64 = 8;
        match (base, site.target.home, self.tls) {
            (Base::Place, ..) => site.place,
            (Base::AlignedPlace, ..) => site.place & !3,
            (Base::Section, Home::Output(output), _) => self.view.extent(output).address,
            (Base::TlsBlock, _, Some(tls)) => tls.start,
            (Base::ThreadPointer, _, Some(tls)) => {
                tls.start.wrapping_sub(align_up(CONTROL_BLOCK, tls.alignment))
            }
            _ => 0,
        }
    }

    fn branch(&self, branch: Branch, site: &Site, bits: u32) -> Result<u32, Fault> {
        let (core, symbol) = (self.arm.core, &self.view.program.symbols[site.relocation.symbol]);
        if site.target.home == Home::Undefined
            && symbol.is_weak()
            && branch != Branch::ThumbConditional
        {
            return Ok(branch::skip(branch, bits, core));
        }
        let offset = site.target.address.wrapping_add_signed(site.addend).wrapping_sub(site.place);
        branch::aim(branch, bits, offset as i64, State::of(symbol, branch, core), core)
    }
}

impl Relocator for Writer<'_, '_> {
    type Howto = &'static Howto;

    #[inline]
    fn howto(&self, kind: u32) -> Option<&'static Howto> {
        let config = self.view.config;
        relocations::howto(match kind {
            relocations::TARGET1 if config.target1_relative => relocations::REL32,
            relocations::TARGET2 if config.target2 == Target2::Absolute => relocations::ABS32,
            relocations::TARGET2 if config.target2 == Target2::GotRelative => relocations::GOT_PREL,
            _ => kind,
        })
    }

    fn name(&self, kind: u32) -> Option<&'static str> {
        relocations::name(kind)
    }

    #[inline]
    fn size(&self, howto: &Howto) -> usize {
        howto.field.unit.size()
    }

    #[inline]
    fn implicit_addend(&self, howto: &Howto, field: &[u8]) -> i64 {
        howto.field.decode(howto.field.unit.load(self.order, field))
    }

    fn erase(&self, howto: &Howto, field: &mut [u8], value: u64) {
        let unit = howto.field.unit;
        unit.store(
            self.order,
            field,
            howto.field.encode(unit.load(self.order, field), value as i64),
        );
    }

    #[inline]
    fn apply(&self, howto: &Howto, site: &Site, bytes: &mut [u8]) -> Result<(), Fault> {
        let (unit, field) = (howto.field.unit, &mut bytes[site.offset..]);
        let bits = unit.load(self.order, field);
        let address = site.target.address.wrapping_add_signed(site.addend);
        let insert = |address: u64, base| {
            let value = address.wrapping_sub(self.base(base, site)) as i64;
            match howto.insert(bits, value) {
                // An unwind table may name a personality routine that is weak and absent.
                Err(_)
                    if howto.kind == relocations::PREL31 && site.target.home == Home::Undefined =>
                {
                    Ok(howto.field.encode(bits, value))
                }
                result => result,
            }
        };
        let bits = match howto.formula {
            Formula::Marker => return Ok(()),
            Formula::Plain(base) => insert(address, base),
            Formula::Thumb(base) => {
                let is_thumb = self.view.program.symbols[site.relocation.symbol].low_bit();
                insert(address | u64::from(is_thumb), base)
            }
            Formula::Branch(branch) => self.branch(branch, site, bits),
            Formula::Exchange => self.arm.glue.replace_bx(self.view, site.place, bits),
        }?;
        unit.store(self.order, field, bits);
        Ok(())
    }
}

impl TargetWriter for Writer<'_, '_> {
    fn header(&self) -> HeaderFields {
        const OS_ABI_ARM: u8 = 97;
        let (merged, config) = (&self.arm.merged, self.view.config);
        let version = merged.flags >> 24;
        let float_abi = match merged.attributes[tag::VFP_ARGS] {
            _ if version != 5 || config.is_relocatable() => 0,
            1 => elf::EF_ARM_ABI_FLOAT_HARD,
            _ => elf::EF_ARM_ABI_FLOAT_SOFT,
        };
        HeaderFields {
            flags: merged.flags | float_abi | if config.be8 { elf::EF_ARM_BE8.0 } else { 0 },
            os_abi: if version == 0 { OS_ABI_ARM } else { 0 },
        }
    }

    fn write_section(&self, section: SectionId, bytes: &mut [u8], failures: &mut Vec<Failure>) {
        self.arm.glue.write(section, bytes, self.order);
        relocate(self, self.view, section, bytes, failures);
    }

    fn write_island(&self, _: IslandId, _: &mut [u8], _: &mut Vec<Failure>) {}

    fn adjust_addend(&self, kind: u32, field: &mut [u8], delta: i64) -> bool {
        let Some(howto) = relocations::howto(kind) else { return delta == 0 };
        let unit = howto.field.unit;
        if delta == 0 || matches!(howto.formula, Formula::Marker | Formula::Exchange) {
            return true;
        }
        if field.len() < unit.size() {
            return false;
        }
        let bits = unit.load(self.order, field);
        let addend = howto.field.decode(bits).wrapping_add(delta);
        let bits = howto.field.encode(bits, addend);
        unit.store(self.order, field, bits);
        howto.field.decode(bits) as u32 == addend as u32
    }
}
