//! The call graph below the roots, and the deepest path through it.

use indicatif::ProgressBar;
use petgraph::graph::{DiGraph, NodeIndex};
use rayon::prelude::*;

use super::frame::{Call, Frame};
use super::hints::Hints;
use crate::analysis::cfg::Program;
use crate::base::{HashMap, IndexMap, IndexSet};

/// Frames by the address at which they are entered.
#[derive(Default)]
pub struct CallGraph {
    pub frames: IndexMap<u64, Frame>,
}

/// One function on a path.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub address: u64,
    /// What one call of it has on the stack at the deepest moment.
    pub bytes: u64,
    /// How often it is on the stack, which is more than once in recursion of a stated depth.
    pub times: u64,
}

pub struct Deepest {
    pub bytes: u64,
    pub path: Vec<Step>,
    /// All that the root may call, and itself.
    pub reached: Vec<u64>,
    /// Groups of functions that call one another to no stated depth.
    pub recursions: Vec<Vec<u64>>,
}

impl CallGraph {
    /// Measures all that `roots` may call.
    pub fn extend(
        &mut self,
        program: &Program<'_>,
        hints: &Hints,
        roots: &[u64],
        bar: &ProgressBar,
    ) {
        let mut wave: IndexSet<u64> = roots.iter().copied().collect();
        while !wave.is_empty() {
            let new: Vec<u64> = wave.drain(..).filter(|at| !self.frames.contains_key(at)).collect();
            let measure = |&entry: &u64| {
                bar.inc(1);
                (entry, Frame::measure(program, hints, entry))
            };
            // Firmware is measured sooner than threads are started.
            let frames: Vec<_> = match new.len() {
                ..256 => new.iter().map(measure).collect(),
                _ => new.par_iter().map(measure).collect(),
            };
            wave.extend(frames.iter().flat_map(|(_, frame)| &frame.calls).map(|call| call.target));
            self.frames.extend(frames);
        }
    }

    pub fn deepest(&self, root: u64, hints: &Hints) -> Deepest {
        let mut reached: IndexSet<u64> = [root].into_iter().collect();
        let mut edges = Vec::new();
        while let Some(&address) = reached.get_index(edges.len()) {
            let index = |call: &Call| (reached.insert_full(call.target).0, call.depth);
            edges.push(self.frames[&address].calls.iter().map(index).collect());
        }
        let mut search = Search {
            frames: reached.iter().map(|address| self.frames[address].bytes).collect(),
            limits: reached.iter().map(|address| hints.recursion.get(address).copied()).collect(),
            addresses: reached.into_iter().collect(),
            best: vec![None; edges.len()],
            edges,
            recursions: Vec::new(),
        };
        let all: Vec<usize> = (0..search.edges.len()).collect();
        for group in search.groups(&all, |_| true) {
            search.solve(&group);
        }
        let best = search.best[0].clone().expect("every group is solved");
        Deepest {
            bytes: best.bytes,
            path: search.path(best),
            reached: search.addresses,
            recursions: search.recursions,
        }
    }
}

/// The deepest way on from a function: some steps, then the best way on from `next`.
#[derive(Clone)]
struct Way {
    bytes: u64,
    steps: Vec<Step>,
    next: Option<usize>,
}

struct Search {
    addresses: Vec<u64>,
    frames: Vec<u64>,
    limits: Vec<Option<u64>>,
    /// Callee and depth.
    edges: Vec<Vec<(usize, u64)>>,
    best: Vec<Option<Way>>,
    recursions: Vec<Vec<u64>>,
}

/// For each function of a group, the longest way to a goal, with the callee that it starts with.
type Longest = HashMap<usize, (u64, Option<(usize, u64)>)>;

