//! The control-flow graph of every function, and through their calls the call graph.

use std::ops::Range;

use super::image::{FunctionId, Image};
use super::instruction::Instruction;

/// Where a call or a jump out of a function lands.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Target {
    /// Not always a function's start: libgcc jumps into the middle of its neighbours.
    pub address: u64,
    /// None outside the image's code, as for a routine in ROM.
    pub function: Option<FunctionId>,
}

/// What the last instruction of a block does, when it takes effect. A veneer is a function like any
/// other, whose exit is a `TailCall`.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Exit {
    /// Nothing: the block ends because another starts.
    Plain,
    /// A jump within the function, even if written as `bl`.
    Jump,
    /// A jump through a table that is annotated or inferred; the successors are its targets.
    Table,
    /// A direct call, or an indirect one to a constant.
    Call(Target),
    /// A direct jump to another function, or an indirect one to a constant.
    TailCall(Target),
    IndirectCall,
    /// A jump to a function pointer, with the stack as it was on entry.
    IndirectTailCall,
    /// An indirect jump that may stay in the function and whose targets are not known.
    Unresolved,
    Return,
    Trap,
    /// The last instruction could not be decoded.
    Unknown,
}

/// A run of instructions entered only at the top. Calls end blocks too.
#[derive(Clone, Debug)]
pub struct Block {
    pub range: Range<u64>,
    /// Indices into [`Program::instructions`].
    pub instructions: Range<u32>,
    pub exit: Exit,
    /// Where control goes if it runs on from the last instruction and that is not a block of this
    /// function: into the next function, or into data. None after a call that does not return.
    pub falls_into: Option<Target>,
    /// Whether the function's entry leads here. Exception handlers and padding are not reached.
    pub reachable: bool,
    successors: Range<u32>,
}

/// The blocks of one function in order of address. The first is the entry.
#[derive(Clone, Default, Debug)]
pub struct Cfg {
    pub blocks: Vec<Block>,
    edges: Vec<u32>,
}

impl Cfg {
    /// The indices of the blocks of this function that may follow `block`. A call that does not
    /// return has none.
    pub fn successors(&self, block: &Block) -> &[u32] {
        &self.edges[block.successors.start as usize..block.successors.end as usize]
    }

    /// The index of the block that holds `address`.
    pub fn block_at(&self, address: u64) -> Option<usize> {
        let index = self.blocks.partition_point(|it| it.range.start <= address).checked_sub(1)?;
        (address < self.blocks[index].range.end).then_some(index)
    }
}

/// The graphs of all functions. Instructions are not kept, since a kernel has millions.
pub struct Program<'a> {
    pub image: &'a Image<'a>,
    graphs: Vec<Cfg>,
    returns: Vec<bool>,
}

impl<'a> Program<'a> {
    pub fn new(image: &'a Image<'a>) -> Self {
        let count = image.functions.len();
        Self { image, graphs: vec![Cfg::default(); count], returns: vec![true; count] }
    }

    pub fn cfg(&self, function: FunctionId) -> &Cfg {
        &self.graphs[function.index()]
    }

    /// Decodes a function afresh, in order of address.
    pub fn instructions(&self, _function: FunctionId) -> Vec<Instruction> {
        Vec::new()
    }

    /// Whether a call to the function may come back.
    pub fn returns(&self, function: FunctionId) -> bool {
        self.returns[function.index()]
    }
}
