//! One look at the relocations of allocated sections, which lets an ordinary link skip the search
//! for veneers and everything that Morello needs.

use object::elf;

use super::branches::REACH;
use super::howto::FIRST_MORELLO;
use crate::base::ids::SectionId;
use crate::input::{Definition, Marks, Relocation, Traits};
use crate::layout::View;
use crate::resolve::Program;

#[derive(Default)]
pub struct Survey {
    /// The relocations of Morello's own types, in link order.
    pub morello: Vec<(SectionId, Relocation)>,
    /// Whether some branch may leave the image, or go far beyond its symbol.
    has_wide_branch: bool,
}

/// Addends up to this size are allowed for when an image is judged to be small.
const MARGIN: u64 = 1 << 24;

pub fn is_a64_branch(kind: u32) -> bool {
    kind == elf::R_AARCH64_CALL26.0 || kind == elf::R_AARCH64_JUMP26.0
}

impl Survey {
    pub fn of(program: &Program<'_>) -> Self {
        let mut survey = Self::default();
        let allocated = program
            .sections_in_order()
            .filter(|(_, section)| section.is_live() && section.traits.contains(Traits::ALLOC));
        for (section, _) in allocated {
            for relocation in program.relocations(section) {
                if relocation.kind >= FIRST_MORELLO {
                    survey.morello.push((section, relocation));
                } else if is_a64_branch(relocation.kind) {
                    let symbol = &program.symbols[relocation.symbol];
                    let is_in_code = match symbol.definition {
                        Definition::Section(home) => {
                            let home = &program.sections[home];
                            home.traits.contains(Traits::CODE | Traits::ALLOC)
                                && symbol.value <= home.size
                        }
                        definition => definition == Definition::Undefined,
                    };
                    let is_near =
                        relocation.addend.is_some_and(|addend| addend.unsigned_abs() < MARGIN);
                    survey.has_wide_branch |=
                        !is_in_code || !is_near || symbol.marks.contains(Marks::SCRIPTED);
                }
            }
        }
        survey
    }

    /// Whether all code is so close together that every A64 branch arrives by itself.
    pub fn all_branches_reach(&self, view: View<'_, '_>) -> bool {
        let code = view.outputs().filter(|(_, extent)| extent.traits.contains(Traits::CODE));
        let low = code.clone().map(|(_, extent)| extent.address).min().unwrap_or(0);
        let high = code.map(|(_, extent)| extent.address.saturating_add(extent.size)).max();
        !self.has_wide_branch && high.unwrap_or(0) - low < REACH - MARGIN
    }
}