impl Search {
    /// The strongly connected parts of `nodes`, callees first, over the edges to nodes that are
    /// `open`. In each, a depth-first search from the first that the root reaches gives the order.
    fn groups(&self, nodes: &[usize], open: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
        let mut graph = DiGraph::<usize, ()>::new();
        let ids: HashMap<usize, NodeIndex> =
            nodes.iter().map(|&node| (node, graph.add_node(node))).collect();
        for &node in nodes {
            for &(callee, _) in self.edges[node].iter().filter(|edge| open(edge.0)) {
                ids.get(&callee).map(|&to| graph.add_edge(ids[&node], to, ()));
            }
        }
        let mut rank = vec![0; nodes.len()];
        let mut search = petgraph::visit::DfsPostOrder::empty(&graph);
        let mut starts: Vec<NodeIndex> = graph.node_indices().collect();
        starts.sort_by_key(|&id| graph[id]);
        let mut finished = 0..;
        for start in starts {
            search.move_to(start);
            while let Some(id) = search.next(&graph) {
                rank[id.index()] = finished.next().unwrap_or_default();
            }
        }
        let ordered = |mut group: Vec<NodeIndex>| {
            group.sort_by_key(|id| rank[id.index()]);
            group.into_iter().map(|id| graph[id]).collect()
        };
        petgraph::algo::kosaraju_scc(&graph).into_iter().map(ordered).collect()
    }

    /// Functions of a stated depth cut a group's cycles. A path then has one stretch for each of
    /// their calls: all but the last come round to such a function, and the last leaves the group.
    fn solve(&mut self, group: &[usize]) {
        let members: IndexSet<usize> = group.iter().copied().collect();
        let is_cycle =
            group.len() > 1 || self.edges[group[0]].iter().any(|edge| edge.0 == group[0]);
        let is_cut =
            |node: usize| is_cycle && members.contains(&node) && self.limits[node].is_some();
        let cuts: Vec<usize> = group.iter().copied().filter(|&node| is_cut(node)).collect();
        let parts = if cuts.is_empty() {
            vec![group.to_vec()]
        } else {
            self.groups(group, |to| !is_cut(to))
        };

        let (mut out, mut round) = (Longest::default(), Longest::default());
        let mut recursions = Vec::new();
        for part in &parts {
            let inside: IndexSet<usize> =
                part.iter().copied().filter(|&node| !is_cut(node)).collect();
            // A cycle of tail calls is a loop, and takes no stack.
            let grows = part
                .iter()
                .flat_map(|&node| &self.edges[node])
                .any(|&(to, depth)| depth > 0 && inside.contains(&to));
            if grows {
                recursions.push(part.iter().rev().map(|&node| self.addresses[node]).collect());
            }
            self.relax(
                part,
                grows,
                &mut out,
                |node| Some(self.frames[node]),
                |known, callee| match &self.best[callee] {
                    Some(way) => Some(way.bytes),
                    None => known.get(&callee).filter(|_| !is_cut(callee)).map(|found| found.0),
                },
            );
            if !cuts.is_empty() {
                self.relax(
                    part,
                    grows,
                    &mut round,
                    |_| None,
                    |known, callee| {
                        if is_cut(callee) {
                            Some(0)
                        } else {
                            known.get(&callee).map(|found| found.0)
                        }
                    },
                );
            }
        }

        let gain =
            |cut: &usize| i128::from(out[cut].0) - i128::from(round.get(cut).map_or(0, |it| it.0));
        let last = cuts.iter().copied().max_by_key(gain);
        let stretch = |table: &Longest, from: usize, times: u64| {
            let (mut steps, mut node) = (Vec::new(), from);
            loop {
                let call = table.get(&node).and_then(|found| found.1);
                let bytes = call.map_or(self.frames[node], |(_, depth)| depth);
                steps.push(Step { address: self.addresses[node], bytes, times });
                match call {
                    Some((callee, _))
                        if !cuts.is_empty() && members.contains(&callee) && !is_cut(callee) =>
                    {
                        node = callee
                    }
                    _ => return (steps, call.map(|(callee, _)| callee)),
                }
            }
        };
        let mut ways = Vec::new();
        for &node in group {
            let (steps, next) = stretch(&out, node, 1);
            let mut way = Way { bytes: out[&node].0, steps, next };
            if let Some(last) = last.filter(|_| round.contains_key(&node)) {
                let mut steps = if is_cut(node) { Vec::new() } else { stretch(&round, node, 1).0 };
                for &cut in cuts.iter().filter(|cut| round.contains_key(cut)) {
                    let times = self.limits[cut].unwrap_or(1) - u64::from(cut == last);
                    steps.extend(stretch(&round, cut, times).0.into_iter().filter(|_| times > 0));
                }
                let rounds = steps.iter().map(|step| step.bytes.saturating_mul(step.times));
                let bytes = rounds.fold(out[&last].0, u64::saturating_add);
                if bytes > way.bytes {
                    let (tail, next) = stretch(&out, last, 1);
                    steps.extend(tail);
                    way = Way { bytes, steps, next };
                }
            }
            ways.push((node, way));
        }
        self.recursions.extend(recursions);
        for (node, way) in ways {
            self.best[node] = Some(way);
        }
    }

