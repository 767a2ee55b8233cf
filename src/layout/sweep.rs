//! One walk over the plan that gives every section its size, address and load address.

use bstr::BStr;

use super::{
    Addresses, Adjustments, Extent, GapCause, Piece, PieceKind, Pin, Presence, RegionUse, View,
};
use crate::base::align_up;
use crate::base::diag::{Diagnostic, Result};
use crate::base::ids::{OutputId, RegionId, SectionId};
use crate::cli::Config;
use crate::input::Traits;
use crate::plan::{self, Address, Item, ListId, Plan, Statement, ValueId};
use crate::resolve::expression::{Base, Evaluator, OutputFacts, Phase, Places, Value};
use crate::resolve::{Program, Scripts};
use crate::script::Span;
use crate::script::ast::{Assignment, Expr, SectionKind};

pub(super) struct Sweep<'s, 'a> {
    pub config: &'s Config,
    pub program: &'s Program<'a>,
    pub plan: &'s Plan<'a>,
    pub adjustments: &'s Adjustments,
    /// What the last sweep found, which supplies forward references, is overwritten as this one goes.
    pub addresses: &'s mut Addresses,
    pub phase: Phase,
}

/// The output section that is being filled.
struct Filling {
    id: OutputId,
    start: u64,
    dot: u64,
    /// Where its contents end. It lags behind `dot` after a section has spilled to another region.
    end: u64,
    pieces: Vec<Piece>,
    is_ignored: bool,
}

impl Filling {
    fn add(&mut self, kind: PieceKind, size: u64) {
        self.pieces.push(Piece { kind, offset: self.dot.wrapping_sub(self.start), size });
        self.dot = self.dot.wrapping_add(size);
        if !matches!(kind, PieceKind::Item(_)) {
            self.end = self.dot;
        }
    }

    fn skip(&mut self, size: u64, cause: GapCause) {
        if size != 0 {
            self.add(PieceKind::Gap(cause), size);
        }
    }

    /// Returns whether that left a gap.
    fn align(&mut self, alignment: u64, cause: GapCause) -> bool {
        let size = align_up(self.dot, alignment).wrapping_sub(self.dot);
        self.skip(size, cause);
        size != 0
    }
}

impl Places for View<'_, '_> {
    fn start(&self, output: OutputId) -> u64 {
        self.addresses.extents[output].address
    }

    fn output(&self, name: &[u8]) -> Option<OutputFacts<'_>> {
        let id = self.plan.output_named(name)?;
        let (output, extent) = (&self.plan.outputs[id], &self.addresses.extents[id]);
        Some(OutputFacts {
            id,
            is_placed: extent.is_placed,
            load_address: extent.load_address,
            load_expression: output.source.and_then(|source| source.load_address.as_ref()),
            size: extent.size,
            alignment: if output.exists { extent.alignment } else { 0 },
        })
    }

    fn input(&self, section: SectionId, offset: u64) -> Value {
        match self.addresses.offset_in_output(
            self.program,
            self.plan,
            self.adjustments,
            section,
            offset,
        ) {
            Some((output, offset)) => Value { base: Base::Output(output), offset },
            None => Value::absolute(offset),
        }
    }

    fn header_size(&self) -> u64 {
        let format = self.program.format;
        format.file_header_size()
            + self.adjustments.header_count as u64 * format.program_header_size()
    }
}

