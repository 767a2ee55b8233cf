//! Whether code can run off the end of its section into whatever is placed next.

use object::elf;

use super::graph::Graph;
use crate::analysis::decode::Stream;
use crate::analysis::instruction::{Flow, Instruction, Isa};
use crate::base::format::{ByteOrder, Machine};
use crate::base::ids::SectionId;
use crate::input::Traits;
use crate::resolve::Program;

/// What assemblers pad code with.
fn is_padding(instruction: &Instruction) -> bool {
    let nops: &[u32] = match instruction.isa {
        Isa::Thumb => &[0xbf00, 0x46c0, 0xf3af_8000],
        Isa::A32 => &[0xe320_f000, 0xe1a0_0000],
        Isa::A64 | Isa::C64 => &[0xd503_201f],
    };
    instruction.bits == 0 || nops.contains(&instruction.bits)
}

pub fn falls_through(program: &Program<'_>, graph: &Graph, id: SectionId) -> bool {
    let section = &program.sections[id];
    if !section.traits.contains(Traits::CODE) || section.data.is_empty() {
        return false;
    }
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
    match last.flow {
        Flow::Next | Flow::Unknown => true,
        _ if last.is_conditional() => true,
        // A whole function that ends in a call knows that the callee does not return.
        Flow::Call(_) | Flow::CallTo(_) | Flow::Service => {
            function.is_none_or(|it| it.value.saturating_add(it.size) < last.end())
        }
        _ => false,
    }
}
