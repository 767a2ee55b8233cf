//! The bounds of the program counter, which every capability to code shares. Code reaches its
//! constants and the GOT through them, so they span all of that.

use super::Morello;
use super::padding::align_output;
use super::reach::Access;
use crate::base::capability::{Bounds, required_alignment};
use crate::base::diag::Result;
use crate::base::ids::OutputId;
use crate::input::Traits;
use crate::layout::{Edit, Extent, Pass, Proposal, Spacing, Stage, View};

pub const CAUSE: &str = "exact bounds for the PCC";

pub struct Pcc {
    /// The sections with the lowest start and the highest end.
    pub first: OutputId,
    pub last: OutputId,
    /// From the one to the other.
    pub wanted: Bounds,
    pub bounds: Bounds,
}

pub fn bounds_of(extent: &Extent) -> Bounds {
    Bounds::new(extent.address, extent.size)
}

/// The output sections that take up memory.
pub fn in_memory<'v>(view: View<'v, '_>) -> impl Iterator<Item = (OutputId, &'v Extent)> + Clone {
    view.outputs().filter(|(_, extent)| extent.traits.occupies_memory() && extent.size != 0)
}

pub fn is_relro(view: View<'_, '_>, extent: &Extent) -> bool {
    view.relro().is_some_and(|relro| relro.contains(&extent.address))
}

impl Morello {
    pub(super) fn holds_got(&self, view: View<'_, '_>, output: OutputId) -> bool {
        self.gots
            .iter()
            .any(|&got| view.output_of(got) == Some(output) && view.section_size(got) != 0)
    }

    /// `None` if nothing runs under a PCC of the linker's making.
    pub(super) fn pcc(&self, view: View<'_, '_>) -> Option<Pcc> {
        let is_to_code =
            |entry| self.reach(view, entry).is_some_and(|reach| reach.access == Access::Execute);
        if !self.has_c64 && !self.entries.iter().any(is_to_code) {
            return None;
        }
        let members = in_memory(view).filter(|&(id, extent)| {
            extent.traits.intersects(Traits::READ_ONLY | Traits::CODE)
                || is_relro(view, extent)
                || self.holds_got(view, id)
        });
        let (first, low) = members.clone().min_by_key(|(_, extent)| extent.address)?;
        let (last, high) = members.max_by_key(|(_, extent)| bounds_of(extent).top)?;
        let wanted = Bounds { base: low.address, top: bounds_of(high).top };
        Some(Pcc { first, last, wanted, bounds: wanted.rounded() })
    }
}

/// Keeps what follows the PCC out of it. The gap belongs to no section, so that the last one can
/// have exact bounds of its own.
pub struct TailPass<'m>(pub &'m Morello);

impl Pass for TailPass<'_> {
    fn name(&self) -> &'static str {
        "PCC tail"
    }

    fn stage(&self) -> Stage {
        Stage::Tail
    }

    fn propose(&mut self, view: View<'_, '_>) -> Result<Vec<Proposal>> {
        let Some(pcc) = self.0.pcc(view) else { return Ok(Vec::new()) };
        // Nothing can follow beyond the end of the region, so the gap need not overflow it.
        let region = &view.program.scripts.regions[view.extent(pcc.last).region];
        let top = pcc.bounds.top.min(Bounds::new(region.origin, region.length).top);
        let needed = top.saturating_sub(pcc.wanted.top) as u64;
        let changes = view.adjustments.output_spacing.entries().filter_map(|(id, &spacing)| {
            let least = if view.adjustments.padding_only_grows { spacing.gap } else { 0 };
            let gap = if id == pcc.last { needed.max(least) } else { least };
            (gap != spacing.gap).then_some(Edit::SpaceOutput(id, Spacing { gap, ..spacing }))
        });
        let changes: Vec<_> = changes.map(|edit| Proposal { edit, cause: CAUSE }).collect();
        if !changes.is_empty() {
            return Ok(changes);
        }
        // An address such as `ADDR(.got) + SIZEOF(.got)` does not see the gap.
        let intruders = in_memory(view).filter(|&(id, extent)| {
            view.plan.outputs[id].address.is_some()
                && (pcc.wanted.top..pcc.bounds.top).contains(&extent.address.into())
        });
        let granule = required_alignment(pcc.bounds.length());
        Ok(intruders.filter_map(|(id, _)| align_output(view, id, granule, CAUSE)).collect())
    }
}
