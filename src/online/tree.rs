//! A B+ tree from distinct scores to whole-number weights, with each subtree's total.
//!
//! Whole numbers add exactly. So a weight that is taken out leaves nothing behind, and no answer
//! depends on the tree's shape or on the order of past updates.
//!
//! Nodes split on the way down and never merge. The tree is repacked once it is mostly air, which
//! takes as many removals as it has entries.

use bytemuck::Zeroable;

use crate::memory::{collected, prefetch, reserve, with_capacity, zeroed};

const FANOUT: usize = 16;
/// Entries in each node of a newly packed tree.
const PACKED: usize = 12;
/// Up to this many nodes stay in a core's cache.
const CACHED: usize = 4096;

/// A leaf's keys are scores. In an inner node, key `i > 0` is the least that child `i` may hold.
#[derive(Debug, Clone, Zeroable)]
#[repr(C)]
struct Node {
    len: usize,
    /// Infinite past `len`, so that a search can compare them all without a branch.
    keys: [f64; FANOUT],
    children: [u32; FANOUT],
    weights: [u128; FANOUT],
}

/// A key, its weight, and in an inner node its child.
type Slot = (f64, u128, u32);

impl Node {
    fn of(slots: impl IntoIterator<Item = Slot>) -> Self {
        let keys = [f64::INFINITY; FANOUT];
        let mut node = Self { len: 0, keys, children: [0; FANOUT], weights: [0; FANOUT] };
        for slot in slots {
            (node.keys[node.len], node.weights[node.len], node.children[node.len]) = slot;
            node.len += 1;
        }
        node
    }

    #[inline(always)]
    fn child_for(&self, score: f64) -> usize {
        // Counting all the keys, and then leaving out the first, fills whole vectors.
        let reached = self.keys.iter().filter(|&&key| key <= score).count();
        (reached - usize::from(self.keys[0] <= score)).min(self.len - 1)
    }

    #[inline(always)]
    fn count_below(&self, score: f64) -> usize {
        self.keys.iter().filter(|&&key| key < score).count()
    }

    #[inline(always)]
    fn weight_before(&self, index: usize) -> u128 {
        self.weights[..index].iter().sum()
    }

    #[inline(always)]
    fn insert(&mut self, index: usize, key: f64, weight: u128) {
        self.keys.copy_within(index..self.len, index + 1);
        self.weights.copy_within(index..self.len, index + 1);
        (self.keys[index], self.weights[index]) = (key, weight);
        self.len += 1;
    }
}

#[derive(Debug, Clone)]
pub struct Tree {
    nodes: Vec<Node>,
    root: usize,
    /// The number of levels above the leaves.
    height: usize,
    entries: usize,
    total: u128,
}

impl Tree {
    /// Takes finite scores in any order. The weights' sum must fit.
    pub fn new(mut entries: Vec<(f64, u128)>) -> Self {
        entries.retain(|&(_, weight)| weight > 0);
        entries.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        entries.dedup_by(|next, kept| {
            let tied = next.0 == kept.0;
            kept.1 += if tied { next.1 } else { 0 };
            tied
        });
        let mut nodes = zeroed(entries.len() / (FANOUT / 2) + 4);
        nodes.clear();
        let leaves = entries.chunks(PACKED).map(|run| run.iter().map(|&(key, w)| (key, w, 0)));
        let mut level: Vec<Slot> = collected(leaves.map(|slots| push(&mut nodes, Node::of(slots))));
        if level.is_empty() {
            level.push(push(&mut nodes, Node::of([])));
        }
        let mut height = 0;
        while level.len() > 1 {
            let parents = level.chunks(PACKED).map(|run| Node::of(run.iter().copied()));
            level = collected(parents.map(|node| push(&mut nodes, node)));
            height += 1;
        }
        Self { root: nodes.len() - 1, nodes, height, entries: entries.len(), total: level[0].1 }
    }

    #[inline]
    pub fn total(&self) -> u128 {
        self.total
    }

    /// The size of a copy.
    #[cfg(feature = "python")]
    pub fn bytes(&self) -> usize {
        size_of_val(self.nodes.as_slice())
    }

    /// Makes room for one more score for certain, and for `more` in all but contrived orders.
    #[inline(always)]
    pub fn reserve(&mut self, more: usize) {
        reserve(&mut self.nodes, more / 4 + self.height + 2);
    }

    /// Starts loading a score's leaf in a large tree, so that several waits for memory overlap.
    #[inline(always)]
    pub fn expect(&self, score: f64) {
        if self.nodes.len() > CACHED {
            let mut id = self.root;
            for _ in 0..self.height {
                id = self.nodes[id].children[self.nodes[id].child_for(score)] as usize;
            }
            prefetch(&self.nodes, id);
        }
    }

    /// Adds a weight at a finite score, and returns [`Self::weights_around`] it from before.
    #[inline(always)]
    pub fn add(&mut self, score: f64, weight: u128) -> (u128, u128) {
        if self.nodes[self.root].len == FANOUT {
            self.nodes.push(Node::of([(f64::NEG_INFINITY, self.total, self.root as u32)]));
            (self.root, self.height) = (self.nodes.len() - 1, self.height + 1);
        }
        let (mut id, mut below) = (self.root, 0);
        for _ in 0..self.height {
            let mut index = self.nodes[id].child_for(score);
            if self.nodes[self.nodes[id].children[index] as usize].len == FANOUT {
                self.split_child(id, index);
                index = self.nodes[id].child_for(score);
            }
            let node = &mut self.nodes[id];
            below += node.weight_before(index);
            node.weights[index] += weight;
            id = node.children[index] as usize;
        }
        self.total += weight;
        let leaf = &mut self.nodes[id];
        let index = leaf.count_below(score);
        below += leaf.weight_before(index);
        if leaf.keys[index] == score {
            leaf.weights[index] += weight;
            return (below, below + (leaf.weights[index] - weight));
        }
        if weight > 0 {
            leaf.insert(index, score, weight);
            self.entries += 1;
        }
        (below, below)
    }

