//! Applies AArch64's relocations to a settled layout.

use object::elf;

use super::field::{Field, NOP, write_instruction};
use super::howto::{Howto, Origin, Value};
use crate::base::align_up;
use crate::base::format::ByteOrder;
use crate::base::ids::SectionId;
use crate::layout::{Home, IslandId, Tls, View};
use crate::output::{HeaderFields, TargetWriter};
use crate::reloc::{Failure, Fault, Relocator, Site, relocate};

/// The size of the thread control block, which the thread pointer points at.
const CONTROL_BLOCK: u64 = 16;

pub struct Writer<'v, 'a> {
    view: View<'v, 'a>,
    order: ByteOrder,
    tls: Option<Tls>,
}

impl<'v, 'a> Writer<'v, 'a> {
    pub fn new(view: View<'v, 'a>) -> Self {
        Self { view, order: view.program.format.order, tls: view.tls() }
    }

    /// TPREL or DTPREL of a relocation's symbol and addend.
    fn tls_offset(&self, site: &Site, from_thread_pointer: bool) -> Result<u64, Fault> {
        if site.target.home == Home::Undefined {
            return Ok(0);
        }
        let is_tls = |output| self.view.extent(output).traits.contains(crate::input::Traits::TLS);
        let tls = self.tls.filter(|_| {
            matches!(site.target.home, Home::Output(output) if is_tls(output))
                || self.view.program.symbols[site.relocation.symbol].kind == elf::STT_TLS
        });
        let tls = tls.ok_or_else(|| Fault::Other("the symbol is not thread-local".into()))?;
        let block = if from_thread_pointer { align_up(CONTROL_BLOCK, tls.alignment) } else { 0 };
        Ok(site
            .target
            .address
            .wrapping_add_signed(site.addend)
            .wrapping_sub(tls.start)
            .wrapping_add(block))
    }
}

impl Relocator for Writer<'_, '_> {
    type Howto = &'static Howto;

    #[inline]
    fn howto(&self, kind: u32) -> Option<Self::Howto> {
        Howto::of(kind)
    }

    fn name(&self, kind: u32) -> Option<&'static str> {
        Howto::name_of(kind)
    }

    #[inline]
    fn size(&self, howto: Self::Howto) -> usize {
        howto.field.size()
    }

    fn implicit_addend(&self, howto: Self::Howto, field: &[u8]) -> i64 {
        howto.field.read(self.order, field)
    }

    fn erase(&self, howto: Self::Howto, field: &mut [u8], value: u64) {
        howto.field.write(self.order, field, value as i64);
    }

    #[inline]
    fn apply(&self, howto: Self::Howto, site: &Site, bytes: &mut [u8]) -> Result<(), Fault> {
        let is_missing = site.target.home == Home::Undefined;
        let value = match howto.value {
            // A call to a weak function that is not there does nothing.
            Value::Branch if is_missing && howto.field == Field::Branch26 => {
                write_instruction(&mut bytes[site.offset..], NOP);
                return Ok(());
            }
            // Address 0 may be out of reach, so a missing symbol is taken to be at the place.
            Value::Symbol | Value::Branch if is_missing && howto.origin == Origin::Page => {
                super::howto::page(site.place).wrapping_add_signed(site.addend)
            }
            Value::Symbol | Value::Branch if is_missing && howto.origin == Origin::Place => {
                site.place.wrapping_add_signed(site.addend)
            }
            Value::Symbol if howto.origin == Origin::GotStart => return Err(Fault::Unsupported),
            Value::Symbol | Value::Branch => site.target.address.wrapping_add_signed(site.addend),
            Value::ThreadOffset => self.tls_offset(site, true)?,
            Value::ModuleOffset => self.tls_offset(site, false)?,
            Value::Size => self.view.program.symbols[site.relocation.symbol].size,
            Value::Got(_) | Value::CapabilitySlot | Value::TlsPair | Value::NewCapability => {
                return Err(Fault::Unsupported);
            }
        };
        howto.store(self.order, &mut bytes[site.offset..], howto.measure(value, site.place, 0))
    }
}

impl TargetWriter for Writer<'_, '_> {
    fn header(&self) -> HeaderFields {
        HeaderFields::default()
    }

    fn write_section(&self, section: SectionId, bytes: &mut [u8], failures: &mut Vec<Failure>) {
        relocate(self, self.view, section, bytes, failures);
    }

    fn write_island(&self, _: IslandId, _: &mut [u8], _: &mut Vec<Failure>) {}

    fn adjust_addend(&self, kind: u32, field: &mut [u8], delta: i64) -> bool {
        let Some(howto) = Howto::of(kind).filter(|howto| field.len() >= howto.field.size()) else {
            return false;
        };
        let addend = howto.field.read(self.order, field).wrapping_add(delta);
        howto.field.write(self.order, field, addend);
        howto.field == Field::None || howto.field.read(self.order, field) == addend
    }
}