    /// Fills `table` for `part`. Recursion gets one pass, which follows no call twice.
    fn relax(
        &self,
        part: &[usize],
        once: bool,
        table: &mut Longest,
        own: impl Fn(usize) -> Option<u64>,
        beyond: impl Fn(&Longest, usize) -> Option<u64>,
    ) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &node in part {
                let mut best = table.get(&node).copied().or(own(node).map(|bytes| (bytes, None)));
                for &(callee, depth) in &self.edges[node] {
                    let Some(bytes) = beyond(table, callee) else { continue };
                    let bytes = bytes.saturating_add(depth);
                    // Between equals a call is shown, unless that could close a cycle.
                    let shows_more =
                        |held: (u64, Option<_>)| held.1.is_none() && self.best[callee].is_some();
                    if best.is_none_or(|held| bytes > held.0 || bytes == held.0 && shows_more(held))
                    {
                        best = Some((bytes, Some((callee, depth))));
                    }
                }
                if let Some(best) = best {
                    changed |= table.insert(node, best) != Some(best) && !once;
                }
            }
        }
    }

    fn path(&self, first: Way) -> Vec<Step> {
        let ways = std::iter::successors(Some(&first), |way| self.best[way.next?].as_ref());
        ways.flat_map(|way| &way.steps).copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stack::frame::CallKind;

    /// Tries every path on which no function is in progress more often than its limit.
    fn exhaustive(graph: &CallGraph, left: &mut [u64], address: u64) -> u64 {
        let frame = &graph.frames[&address];
        left[address as usize] -= 1;
        let mut most = frame.bytes;
        for call in &frame.calls {
            if left[call.target as usize] > 0 {
                most = most.max(call.depth + exhaustive(graph, left, call.target));
            }
        }
        left[address as usize] += 1;
        most
    }

    #[test]
    fn bounds_cover_every_path_of_random_graphs() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut exact, mut recursive) = (0, 0);
        for _ in 0..3000 {
            let (count, mut graph, mut hints) =
                (random.u64(1..6), CallGraph::default(), Hints::default());
            for address in 0..count {
                let bytes = random.u64(0..8) * 8;
                let mut calls = Vec::new();
                for target in 0..count {
                    if random.u8(..) < if target > address { 120 } else { 30 } {
                        let depth = if random.u8(..) < 60 { 0 } else { bytes };
                        calls.push(Call { target, depth, kind: CallKind::Call });
                    }
                }
                graph.frames.insert(address, Frame { bytes, calls, ..Frame::default() });
                hints.recursion.extend(random.bool().then(|| (address, random.u64(1..3))));
            }
            let found = graph.deepest(0, &hints);
            assert_eq!(
                found.path.iter().map(|step| step.bytes * step.times).sum::<u64>(),
                found.bytes
            );
            if found.recursions.is_empty() {
                let limit = |address| hints.recursion.get(&address).copied().unwrap_or(3);
                let truth = exhaustive(&graph, &mut (0..count).map(limit).collect::<Vec<_>>(), 0);
                assert!(
                    found.bytes >= truth,
                    "{} is below {truth}: {:?}",
                    found.bytes,
                    graph.frames
                );
                if hints.recursion.is_empty() {
                    assert_eq!(found.bytes, truth);
                    exact += 1;
                }
            } else {
                recursive += 1;
            }
        }
        assert!(exact > 100 && recursive > 100);
    }
}
