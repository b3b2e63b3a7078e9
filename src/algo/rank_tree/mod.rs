//! A counted B+tree of (score, slot): the order of a sorted set, with O(log n) rank.
//!
//! The tree holds no names. Ties are ordered by a comparison that the caller supplies, which is
//! handed the slot of an entry. Every entry of a branch is a copy of the first entry beneath that
//! child, so the comparison only ever sees slots that are in the tree.

mod node;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::ops::Range;

use node::{Branch, Node, Run};

/// How full a bulk-built node is: close to the capacity, with room for the first inserts.
const BUILD_FILL: usize = node::CAPACITY * 7 / 8;

/// A place in the order: a score and, among its ties, how each slot compares with the place.
pub(crate) struct Place<F> {
    pub score: f64,
    pub tie: F,
}

/// Scores are never NaN.
pub(crate) struct RankTree {
    root: Node,
}

impl RankTree {
    /// Builds the tree in O(n) from entries that are in order.
    pub fn from_sorted(entries: impl ExactSizeIterator<Item = (f64, u32)>) -> Self {
        let mut level = in_groups(entries, |group| {
            let mut leaf = Box::new(Run::EMPTY);
            group.for_each(|(score, slot)| leaf.insert(leaf.len, score, slot));
            Node::Leaf(leaf)
        });
        while level.len() > 1 {
            level = in_groups(level.into_iter(), |group| Branch::of(group));
        }
        Self { root: level.pop().unwrap_or_else(|| Node::Leaf(Box::new(Run::EMPTY))) }
    }

    /// Adds `slot`, which must be absent, at `place`.
    pub fn insert(&mut self, place: &Place<impl Fn(u32) -> Ordering>, slot: u32) {
        if self.root.run().len == node::CAPACITY {
            let old = std::mem::replace(&mut self.root, Branch::of(std::iter::empty()));
            self.root = Branch::of(std::iter::once(old));
        }
        self.root.insert(place, slot);
    }

    /// Removes `slot`, which must be at `place`.
    pub fn remove(&mut self, place: &Place<impl Fn(u32) -> Ordering>, slot: u32) {
        self.root.remove(place, slot);
        while let Node::Branch(branch) = &mut self.root
            && branch.children.len() == 1
        {
            self.root = branch.children.remove(0);
        }
    }

    /// Gives the entry of `slot`, which must be at `place`, another slot number.
    pub fn renumber(&mut self, place: &Place<impl Fn(u32) -> Ordering>, slot: u32, new: u32) {
        let mut node = &mut self.root;
        loop {
            match node {
                Node::Leaf(leaf) => return leaf.slots[leaf.position_of(slot)] = new,
                Node::Branch(branch) => {
                    let at = branch.child_for(place);
                    if branch.firsts.slots[at] == slot {
                        branch.firsts.slots[at] = new;
                    }
                    node = &mut branch.children[at];
                }
            }
        }
    }

    /// The number of entries before `slot`, which must be at `place`.
    #[inline]
    pub fn rank(&self, place: &Place<impl Fn(u32) -> Ordering>, slot: u32) -> usize {
        self.descend(|branch| branch.child_for(place), |leaf| leaf.position_of(slot))
    }

    /// The number of leading entries for which `before` holds. It must hold for a prefix only.
    pub fn count_while(&self, before: impl Fn(f64, u32) -> bool) -> usize {
        self.descend(
            |branch| branch.firsts.count_while(&before).saturating_sub(1),
            |leaf| leaf.count_while(&before),
        )
    }

    #[inline]
    fn descend(&self, child: impl Fn(&Branch) -> usize, entry: impl Fn(&Run) -> usize) -> usize {
        let (mut node, mut rank) = (&self.root, 0);
        loop {
            match node {
                Node::Leaf(leaf) => return rank + entry(leaf),
                Node::Branch(branch) => {
                    let at = child(branch);
                    rank += branch.counts[..at].iter().sum::<u32>() as usize;
                    node = &branch.children[at];
                }
            }
        }
    }

    /// Calls `each` with the slot of every entry whose rank is in `ranks`, in order. With
    /// `reverse`, ranks count from the last entry, and so does the order.
    pub fn visit(&self, ranks: Range<usize>, reverse: bool, mut each: impl FnMut(u32)) {
        self.root.visit(ranks.start, &mut ranks.len(), reverse, &mut each);
    }
}

/// Cuts `items` into groups of nearly equal size, none over [`BUILD_FILL`], and makes each a node.
fn in_groups<I: ExactSizeIterator>(
    mut items: I,
    make: impl Fn(std::iter::Take<&mut I>) -> Node,
) -> Vec<Node> {
    let groups = items.len().div_ceil(BUILD_FILL);
    let node = |groups_left| {
        let size = items.len().div_ceil(groups_left);
        make(items.by_ref().take(size))
    };
    (1..=groups).rev().map(node).collect()
}
