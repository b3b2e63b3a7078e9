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

use balance::MIN_ENTRIES;
use node::{Branch, CAPACITY, Pool, SortedEntries};

/// How full a bulk-built node is: close to the capacity, with room for the first inserts.
const BUILD_FILL: usize = CAPACITY * 7 / 8;
/// Enough levels of branches for 2^32 entries, even if every node has the minimum size.
const MAX_LEVELS: usize = 8;

/// A position in the tree's order to search for.
pub(crate) struct SearchKey<F> {
    pub score: f64,
    /// Compares the entry with a given slot to this key. It is called only when the scores are
    /// equal.
    pub compare_tie: F,
}

/// The tree, with its nodes in two pools. Scores are never NaN.
pub(crate) struct RankTree {
    root: NodeRef,
    leaves: Pool<SortedEntries>,
    branches: Pool<Branch>,
}

/// A reference to a node: a leaf if its height is zero, and otherwise a branch.
#[derive(Clone, Copy)]
struct NodeRef {
    /// The node's index in the pool of leaves or of branches.
    number: u32,
    height: u8,
}

impl RankTree {
    /// Builds the tree in O(n) from entries that are in order.
    pub fn from_sorted(mut entries: impl ExactSizeIterator<Item = (f64, u32)>) -> Self {
        let count = entries.len().div_ceil(BUILD_FILL).max(1);
        let leaves = Pool::with_capacity(count + count / 4);
        let branches = Pool::with_capacity(0);
        let mut tree = Self { root: NodeRef { number: 0, height: 0 }, leaves, branches };
        let mut level = build_level(&mut entries, |group| {
            let mut leaf = SortedEntries::EMPTY;
            for (score, slot) in group {
                leaf.scores[leaf.len] = score;
                leaf.slots[leaf.len] = slot;
                leaf.len += 1;
            }
            tree.leaves.add(leaf)
        });
        while level.len() > 1 {
            let height = tree.root.height + 1;
            level =
                build_level(&mut level.into_iter(), |group| tree.new_branch(group, height).number);
            tree.root = NodeRef { number: level[0], height };
        }
        tree
    }

    pub fn heap_size(&self) -> usize {
        self.leaves.heap_size() + self.branches.heap_size()
    }

    #[inline]
    fn child(&self, branch: NodeRef, at: usize) -> NodeRef {
        NodeRef { number: self.branches[branch.number].children[at], height: branch.height - 1 }
    }

    /// The entries of a leaf, or the first entry beneath each child of a branch.
    #[inline]
    fn entries(&self, node: NodeRef) -> &SortedEntries {
        if node.height == 0 {
            &self.leaves[node.number]
        } else {
            &self.branches[node.number].first_entries
        }
    }

    /// The number of entries beneath `node`.
    fn count(&self, node: NodeRef) -> usize {
        let len = self.entries(node).len;
        if node.height == 0 { len } else { self.branches[node.number].count_before(len) }
    }

    /// Adds `slot`, which must be absent, at `key`.
    pub fn insert(&mut self, key: &SearchKey<impl Fn(u32) -> Ordering>, slot: u32) {
        if self.entries(self.root).len == CAPACITY {
            self.root = self.new_branch([self.root.number].into_iter(), self.root.height + 1);
        }
        self.insert_under(self.root, key, slot);
    }

    /// Removes `slot`, which must be at `key`.
    pub fn remove(&mut self, key: &SearchKey<impl Fn(u32) -> Ordering>, slot: u32) {
        self.remove_under(self.root, key, slot);
        while self.root.height > 0 && self.entries(self.root).len == 1 {
            self.branches.release(self.root.number);
            self.root = self.child(self.root, 0);
        }
        if self.leaves.is_mostly_free() {
            let mut entries = Vec::with_capacity(self.count(self.root));
            self.visit(0..entries.capacity(), false, |score, slot| entries.push((score, slot)));
            *self = Self::from_sorted(entries.into_iter());
        }
    }

    /// Moves `slot`, which must be at `from`, to `to`. Both keys' comparisons must see the entry's old
    /// name.
    pub fn move_entry(
        &mut self,
        from: &SearchKey<impl Fn(u32) -> Ordering>,
        to: &SearchKey<impl Fn(u32) -> Ordering>,
        slot: u32,
    ) {
        // Descend to the old and the new leaf in lockstep, so that their cache misses overlap. For
        // each level, `path` records the branch and the child's index on the old and the new side.
        let mut nodes = [self.root.number; 2];
        let mut path = [[(0, 0); 2]; MAX_LEVELS];
        let path = &mut path[..self.root.height.into()];
        for step in &mut *path {
            let old = &self.branches[nodes[0]];
            let new = &self.branches[nodes[1]];
            let old_at = old.child_for(from);
            let at = new.child_for(to);
            *step = [(nodes[0], old_at), (nodes[1], at)];
            nodes = [old.children[old_at], new.children[at]];
        }
        let [old, new] = nodes.map(|leaf| &self.leaves[leaf]);
        old.prefetch();
        new.prefetch();
        let old_at = old.position_of(slot);
        let mut at = new.count_up_to(to);
        // If a leaf's first entry changes, or a leaf would underflow or overflow, the branches need
        // more than new counts. Take the general path then.
        if old_at == 0 || at == 0 || old.len <= MIN_ENTRIES || new.len == CAPACITY {
            self.remove(from, slot);
            return self.insert(to, slot);
        }
        at -= usize::from(nodes[0] == nodes[1] && old_at < at);
        self.leaves[nodes[0]].remove(old_at);
        self.leaves[nodes[1]].insert(at, to.score, slot);
        for &mut [(old, old_at), (new, at)] in path {
            self.branches[old].counts[old_at] -= 1;
            self.branches[new].counts[at] += 1;
        }
    }

