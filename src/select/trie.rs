//! Finds the entries whose key is a prefix of a name, in time that does not grow with their number.

pub struct Trie<T> {
    nodes: Vec<Node<T>>,
}

struct Node<T> {
    bytes: Vec<u8>,
    children: Vec<u32>,
    entries: Vec<T>,
}

impl<T> Node<T> {
    fn new() -> Self {
        Self { bytes: Vec::new(), children: Vec::new(), entries: Vec::new() }
    }

    fn child(&self, byte: u8) -> Option<usize> {
        self.bytes.iter().position(|&known| known == byte).map(|at| self.children[at] as usize)
    }
}

impl<T> Trie<T> {
    pub fn new() -> Self {
        Self { nodes: vec![Node::new()] }
    }

    pub fn insert(&mut self, key: impl Iterator<Item = u8>, entry: T) {
        let mut node = 0;
        for byte in key {
            node = self.nodes[node].child(byte).unwrap_or_else(|| {
                let child = self.nodes.len();
                self.nodes[node].bytes.push(byte);
                self.nodes[node].children.push(child as u32);
                self.nodes.push(Node::new());
                child
            });
        }
        self.nodes[node].entries.push(entry);
    }

    /// Calls `visit` with each entry whose key starts `name`, and with the key's length.
    pub fn for_each_prefix(
        &self,
        mut name: impl Iterator<Item = u8>,
        mut visit: impl FnMut(&T, usize),
    ) {
        let mut node = &self.nodes[0];
        for depth in 0.. {
            node.entries.iter().for_each(|entry| visit(entry, depth));
            match name.next().and_then(|byte| node.child(byte)) {
                Some(child) => node = &self.nodes[child],
                None => return,
            }
        }
    }
}
