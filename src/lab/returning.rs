//! Whether a call may come back.
//!
//! A naked function that ends in a call and then runs on has the same bytes as an ordinary one that
//! ends in `abort()`. Only the callee tells them apart.

use object::elf;

use super::code::{ORIGIN, counter_lead, decode, is_padding};
use super::falling::{is_call, may_run_on};
use super::graph::Graph;
use crate::analysis::instruction::{Access, Base, Effect, Flow, Instruction, Register};
use crate::base::HashMap;
use crate::base::ids::SectionId;
use crate::resolve::Program;

/// For each section that has been asked about, where its functions start and whether they may return.
#[derive(Default)]
pub struct Callees(HashMap<SectionId, Vec<(u64, bool)>>);

impl Callees {
    /// A callee that is not known may.
    pub fn may_return(
        &mut self,
        program: &Program<'_>,
        graph: &Graph,
        from: SectionId,
        call: &Instruction,
    ) -> bool {
        let Some((id, offset)) = destination(program, graph, from, call) else { return true };
        let functions = self.0.entry(id).or_insert_with(|| functions(program, graph, id));
        let found = functions.binary_search_by_key(&offset, |&(start, _)| start);
        found.ok().is_none_or(|index| functions[index].1)
    }
}

/// The section that a direct branch leads to, and the offset from its start.
pub fn destination(
    program: &Program<'_>,
    graph: &Graph,
    from: SectionId,
    branch: &Instruction,
) -> Option<(SectionId, u64)> {
    let (Flow::Jump(local) | Flow::Call(local)) = branch.flow else { return None };
    let Some(edge) = graph.edge_at(from, branch.address - ORIGIN) else {
        return Some((from, local.wrapping_sub(ORIGIN)));
    };
    let base = program.symbols[edge.symbol].value.wrapping_add(counter_lead(branch.isa));
    Some((edge.to?, base.wrapping_add_signed(edge.addend?)))
}

fn functions(program: &Program<'_>, graph: &Graph, id: SectionId) -> Vec<(u64, bool)> {
    let section = &program.sections[id];
    let symbols = graph.symbols[id].iter().map(|&symbol| &program.symbols[symbol]);
    let instructions = decode(section, program.format.order, symbols.clone()).unwrap_or_default();
    let mut starts: Vec<_> = symbols
        .filter(|it| it.kind == elf::STT_FUNC)
        .map(|it| it.value.min(section.size))
        .collect();
    starts.sort_unstable();
    starts.dedup();
    let ends = starts.iter().skip(1).chain([&section.size]);
    let judge = |(&start, &end): (&u64, &u64)| {
        let [first, last] =
            [start, end].map(|at| instructions.partition_point(|it| it.address < ORIGIN + at));
        let body = &instructions[first..last];
        let runs_on = body.iter().rfind(|it| !is_padding(it)).is_none_or(|last| {
            may_run_on(last) && !(is_call(last) && graph.is_compiled[section.file])
        });
        (start, runs_on || has_exit(program, graph, id, body))
    };
    starts.iter().zip(ends).map(judge).collect()
}

/// Whether a function has a return, or a jump to other code that may.
fn has_exit(program: &Program<'_>, graph: &Graph, id: SectionId, body: &[Instruction]) -> bool {
    let extent = body.first().map_or(0, |it| it.address)..body.last().map_or(0, Instruction::end);
    // `longjmp` goes to an address from its buffer, not to its caller.
    let mut is_redirected = false;
    body.iter().any(|instruction| {
        if instruction.writes & Register::LR.bit() != 0 {
            is_redirected = matches!(
                instruction.effect,
                Effect::Memory(Access { load: true, base: Base::Register(base), .. })
                    if base != Register::SP
            );
        }
        match instruction.flow {
            Flow::Return => !is_redirected || matches!(instruction.effect, Effect::Memory(_)),
            Flow::Jump(_) => {
                destination(program, graph, id, instruction).is_none_or(|(to, offset)| {
                    to != id || !extent.contains(&offset.wrapping_add(ORIGIN))
                })
            }
            Flow::JumpTo(_) | Flow::JumpComputed | Flow::ExceptionReturn => true,
            _ => false,
        }
    })
}
