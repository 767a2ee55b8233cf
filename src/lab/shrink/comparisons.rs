//! Finds the functions whose address the code plainly compares, as in `input->peek != static_peek`.
//! Folding one would change what the program does, so even `--icf=all` leaves it alone. Registers
//! are followed in order of address and not through memory, so this finds the usual case, not all.

use super::code::{ORIGIN, decode};
use crate::analysis::instruction::{Access, Base, Effect, Flow, Operand, Operation, Register};
use crate::base::ids::SectionId;
use crate::input::Traits;
use crate::lab::graph::{Edge, Graph};
use crate::resolve::Program;
use crate::target::Form;

/// The registers that hold arguments and results on both machines.
const ARGUMENTS: u32 = 0b1111;

pub fn compared_functions(program: &Program<'_>, graph: &Graph) -> Vec<SectionId> {
    let is_code = |id: SectionId| program.sections[id].traits.contains(Traits::CODE);
    let taken = |edge: &Edge| {
        edge.to
            .filter(|&to| is_code(to) && !matches!(edge.form, Form::Branch { .. } | Form::Marker))
    };
    let mut compared = Vec::new();
    for id in program
        .sections
        .ids()
        .filter(|&id| is_code(id) && graph.edges(id).iter().any(|edge| taken(edge).is_some()))
    {
        let (edges, symbols) =
            (graph.edges(id), graph.symbols[id].iter().map(|&symbol| &program.symbols[symbol]));
        let taken_at = |address: u64| {
            taken(
                &edges[edges
                    .binary_search_by_key(&address.wrapping_sub(ORIGIN), |edge| edge.offset)
                    .ok()?],
            )
        };
        let mut holds = [None; 32];
        for instruction in
            decode(&program.sections[id], program.format.order, symbols).into_iter().flatten()
        {
            let held = |register: Register| holds.get(usize::from(register.0)).copied().flatten();
            let both = |left, right| match right {
                Operand::Register(right) => [held(left), held(right.register)],
                Operand::Immediate(_) => [None; 2],
            };
            let result = match instruction.effect {
                Effect::Compare { left, right }
                | Effect::Binary {
                    operation: Operation::Subtract | Operation::Xor,
                    left,
                    right,
                    ..
                } => {
                    compared.extend(both(left, right).into_iter().flatten());
                    None
                }
                Effect::Binary { operation: Operation::Add, left, .. } => held(left),
                Effect::Memory(Access { base: Base::Literal(literal), .. }) => taken_at(literal),
                _ => None,
            };
            let result = taken_at(instruction.address).or(result);
            let lost = if matches!(instruction.flow, Flow::Call(_) | Flow::CallTo(_)) {
                ARGUMENTS
            } else {
                0
            };
            for (number, value) in holds
                .iter_mut()
                .enumerate()
                .filter(|(number, _)| (instruction.writes | lost) >> number & 1 == 1)
            {
                *value = result.filter(|_| instruction.writes >> number & 1 == 1);
            }
        }
    }
    compared
}
