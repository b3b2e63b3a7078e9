//! A counted B+tree of (score, slot): the order of a sorted set, with O(log n) rank.
//!
//! The tree holds no names. Ties are ordered by a comparison that the caller supplies, which is
//! handed the slot of an entry. Every entry of a branch is a copy of the first entry beneath that
//! child, so the comparison only ever sees slots that are in the tree.

mod balance;
mod node;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::ops::Range;

use balance::MINIMUM;
use node::{Branch, CAPACITY, Pool, Run};

/// How full a bulk-built node is: close to the capacity, with room for the first inserts.
const BUILD_FILL: usize = CAPACITY * 7 / 8;
/// Enough levels of branches for 2^32 entries in nodes of the least size.
const MOST_LEVELS: usize = 8;

/// A place in the order: a score and, among its ties, how each slot compares with the place.
pub(crate) struct Place<F> {
    pub score: f64,
    pub tie: F,
}

/// Scores are never NaN.
pub(crate) struct RankTree {
    root: Node,
    leaves: Pool<Run>,
    branches: Pool<Branch>,
}

/// A leaf if its height is zero, and else a branch.
#[derive(Clone, Copy)]
struct Node {
    number: u32,
    height: u8,
}

impl RankTree {
    /// Builds the tree in O(n) from entries that are in order.
    pub fn from_sorted(mut entries: impl ExactSizeIterator<Item = (f64, u32)>) -> Self {
        let count = entries.len().div_ceil(BUILD_FILL).max(1);
        let (leaves, branches) = (Pool::with_capacity(count + count / 4), Pool::with_capacity(0));
        let mut tree = Self { root: Node { number: 0, height: 0 }, leaves, branches };
        let mut level = in_groups(&mut entries, |group| {
            let mut leaf = Run::EMPTY;
            for (score, slot) in group {
                (leaf.scores[leaf.len], leaf.slots[leaf.len]) = (score, slot);
                leaf.len += 1;
            }
            tree.leaves.add(leaf)
        });
        while level.len() > 1 {
            let height = tree.root.height + 1;
            level = in_groups(&mut level.into_iter(), |group| tree.branch_of(group, height).number);
            tree.root = Node { number: level[0], height };
        }
        tree
    }

    pub fn heap_size(&self) -> usize {
        self.leaves.heap_size() + self.branches.heap_size()
    }

    #[inline]
    fn child(&self, branch: Node, at: usize) -> Node {
        Node { number: self.branches[branch.number].children[at], height: branch.height - 1 }
    }

    #[inline]
    fn run(&self, node: Node) -> &Run {
        if node.height == 0 {
            &self.leaves[node.number]
        } else {
            &self.branches[node.number].firsts
        }
    }

    /// The number of entries beneath `node`.
    fn count(&self, node: Node) -> usize {
        let len = self.run(node).len;
        if node.height == 0 { len } else { self.branches[node.number].count_before(len) }
    }

    /// Adds `slot`, which must be absent, at `place`.
    pub fn insert(&mut self, place: &Place<impl Fn(u32) -> Ordering>, slot: u32) {
        if self.run(self.root).len == CAPACITY {
            self.root = self.branch_of([self.root.number].into_iter(), self.root.height + 1);
        }
        self.insert_under(self.root, place, slot);
    }

    /// Removes `slot`, which must be at `place`.
    pub fn remove(&mut self, place: &Place<impl Fn(u32) -> Ordering>, slot: u32) {
        self.remove_under(self.root, place, slot);
        while self.root.height > 0 && self.run(self.root).len == 1 {
            self.branches.release(self.root.number);
            self.root = self.child(self.root, 0);
        }
        if self.leaves.is_mostly_free() {
            let mut entries = Vec::with_capacity(self.count(self.root));
            self.visit(0..entries.capacity(), false, |score, slot| entries.push((score, slot)));
            *self = Self::from_sorted(entries.into_iter());
        }
    }

