//! Where code puts the capabilities that the image gives it. One function may load a capability,
//! a second find the variable, and a third do the store, so each function is summed up in terms of
//! its arguments, and each call fills those in.

use std::collections::BTreeSet;

use super::Stored;
use super::value::{Origin, Value};
use crate::analysis::image::FunctionId;
use crate::base::{HashMap, IndexSet};

/// c0 to c9: the arguments, the address of a large result, and that of the variadic arguments.
pub const ARGUMENT_COUNT: usize = 10;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Destination {
    At(u64),
    /// Anywhere within the bounds of the capability in this slot.
    Within(u64),
    /// What a capability points to that was loaded through the one in this slot.
    Beyond(u64),
    Thread,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub struct Store {
    /// The instruction, or the call that leads to it.
    pub by: u64,
    pub what: Stored,
    pub into: Destination,
}

pub struct Call {
    pub at: u64,
    pub callee: FunctionId,
    pub arguments: [Value; ARGUMENT_COUNT],
}

/// How capabilities leave one function.
#[derive(Default)]
pub struct Flows {
    /// An instruction, what it stores, and the base that it stores through.
    pub stores: Vec<(u64, Value, Value)>,
    pub calls: Vec<Call>,
    pub returned: Vec<Value>,
}

/// A capability, as far as one function can tell.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Term {
    Known(Stored),
    Thread,
    Argument(u8),
    /// One that was loaded through an argument.
    InsideArgument(u8),
}

impl Term {
    fn inside(self) -> Option<Self> {
        match self {
            Self::Known(Stored::Slot(slot) | Stored::Inside(slot)) => {
                Some(Self::Known(Stored::Inside(slot)))
            }
            Self::Argument(number) | Self::InsideArgument(number) => {
                Some(Self::InsideArgument(number))
            }
            Self::Known(_) | Self::Thread => None,
        }
    }

    fn is_from_caller(self) -> bool {
        matches!(self, Self::Argument(_) | Self::InsideArgument(_))
    }
}

/// What each call may return, by its address and in its caller's terms.
#[derive(Default)]
struct Results(HashMap<u64, IndexSet<Term>>);

impl Results {
    fn terms(&self, value: &Value) -> Vec<Term> {
        let mut terms = Vec::new();
        let of_call = |at| self.0.get(&at).into_iter().flatten().copied();
        for &origin in value.origins() {
            match origin {
                Origin::Slot(slot) => terms.push(Term::Known(Stored::Slot(slot))),
                Origin::Inside(slot) => terms.push(Term::Known(Stored::Inside(slot))),
                Origin::Entry(address) => terms.push(Term::Known(Stored::Entry(address))),
                Origin::Pointer(pointer) => terms.push(Term::Known(Stored::Pointer(pointer))),
                Origin::Thread => terms.push(Term::Thread),
                Origin::Result(at) => terms.extend(of_call(at)),
                Origin::InsideResult(at) => terms.extend(of_call(at).filter_map(Term::inside)),
                Origin::Number(_) | Origin::Frame(_) | Origin::Link => {}
            }
        }
        let numbers = |mask: u32| (0..ARGUMENT_COUNT as u8).filter(move |it| mask >> it & 1 != 0);
        terms.extend(numbers(value.arguments).map(Term::Argument));
        terms.extend(numbers(value.inside_arguments).map(Term::InsideArgument));
        terms
    }

    /// A callee's term in those of its caller.
    fn at_call(&self, call: &Call, term: Term) -> Vec<Term> {
        let given = |number: u8| self.terms(&call.arguments[usize::from(number)]);
        match term {
            Term::Argument(number) => given(number),
            Term::InsideArgument(number) => {
                given(number).into_iter().filter_map(Term::inside).collect()
            }
            _ => vec![term],
        }
    }

    fn settle(flows: &[Flows], callers: &[Vec<(usize, &Call)>]) -> Self {
        let mut results = Self::default();
        let mut returned = vec![IndexSet::<Term>::default(); flows.len()];
        let mut pending: BTreeSet<usize> = (0..flows.len()).collect();
        while let Some(function) = pending.pop_first() {
            let own = flows[function].returned.iter().flat_map(|value| results.terms(value));
            let count = returned[function].len();
            returned[function].extend(own);
            if returned[function].len() != count {
                pending.extend(callers[function].iter().map(|it| it.0));
            }
            for call in &flows[function].calls {
                let theirs = returned[call.callee.index()].iter();
                let terms: Vec<_> = theirs.flat_map(|&it| results.at_call(call, it)).collect();
                let result = results.0.entry(call.at).or_default();
                let count = result.len();
                result.extend(terms);
                if result.len() != count {
                    pending.insert(function);
                }
            }
        }
        results
    }
}

/// The stores whose capability and place both come from the image, in order.
pub fn resolve(flows: &[Flows]) -> Vec<Store> {
    let mut callers = vec![Vec::new(); flows.len()];
    for (caller, own) in flows.iter().enumerate() {
        own.calls.iter().for_each(|call| callers[call.callee.index()].push((caller, call)));
    }
    let results = Results::settle(flows, &callers);
    let mut pending = Vec::new();
    for (function, own) in flows.iter().enumerate() {
        let direct = own.stores.iter();
        pending
            .extend(direct.map(|it| (function, it.0, results.terms(&it.1), results.terms(&it.2))));
    }
    // For each function, the stores that only its callers can complete.
    let mut open = vec![BTreeSet::new(); flows.len()];
    let mut stores = BTreeSet::new();
    while let Some((function, by, values, bases)) = pending.pop() {
        for (&value, &base) in values.iter().flat_map(|it| bases.iter().map(move |to| (it, to))) {
            if !value.is_from_caller() && !base.is_from_caller() {
                stores.extend(complete(by, value, base));
            } else if open[function].insert((value, base)) {
                pending.extend(callers[function].iter().map(|&(caller, call)| {
                    (caller, call.at, results.at_call(call, value), results.at_call(call, base))
                }));
            }
        }
    }
    stores.into_iter().collect()
}

fn complete(by: u64, value: Term, base: Term) -> Option<Store> {
    let what = match value {
        Term::Known(Stored::Pointer(pointer)) if !pointer.is_capability => return None,
        Term::Known(what) => what,
        _ => return None,
    };
    let into = match base {
        Term::Known(Stored::Slot(slot)) => Destination::Within(slot),
        Term::Known(Stored::Inside(slot)) => Destination::Beyond(slot),
        Term::Known(Stored::Pointer(pointer)) => Destination::At(pointer.address),
        Term::Thread => Destination::Thread,
        _ => return None,
    };
    Some(Store { by, what, into })
}
