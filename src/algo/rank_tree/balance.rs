//! Adding and removing entries, and how nodes split, even out and merge for that.

use std::cmp::Ordering;

use super::node::{Branch, CAPACITY, Run};
use super::{Node, Place, RankTree};

/// A node with fewer entries takes some from a neighbour, or merges with it.
pub(super) const MINIMUM: usize = CAPACITY * 3 / 8;
/// A full node passes entries to a neighbour that holds no more than this, and splits only if
/// there is none. That keeps nodes about 85% full, where splitting alone leaves 69%.
const ROOMY: usize = CAPACITY - 6;

impl RankTree {
    /// A new branch over `children`, which must not be empty nodes.
    pub(super) fn branch_of(&mut self, children: impl Iterator<Item = u32>, height: u8) -> Node {
        let branch = Node { number: self.branches.add(Branch::EMPTY), height };
        for (at, child) in children.enumerate() {
            self.branches[branch.number].insert(at, child);
            self.recount(branch, at);
        }
        branch
    }

    fn copy_first(&mut self, branch: Node, at: usize) {
        let run = self.run(self.child(branch, at));
        let (first, firsts) =
            ((run.scores[0], run.slots[0]), &mut self.branches[branch.number].firsts);
        (firsts.scores[at], firsts.slots[at]) = first;
    }

    fn recount(&mut self, branch: Node, at: usize) {
        self.copy_first(branch, at);
        self.branches[branch.number].counts[at] = self.count(self.child(branch, at)) as u32;
    }

    fn width(&self, branch: Node, at: usize) -> usize {
        self.run(self.child(branch, at)).len
    }

    /// Moves entries between child `at` and the next, so that the first is left with `keep`.
    fn share_children(&mut self, branch: Node, at: usize, keep: usize) {
        let numbers = [at, at + 1].map(|at| self.child(branch, at).number);
        if branch.height == 1 {
            let [left, right] = self.leaves.pair(numbers);
            left.share(right, keep);
        } else {
            let [left, right] = self.branches.pair(numbers);
            left.share(right, keep);
        }
        self.recount(branch, at);
        self.recount(branch, at + 1);
    }

    fn even_out(&mut self, branch: Node, at: usize) {
        self.share_children(branch, at, (self.width(branch, at) + self.width(branch, at + 1)) / 2);
    }

    /// Makes room in the full child `at`. The branch must not be full.
    #[cold]
    fn relieve(&mut self, branch: Node, at: usize) {
        if at > 0 && self.width(branch, at - 1) <= ROOMY {
            return self.even_out(branch, at - 1);
        }
        if at + 1 == self.run(branch).len || self.width(branch, at + 1) > ROOMY {
            let empty = match branch.height {
                1 => self.leaves.add(Run::EMPTY),
                _ => self.branches.add(Branch::EMPTY),
            };
            self.branches[branch.number].insert(at + 1, empty);
        }
        self.even_out(branch, at);
    }

    /// Refills child `at`, which has too few entries. The branch must have another child.
    #[cold]
    fn refill(&mut self, branch: Node, at: usize) {
        let left = at.saturating_sub(1);
        let total = self.width(branch, left) + self.width(branch, left + 1);
        if total > ROOMY {
            return self.even_out(branch, left);
        }
        self.share_children(branch, left, total);
        match self.child(branch, left + 1) {
            Node { number, height: 0 } => self.leaves.release(number),
            Node { number, .. } => self.branches.release(number),
        }
        self.branches[branch.number].remove(left + 1);
    }

    /// `node` must not be full. Tells whether its first entry changed.
    pub(super) fn insert_under(
        &mut self,
        node: Node,
        place: &Place<impl Fn(u32) -> Ordering>,
        slot: u32,
    ) -> bool {
        if node.height == 0 {
            let leaf = &mut self.leaves[node.number];
            leaf.warm();
            let at = leaf.count_up_to(place);
            leaf.insert(at, place.score, slot);
            return at == 0;
        }
        let mut at = self.branches[node.number].child_for(place);
        // A leaf's count is its width, and is at hand.
        let count = self.branches[node.number].counts[at] as usize;
        if (if node.height == 1 { count } else { self.width(node, at) }) == CAPACITY {
            self.relieve(node, at);
            at = self.branches[node.number].child_for(place);
        }
        self.branches[node.number].counts[at] += 1;
        let first_changed = self.insert_under(self.child(node, at), place, slot);
        if first_changed {
            self.copy_first(node, at);
        }
        first_changed && at == 0
    }

    /// Tells whether the first entry of `node` changed.
    pub(super) fn remove_under(
        &mut self,
        node: Node,
        place: &Place<impl Fn(u32) -> Ordering>,
        slot: u32,
    ) -> bool {
        if node.height == 0 {
            let leaf = &mut self.leaves[node.number];
            let at = leaf.position_of(slot);
            leaf.remove(at);
            return at == 0;
        }
        let at = self.branches[node.number].child_for(place);
        self.branches[node.number].counts[at] -= 1;
        let first_changed = self.remove_under(self.child(node, at), place, slot);
        if first_changed {
            self.copy_first(node, at);
        }
        if self.width(node, at) < MINIMUM {
            self.refill(node, at);
        }
        first_changed && at == 0
    }
}