    /// Moves `slot`, which must be at `from`, to a place with another score.
    pub fn shift<F: Fn(u32) -> Ordering>(&mut self, from: &Place<F>, to: &Place<F>, slot: u32) {
        // Both ways down are taken side by side, so that their cache misses overlap.
        let (mut ends, mut steps) = ([self.root.number; 2], [[(0, 0); 2]; MOST_LEVELS]);
        let steps = &mut steps[..self.root.height.into()];
        for step in &mut *steps {
            let (old, new) = (&self.branches[ends[0]], &self.branches[ends[1]]);
            let (gone, at) = (old.child_for(from), new.child_for(to));
            (*step, ends) =
                ([(ends[0], gone), (ends[1], at)], [old.children[gone], new.children[at]]);
        }
        let [old, new] = ends.map(|leaf| &self.leaves[leaf]);
        old.warm();
        new.warm();
        let (gone, mut at) = (old.position_of(slot), new.count_up_to(to));
        // Otherwise a branch needs more than a new count.
        if gone == 0 || at == 0 || old.len <= MINIMUM || new.len == CAPACITY {
            self.remove(from, slot);
            return self.insert(to, slot);
        }
        at -= usize::from(ends[0] == ends[1] && gone < at);
        self.leaves[ends[0]].remove(gone);
        self.leaves[ends[1]].insert(at, to.score, slot);
        for &mut [(old, gone), (new, at)] in steps {
            self.branches[old].counts[gone] -= 1;
            self.branches[new].counts[at] += 1;
        }
    }

    /// Gives the entry of `slot`, which must be at `place`, another slot number.
    pub fn renumber(&mut self, place: &Place<impl Fn(u32) -> Ordering>, slot: u32, new: u32) {
        let mut number = self.root.number;
        for _ in 0..self.root.height {
            let branch = &mut self.branches[number];
            let at = branch.child_for(place);
            if branch.firsts.slots[at] == slot {
                branch.firsts.slots[at] = new;
            }
            number = branch.children[at];
        }
        let leaf = &mut self.leaves[number];
        leaf.slots[leaf.position_of(slot)] = new;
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
        let (mut number, mut rank) = (self.root.number, 0);
        for _ in 0..self.root.height {
            let branch = &self.branches[number];
            let at = child(branch);
            (number, rank) = (branch.children[at], rank + branch.count_before(at));
        }
        rank + entry(&self.leaves[number])
    }

    /// Calls `each` with every entry whose rank is in `ranks`, in order. With `reverse`, ranks count
    /// from the last entry, and so does the order.
    pub fn visit(&self, ranks: Range<usize>, reverse: bool, mut each: impl FnMut(f64, u32)) {
        self.visit_under(self.root, ranks.start, &mut ranks.len(), reverse, &mut each);
    }

    /// Passes over `skip` entries, then visits entries until `left` is zero.
    fn visit_under(
        &self,
        node: Node,
        mut skip: usize,
        left: &mut usize,
        reverse: bool,
        each: &mut impl FnMut(f64, u32),
    ) {
        let run = self.run(node);
        let at = |step| if reverse { run.len - 1 - step } else { step };
        if node.height == 0 {
            let steps = skip..run.len.min(skip + *left);
            *left -= steps.len();
            return steps.map(at).for_each(|at| each(run.scores[at], run.slots[at]));
        }
        for child in (0..run.len).map(at) {
            let count = self.branches[node.number].counts[child] as usize;
            if *left == 0 {
                return;
            } else if skip < count {
                self.visit_under(self.child(node, child), skip, left, reverse, each);
            }
            skip = skip.saturating_sub(count);
        }
    }
}

/// Cuts `items` into one or more groups of nearly equal size, none over [`BUILD_FILL`], and makes
/// each a node.
fn in_groups<I: ExactSizeIterator>(
    items: &mut I,
    mut make: impl FnMut(std::iter::Take<&mut I>) -> u32,
) -> Vec<u32> {
    let groups = items.len().div_ceil(BUILD_FILL).max(1);
    let node = |groups_left| {
        let size = items.len().div_ceil(groups_left);
        make(items.by_ref().take(size))
    };
    (1..=groups).rev().map(node).collect()
}