impl<'a> Sweep<'_, 'a> {
    pub fn evaluate<T>(
        &mut self,
        scope: Base,
        dot: u64,
        job: impl FnOnce(&mut Evaluator<'_, 'a>) -> Result<T>,
    ) -> Result<T> {
        let mut state = std::mem::take(&mut self.addresses.script);
        let Self { config, program, plan, adjustments, .. } = *self;
        let view = View { config, program, plan, adjustments, addresses: self.addresses };
        let mut evaluator =
            Evaluator::new(program, config, &view, &mut state, self.phase).at(scope, dot);
        let result = job(&mut evaluator);
        let failures = evaluator.failures;
        self.addresses.problems.extend(failures);
        self.addresses.script = state;
        result
    }

    pub fn required(&mut self, expression: &Expr, span: Span, what: &str) -> Result<Option<u64>> {
        self.evaluate(Base::Absolute, 0, |evaluator| evaluator.required(expression, span, what))
    }

    /// Carries out an assignment, records its value, and returns the location counter.
    pub fn assign(
        &mut self,
        assignment: &Assignment,
        id: ValueId,
        scope: Base,
        dot: u64,
    ) -> Result<u64> {
        if assignment.moves_dot() {
            let dot = self.evaluate(scope, dot, |evaluator| evaluator.move_dot(assignment))?;
            self.addresses.values[id] = Some(dot);
            return Ok(dot);
        }
        let symbol = self.evaluate(scope, dot, |evaluator| evaluator.assign(assignment))?;
        if let Some(&Pin::StartOf(output)) = self.adjustments.pins.get(&id)
            && let Some(assigned) =
                symbol.and_then(|id| self.addresses.script.assigned.get_mut(&id))
        {
            assigned.value = Value { base: Base::Output(output), offset: 0 };
        }
        self.addresses.values[id] = symbol.map(|symbol| {
            match self.addresses.script.assigned.get(&symbol).map(|assigned| assigned.value) {
                Some(Value { base: Base::Output(output), offset }) => {
                    self.addresses.extents[output].address.wrapping_add(offset)
                }
                value => value.map_or(0, |value| value.offset),
            }
        });
        Ok(dot)
    }

    pub fn size_all(&mut self) -> Result<()> {
        self.addresses.script.next_round();
        self.addresses.problems.clear();
        self.addresses.extents.iter_mut().for_each(|extent| extent.is_placed = false);
        self.addresses.island_offset.as_vec().resize(self.adjustments.islands.len(), 0);
        for (id, region) in self.program.scripts.regions.entries() {
            self.addresses.regions[id] =
                RegionUse { next: region.origin, overflowed_by: None, last: None };
        }
        let mut dot = 0;
        for statement in &self.plan.statements {
            match *statement {
                Statement::Output(id) => {
                    dot = self.size_output(id, dot)?;
                    continue;
                }
                Statement::Assign(assignment, id) => {
                    dot = self.assign(assignment, id, Base::Absolute, dot)?
                }
                Statement::Assert(assertion) => {
                    _ =
                        self.evaluate(Base::Absolute, dot, |evaluator| evaluator.assert(assertion))?
                }
            }
            // Any statement here, not just a move, brings the default region to the location counter.
            self.addresses.regions[Scripts::default_region()].next = dot;
        }
        Ok(())
    }

    /// Returns the location counter after the section.
    fn size_output(&mut self, id: OutputId, mut dot: u64) -> Result<u64> {
        let output = &self.plan.outputs[id];
        let name = BStr::new(output.name);
        match output.address {
            _ if output.disabled => return Ok(dot),
            Some(Address::Fixed(address)) => dot = address,
            Some(Address::Expression(expression, span)) => {
                match self
                    .evaluate(Base::Absolute, dot, |evaluator| evaluator.address(expression))?
                {
                    Some(address) => dot = address,
                    None if self.phase == Phase::Mark => {}
                    None => {
                        let message = format!(
                            "non constant or forward reference address expression for section {name}"
                        );
                        return Err(Diagnostic::error(message)
                            .at(self.program.scripts.sources.snippet(span))
                            .into());
                    }
                }
            }
            None => {}
        }
        if !output.exists {
            return Ok(dot);
        }
        let for_bounds = if output.has_fixed_address() {
            1
        } else {
            self.adjustments.output_spacing[id].alignment
        };
        let extent = &mut self.addresses.extents[id];
        extent.alignment = extent.alignment.max(for_bounds);
        let (unaligned, alignment) = if output.address.is_some() {
            dot = align_up(dot, for_bounds);
            (dot, self.stated_alignment(id)?)
        } else {
            let region = self.choose_region(id);
            (self.addresses.regions[region].next, self.addresses.extents[id].alignment)
        };
        let start = align_up(unaligned, alignment);
        let moved_for_bounds = match for_bounds {
            1 => 0,
            _ => start.wrapping_sub(align_up(
                unaligned,
                output.alignment.max(self.stated_alignment(id)?),
            )),
        };
        let moved = start.wrapping_sub(unaligned);
        if moved != 0 && (output.address.is_some() || self.config.warn_section_align) {
            self.addresses
                .problems
                .push(Diagnostic::warning(format!("start of section {name} changed by {moved}")));
        }
        let extent = &mut self.addresses.extents[id];
        (extent.address, extent.load_address) = (start, start);
        let is_ignored = extent.presence == Presence::Ignored;
        self.fill(id, start, is_ignored)?;
        let dot = if is_ignored { dot } else { start };
        self.choose_load_address(id, dot, alignment, (moved, moved_for_bounds))?;
        if is_ignored { Ok(dot) } else { self.advance(id) }
    }

    /// The `ALIGN` after the section's colon.
    fn stated_alignment(&mut self, id: OutputId) -> Result<u64> {
        let Some((source, Some(align))) =
            self.plan.outputs[id].source.map(|source| (source, &source.align))
        else {
            return Ok(1);
        };
        Ok(self.required(align, source.span, "section alignment")?.map_or(1, plan::alignment_from))
    }

    /// A section with neither address nor region goes to the first region whose attributes suit it.
    fn choose_region(&mut self, id: OutputId) -> RegionId {
        let (regions, extent) = (&self.program.scripts.regions, &mut self.addresses.extents[id]);
        if extent.region != Scripts::default_region()
            || !extent.traits.intersects(Traits::ALLOC | Traits::LOAD)
        {
            return extent.region;
        }
        let mut traits = extent.traits;
        if traits & (Traits::ALLOC | Traits::READ_ONLY | Traits::CODE) == Traits::ALLOC {
            traits |= Traits::DATA;
        }
        let suits = |region: &crate::resolve::Region<'_>| {
            region.accepts.intersects(traits) && !region.rejects.intersects(traits)
        };
        if let Some((region, _)) = regions.entries().find(|(_, region)| suits(region)) {
            extent.region = region;
        }
        extent.region
    }

    fn fill(&mut self, id: OutputId, start: u64, is_ignored: bool) -> Result<()> {
        let output = &self.plan.outputs[id];
        let mut pieces = std::mem::take(&mut self.addresses.extents[id].pieces);
        pieces.clear();
        let mut filling = Filling { id, start, dot: start, end: start, pieces, is_ignored };
        for (index, item) in (0..).zip(&output.items) {
            if let Item::Assign(_, value) = item
                && let Some(&Pin::Aligned(alignment)) = self.adjustments.pins.get(value)
            {
                filling.align(alignment, GapCause::Spacing);
            }
            filling.add(PieceKind::Item(index), 0);
            match *item {
                Item::Inputs(list) => self.fill_list(&mut filling, list)?,
                Item::Assign(assignment, value) => {
                    self.fill_assignment(&mut filling, assignment, value)?
                }
                Item::Assert(assertion) => {
                    _ = self.evaluate(Base::Output(id), filling.dot, |evaluator| {
                        evaluator.assert(assertion)
                    })?
                }
                Item::Data { width, id, .. } => filling.add(PieceKind::Data(id), width.size()),
                Item::Fill(_) => {}
            }
        }
        filling.dot = filling.end;
        filling.skip(self.adjustments.output_spacing[id].padding, GapCause::Spacing);
        let extent = &mut self.addresses.extents[id];
        (extent.size, extent.pieces, extent.is_placed) =
            (filling.end.wrapping_sub(start), filling.pieces, true);
        Ok(())
    }

    fn fill_assignment(
        &mut self,
        filling: &mut Filling,
        assignment: &Assignment,
        value: ValueId,
    ) -> Result<()> {
        let (id, dot) = (filling.id, filling.dot);
        if assignment.moves_dot()
            && self.phase == Phase::Mark
            && !self
                .evaluate(Base::Output(id), dot, |evaluator| evaluator.is_idle(&assignment.value))?
        {
            self.addresses.extents[id].traits |= Traits::KEEP;
        }
        let moved = self.assign(assignment, value, Base::Output(id), dot)?.wrapping_sub(dot);
        if moved != 0 && !filling.is_ignored {
            filling.skip(moved, GapCause::Script);
            self.addresses.ever_padded.moves[value] = true;
            if self.plan.outputs[id].script_kind() != SectionKind::NoAlloc {
                self.addresses.extents[id].traits |= Traits::ALLOC;
            }
        }
        Ok(())
    }

    fn fill_list(&mut self, filling: &mut Filling, list: ListId) -> Result<()> {
        let (adjustments, id) = (self.adjustments, filling.id);
        let subalign =
            match self.plan.outputs[id].source.map(|source| (source.span, &source.subalign)) {
                Some((span, Some(subalign))) => {
                    self.required(subalign, span, "subsection alignment")?.map(plan::alignment_from)
                }
                _ => None,
            };
        let mut largest = 1;
        for &section in &adjustments.order[list] {
            let input = &self.program.sections[section];
            let size = adjustments.size[section];
            let is_absent = filling.is_ignored || size == 0 && self.is_emptied(section);
            let alignment = if is_absent { 1 } else { subalign.unwrap_or(input.alignment) };
            if self.config.non_contiguous_regions && !self.has_room(filling, section, alignment) {
                continue;
            }
            largest = largest.max(alignment);
            self.addresses.ever_padded.sections[section] |=
                filling.align(alignment, GapCause::Alignment);
            let spacing = adjustments.input_spacing.get(&section);
            if let Some(spacing) = spacing {
                filling.skip(spacing.gap, GapCause::Spacing);
                filling.align(spacing.alignment.max(alignment), GapCause::Spacing);
            }
            self.addresses.section_offset[section] = filling.dot.wrapping_sub(filling.start);
            filling.add(PieceKind::Section(section), size);
            filling.skip(spacing.map_or(0, |spacing| spacing.padding), GapCause::Spacing);
            if let Some(island) = adjustments.island_after[section] {
                let (size, alignment) =
                    (adjustments.islands[island].size, adjustments.islands[island].alignment);
                if size != 0 {
                    let alignment = subalign.unwrap_or(alignment).max(4);
                    largest = largest.max(alignment);
                    self.addresses.ever_padded.islands[section] |=
                        filling.align(alignment, GapCause::Alignment);
                }
                self.addresses.island_offset[island] = filling.dot.wrapping_sub(filling.start);
                if size != 0 {
                    filling.add(PieceKind::Island(island), size);
                }
            }
        }
        let extent = &mut self.addresses.extents[id];
        extent.alignment = extent.alignment.max(largest);
        Ok(())
    }

    /// Whether merging has left nothing of a section, which then does not even align.
    fn is_emptied(&self, section: SectionId) -> bool {
        self.plan.merged.size(section).is_some() || self.adjustments.rewrites.contains_key(&section)
    }

    /// `--enable-non-contiguous-regions`: a section that does not fit leaves for the next list that
    /// matches it, for good, and so do all that follow it.
    fn has_room(&mut self, filling: &mut Filling, section: SectionId, alignment: u64) -> bool {
        let (id, spills) = (filling.id, &mut self.addresses.spills);
        if spills.refused.contains(&(section, id))
            || spills.settled.contains(&section) && self.addresses.output_of[section] != Some(id)
        {
            return false;
        }
        let region = &self.program.scripts.regions[self.addresses.extents[id].region];
        let limit = region.origin.saturating_add(region.length);
        let fits = align_up(filling.dot, alignment).saturating_add(self.adjustments.size[section])
            <= limit;
        self.addresses.output_of[section] = fits.then_some(id);
        if fits {
            spills.settled.insert(section);
        } else {
            spills.settled.remove(&section);
            spills.refused.insert((section, id));
            filling.dot = limit;
        }
        fits
    }

    /// In order: `AT()`, `AT>`, the load offset of the last section in the region, the address itself.
    fn choose_load_address(
        &mut self,
        id: OutputId,
        dot: u64,
        alignment: u64,
        (moved, moved_for_bounds): (u64, u64),
    ) -> Result<()> {
        let output = &self.plan.outputs[id];
        let Extent { address, size, traits, region, .. } = self.addresses.extents[id];
        let last = self.addresses.regions[region].last.map(|last| &self.addresses.extents[last]);
        let last = last.map(|last| (last.address, last.load_address, last.size));
        let load_address = if let Some((source, Some(at))) =
            output.source.map(|source| (source, &source.load_address))
        {
            self.required(at, source.span, "load base")?.unwrap_or(0)
        } else if let Some(load_region) = output.load_region {
            let next = self.addresses.regions[load_region].next;
            if output.source.is_some_and(|source| source.align_with_input) {
                next.wrapping_add(moved)
            } else if moved_for_bounds != 0
                && load_region != region
                && self.continues_copy(id, address.wrapping_sub(moved), next)
            {
                align_up(next, self.stated_alignment(id)?).wrapping_add(moved_for_bounds)
            } else {
                align_up(
                    next,
                    if load_region == region { alignment } else { self.stated_alignment(id)? },
                )
            }
        } else if let Some((last_address, last_load, last_size)) =
            last.filter(|_| traits.contains(Traits::ALLOC))
        {
            if dot < last_address && size != 0 && dot.wrapping_add(size) <= last_address {
                if last_address != last_load {
                    let message =
                        format!("dot moved backwards before `{}'", BStr::new(output.name));
                    self.addresses.problems.push(Diagnostic::warning(message));
                }
                address
            } else if output.overlay.is_some_and(|role| !role.is_first) {
                align_up(last_load.wrapping_add(last_size), alignment)
            } else {
                align_up(address.wrapping_add(last_load).wrapping_sub(last_address), alignment)
            }
        } else {
            address
        };
        self.addresses.extents[id].load_address = load_address;
        let sets_offset = size != 0
            || last.map_or(address != load_address, |(last_address, ..)| dot >= last_address);
        let is_tracked = traits.occupies_memory() && sets_offset
            || output.overlay.is_some_and(|role| role.is_first);
        if is_tracked && output.load_region.is_none() && !self.config.is_relocatable() {
            self.addresses.regions[region].last = Some(id);
        }
        Ok(())
    }

    /// Whether another section ends just here, both in memory and where it is loaded. Start-up code
    /// may copy the two as one, so padding for bounds must then be in both places.
    fn continues_copy(&self, id: OutputId, address: u64, load_address: u64) -> bool {
        self.addresses.extents.entries().any(|(other, extent)| {
            let room = self.room_taken(other);
            other != id
                && extent.is_placed
                && room != 0
                && (extent.address.wrapping_add(room), extent.load_address.wrapping_add(room))
                    == (address, load_address)
        })
    }

    /// The location counter after a section that has been placed.
    pub fn end_of(&mut self, id: OutputId) -> Result<u64> {
        let dot = self.addresses.extents[id].address.wrapping_add(self.room_taken(id));
        let Some(end) = self.plan.outputs[id].overlay.and_then(|role| role.end) else {
            return Ok(dot);
        };
        Ok(self.evaluate(Base::Absolute, dot, |evaluator| evaluator.address(end))?.unwrap_or(dot))
    }

    fn room_taken(&self, id: OutputId) -> u64 {
        let extent = &self.addresses.extents[id];
        let size =
            if extent.traits.is_tbss() && !self.config.is_relocatable() { 0 } else { extent.size };
        size.wrapping_add(self.adjustments.output_spacing[id].gap)
    }

    /// Moves the location counter and the section's regions past it.
    fn advance(&mut self, id: OutputId) -> Result<u64> {
        let (dot, output) = (self.end_of(id)?, &self.plan.outputs[id]);
        let Extent { address, load_address, traits, region, .. } = self.addresses.extents[id];
        // One that only the command line speaks of is in no region, not even the default one.
        let is_detached = output.source.is_none() && output.address.is_some();
        if is_detached || !traits.intersects(Traits::ALLOC | Traits::LOAD) {
            return Ok(dot);
        }
        self.use_region(region, id, address, dot, output.address.is_some());
        let takes_load_room = traits.contains(Traits::LOAD)
            || output.source.is_some_and(|source| source.align_with_input);
        if let Some(load_region) =
            output.load_region.filter(|&load_region| load_region != region && takes_load_room)
        {
            self.use_region(
                load_region,
                id,
                load_address,
                load_address.wrapping_add(self.room_taken(id)),
                false,
            );
        }
        Ok(dot)
    }

    fn use_region(
        &mut self,
        id: RegionId,
        output: OutputId,
        start: u64,
        end: u64,
        has_own_address: bool,
    ) {
        let (region, used) = (&self.program.scripts.regions[id], &mut self.addresses.regions[id]);
        used.next = end;
        let is_outside = end < region.origin || end - region.origin > region.length;
        // A region may end at the very top of the address space, where its end wraps to 0.
        if !is_outside || end == region.origin.wrapping_add(region.length) && start != 0 {
            return;
        }
        if has_own_address {
            let (file, name) =
                (self.config.output_path().display(), BStr::new(self.plan.outputs[output].name));
            let message = format!(
                "address {end:#x} of {file} section `{name}' is not within region `{}'",
                BStr::new(region.name)
            );
            self.addresses.problems.push(Diagnostic::error(message));
        } else {
            used.overflowed_by.get_or_insert(output);
        }
    }
}
