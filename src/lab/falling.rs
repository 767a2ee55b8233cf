//! Whether code can run off the end of its section into whatever is placed next.

use object::elf;

use super::code::{ORIGIN, decode, is_padding, local_target};
use super::graph::Graph;
use crate::analysis::decode::Stream;
use crate::analysis::instruction::{Flow, Instruction, Isa};
use crate::base::format::{ByteOrder, Machine};
use crate::base::ids::SectionId;
use crate::input::Traits;
use crate::resolve::Program;

/// Whether the next instruction may run after this one, if all that it calls returns.
pub fn may_run_on(instruction: &Instruction) -> bool {
    instruction.is_conditional()
        || matches!(
            instruction.flow,
            Flow::Next | Flow::Unknown | Flow::Service | Flow::Call(_) | Flow::CallTo(_)
        )
}

pub fn falls_through(program: &Program<'_>, graph: &Graph, id: SectionId) -> bool {
    let section = &program.sections[id];
    section.traits.contains(Traits::CODE)
        && !section.data.is_empty()
        && (ends_open(program, graph, id) || refers_past_end(program, graph, id))
}

/// A branch or a load to a label at the very end needs no relocation.
fn refers_past_end(program: &Program<'_>, graph: &Graph, id: SectionId) -> bool {
    let section = &program.sections[id];
    let symbols = graph.symbols[id].iter().map(|&symbol| &program.symbols[symbol]);
    let instructions = decode(section, program.format.order, symbols).unwrap_or_default();
    let mut end = ORIGIN + section.size;
    for instruction in instructions.iter().rev().take_while(|it| is_padding(it)) {
        if instruction.end() == end {
            end = instruction.address;
        }
    }
    instructions.iter().any(|instruction| {
        local_target(instruction).is_some_and(|to| to >= end)
            && graph.edge_at(id, instruction.address - ORIGIN).is_none()
    })
}

fn ends_open(program: &Program<'_>, graph: &Graph, id: SectionId) -> bool {
    let section = &program.sections[id];
    let symbols = graph.symbols[id]
        .iter()
        .map(|&symbol| &program.symbols[symbol])
        .filter(|it| it.value < section.size);
    let mapping =
        symbols.clone().filter_map(|symbol| Some((symbol.value, symbol.mapping()?))).max();
    let function =
        symbols.filter(|it| it.kind == elf::STT_FUNC).max_by_key(|it| (it.value, it.size));
    let isa = match (mapping.map(|(_, letter)| letter), program.format.machine) {
        (Some(b'd'), _) => return false,
        (Some(b'c'), _) => Isa::C64,
        (_, Machine::Aarch64) => Isa::A64,
        (Some(b't'), _) => Isa::Thumb,
        (None, _) if function.is_some_and(|it| it.low_bit()) => Isa::Thumb,
        _ => Isa::A32,
    };
    let order = if isa.is_64() { ByteOrder::Little } else { program.format.order };
    let mut start = mapping.map_or(0, |(offset, _)| offset).max(function.map_or(0, |it| it.value));
    if isa != Isa::Thumb {
        // Instructions are of one length, so the end is enough.
        start = start.max(section.size.saturating_sub(section.alignment.max(64)) & !3);
    }
    let code = section.data.get(start as usize..).unwrap_or_default();
    let Some(last) = Stream::new(isa, order, start, code).filter(|it| !is_padding(it)).last()
    else {
        return code.iter().any(|&byte| byte != 0);
    };
    // A compiler ends a function with a call only if that does not return. In assembly that is
    // taken for granted only of a lone call, which has had no chance to save the return address.
    let is_last_call = matches!(last.flow, Flow::Call(_) | Flow::CallTo(_))
        && !last.is_conditional()
        && function.is_some_and(|it| {
            it.value.saturating_add(it.size) >= last.end()
                && (graph.is_compiled[section.file] || it.value == last.address)
        });
    may_run_on(&last) && !is_last_call
}