    /// Takes back a positive weight that was added at this score.
    #[inline(always)]
    pub fn remove(&mut self, score: f64, weight: u128) {
        let mut node = &mut self.nodes[self.root];
        for _ in 0..self.height {
            let index = node.child_for(score);
            node.weights[index] -= weight;
            let child = node.children[index] as usize;
            node = &mut self.nodes[child];
        }
        let index = node.count_below(score);
        node.weights[index] -= weight;
        self.total -= weight;
        if node.weights[index] == 0 {
            node.keys.copy_within(index + 1..node.len, index);
            node.weights.copy_within(index + 1..node.len, index);
            node.len -= 1;
            node.keys[node.len] = f64::INFINITY;
            self.entries -= 1;
        }
        if self.nodes.len() > self.entries / 5 + 8 {
            self.repack();
        }
    }

    /// The weight below `score`, and up to it.
    #[inline(always)]
    pub fn weights_around(&self, score: f64) -> (u128, u128) {
        let (mut node, mut below) = (&self.nodes[self.root], 0);
        for _ in 0..self.height {
            let index = node.child_for(score);
            below += node.weight_before(index);
            node = &self.nodes[node.children[index] as usize];
        }
        let index = node.count_below(score);
        below += node.weight_before(index);
        let tied = index < node.len && node.keys[index] == score;
        (below, below + if tied { node.weights[index] } else { 0 })
    }

    /// The first score whose cumulative weight is at least `weight`, from 1 to the total.
    #[inline(always)]
    pub fn reaching(&self, mut weight: u128) -> f64 {
        let (mut id, mut key) = (self.root, f64::NAN);
        for _ in 0..=self.height {
            let (node, mut index) = (&self.nodes[id], 0);
            while node.weights[index] < weight {
                weight -= node.weights[index];
                index += 1;
            }
            (id, key) = (node.children[index] as usize, node.keys[index]);
        }
        key
    }

    /// Every score with its weight, in order.
    pub fn entries(&self) -> Vec<(f64, u128)> {
        let (mut entries, mut waiting) = (with_capacity(self.entries), vec![(self.root, 0)]);
        while let Some((id, depth)) = waiting.pop() {
            let Node { len, keys, children, weights } = &self.nodes[id];
            if depth == self.height {
                entries.extend((0..*len).map(|i| (keys[i], weights[i])));
            } else {
                waiting.extend(children[..*len].iter().rev().map(|&id| (id as usize, depth + 1)));
            }
        }
        entries
    }

    #[cold]
    fn repack(&mut self) {
        *self = Self::new(self.entries());
    }

    #[cold]
    fn split_child(&mut self, parent: usize, index: usize) {
        let id = self.nodes[parent].children[index] as usize;
        let left = &mut self.nodes[id];
        let right = Node::of(
            (FANOUT / 2..FANOUT).map(|i| (left.keys[i], left.weights[i], left.children[i])),
        );
        left.len = FANOUT / 2;
        left.keys[FANOUT / 2..].fill(f64::INFINITY);
        let (key, weight, child) = push(&mut self.nodes, right);
        let parent = &mut self.nodes[parent];
        parent.weights[index] -= weight;
        parent.children.copy_within(index + 1..parent.len, index + 2);
        parent.children[index + 1] = child;
        parent.insert(index + 1, key, weight);
    }
}

/// Stores a node, and returns the slot that stands for it in its parent.
fn push(nodes: &mut Vec<Node>, node: Node) -> Slot {
    let slot = (node.keys[0], node.weights[..node.len].iter().sum(), nodes.len() as u32);
    nodes.push(node);
    slot
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 40,
            rng_seed: proptest::test_runner::RngSeed::Fixed(0),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_sliding_window_matches_a_plain_list_in_bounded_memory(
            draws in proptest::collection::vec((-2000..2000, 1..9_u128), 1..4000),
            window in prop_oneof![1..60_usize, 1000..2000_usize],
            trend in prop_oneof![Just(0), Just(50), Just(-5000)],
        ) {
            let points: Vec<(f64, u128)> =
                (0..).zip(draws).map(|(t, (score, w))| (f64::from(score + trend * t), w)).collect();
            let mut tree = Tree::new(Vec::new());
            for (now, &(score, weight)) in points.iter().enumerate() {
                tree.add(score, weight);
                if let Some(old) = now.checked_sub(window) {
                    tree.remove(points[old].0, points[old].1);
                }
                prop_assert!(tree.nodes.len() <= window / 5 + 10);
                if now % 37 == 0 {
                    let held = &points[(now + 1).saturating_sub(window)..=now];
                    let below: u128 = held.iter().filter(|p| p.0 < score).map(|p| p.1).sum();
                    let up_to: u128 = held.iter().filter(|p| p.0 <= score).map(|p| p.1).sum();
                    prop_assert_eq!(tree.weights_around(score), (below, up_to));
                    prop_assert_eq!((tree.reaching(below + 1), tree.reaching(up_to)), (score, score));
                    prop_assert_eq!(tree.weights_around(f64::INFINITY).0, tree.total());
                }
            }
        }
    }
}