    /// Gives the entry of `slot`, which must be at `key`, another slot number.
    pub fn renumber(&mut self, key: &SearchKey<impl Fn(u32) -> Ordering>, slot: u32, new: u32) {
        let mut number = self.root.number;
        for _ in 0..self.root.height {
            let branch = &mut self.branches[number];
            let at = branch.child_for(key);
            if branch.first_entries.slots[at] == slot {
                branch.first_entries.slots[at] = new;
            }
            number = branch.children[at];
        }
        let leaf = &mut self.leaves[number];
        leaf.slots[leaf.position_of(slot)] = new;
    }

    /// The number of entries before `slot`, which must be at `key`.
    #[inline]
    pub fn rank(&self, key: &SearchKey<impl Fn(u32) -> Ordering>, slot: u32) -> usize {
        self.descend(|branch| branch.child_for(key), |leaf| leaf.position_of(slot))
    }

    /// Like [`Self::rank`], with the score of the entry before, if that is in the same leaf. It fetches
    /// the whole leaf, in one cache miss.
    #[inline]
    pub fn rank_and_previous_score(
        &self,
        key: &SearchKey<impl Fn(u32) -> Ordering>,
        slot: u32,
    ) -> (usize, Option<f64>) {
        let mut previous = None;
        let position = |leaf: &SortedEntries| {
            leaf.prefetch();
            let at = leaf.position_of(slot);
            previous = at.checked_sub(1).map(|before| leaf.scores[before]);
            at
        };
        (self.descend(|branch| branch.child_for(key), position), previous)
    }

    /// The number of leading entries for which `before` holds. It must hold for a prefix only.
    pub fn count_while(&self, before: impl Fn(f64, u32) -> bool) -> usize {
        self.descend(
            |branch| branch.first_entries.count_while(&before).saturating_sub(1),
            |leaf| leaf.count_while(&before),
        )
    }

    /// Walks from the root to a leaf and returns a rank. `child` picks the child of each branch,
    /// and `entry` the index in the leaf.
    #[inline]
    fn descend(
        &self,
        child: impl Fn(&Branch) -> usize,
        entry: impl FnOnce(&SortedEntries) -> usize,
    ) -> usize {
        let mut number = self.root.number;
        let mut rank = 0;
        for _ in 0..self.root.height {
            let branch = &self.branches[number];
            let at = child(branch);
            number = branch.children[at];
            rank += branch.count_before(at);
        }
        rank + entry(&self.leaves[number])
    }

    /// Calls `each` with every entry whose rank is in `ranks`, in order. With `reverse`, ranks count
    /// from the last entry, and so does the order.
    pub fn visit(&self, ranks: Range<usize>, reverse: bool, mut each: impl FnMut(f64, u32)) {
        self.visit_prefetching(ranks, reverse, |_| (), &mut each);
    }

    /// Like [`Self::visit`]. Before the entries of a leaf, it calls `prefetch` with their slots.
    #[inline]
    pub fn visit_prefetching(
        &self,
        ranks: Range<usize>,
        reverse: bool,
        prefetch: impl Fn(&[u32]),
        mut each: impl FnMut(f64, u32),
    ) {
        let mut each_run = |scores: &[f64], slots: &[u32]| {
            prefetch(slots);
            let run = scores.iter().zip(slots);
            let each = |(&score, &slot)| each(score, slot);
            if reverse { run.rev().for_each(each) } else { run.for_each(each) }
        };
        self.visit_under(self.root, ranks.start, &mut ranks.len(), reverse, &mut each_run);
    }

    /// Skips `skip` entries beneath `node`, then visits entries until `remaining` is zero. `each`
    /// gets the scores and slots of one leaf at a time, in ascending order.
    fn visit_under(
        &self,
        node: NodeRef,
        mut skip: usize,
        remaining: &mut usize,
        reverse: bool,
        each: &mut impl FnMut(&[f64], &[u32]),
    ) {
        let entries = self.entries(node);
        let at = |step| if reverse { entries.len - 1 - step } else { step };
        if node.height == 0 {
            let start = skip.min(entries.len);
            let end = start + (entries.len - start).min(*remaining);
            *remaining -= end - start;
            let run = if reverse { entries.len - end..entries.len - start } else { start..end };
            return each(&entries.scores[run.clone()], &entries.slots[run]);
        }
        for child in (0..entries.len).map(at) {
            let count = self.branches[node.number].counts[child] as usize;
            if *remaining == 0 {
                return;
            } else if skip < count {
                self.visit_under(self.child(node, child), skip, remaining, reverse, each);
            }
            skip = skip.saturating_sub(count);
        }
    }
}

/// Builds one level of the tree, and returns its nodes' numbers. It splits `items` into one or more
/// groups of nearly equal size, none over [`BUILD_FILL`], and `make` turns each into a node.
fn build_level<I: ExactSizeIterator>(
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
