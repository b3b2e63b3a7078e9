//! The nodes of the rank tree, and how they split, even out and merge.

use std::cmp::Ordering;

use super::Place;

pub(super) const CAPACITY: usize = 64;
/// A node with fewer entries takes some from a neighbour, or merges with it.
const MINIMUM: usize = CAPACITY * 3 / 8;
/// A full node passes entries to a neighbour that holds no more than this, and splits only if
/// there is none. That keeps nodes about 85% full, where splitting alone leaves 69%.
const ROOMY: usize = CAPACITY - 6;

pub(super) enum Node {
    Leaf(Box<Run>),
    Branch(Box<Branch>),
}

/// Entries in order. Columns, so that a search reads scores alone and a rank slots alone.
#[repr(C)]
pub(super) struct Run {
    pub len: usize,
    pub slots: [u32; CAPACITY],
    pub scores: [f64; CAPACITY],
}

pub(super) struct Branch {
    /// The first entry beneath each child.
    pub firsts: Run,
    /// The number of entries beneath each child.
    pub counts: [u32; CAPACITY],
    pub children: Vec<Node>,
}

impl Run {
    pub const EMPTY: Self = Self { len: 0, slots: [0; CAPACITY], scores: [0.0; CAPACITY] };

    /// The number of entries at or before `place`.
    #[inline]
    fn count_up_to(&self, place: &Place<impl Fn(u32) -> Ordering>) -> usize {
        // Counting beats bisecting here: its cache misses overlap, and it has no branches.
        let scores = &self.scores[..self.len];
        let below = scores.iter().filter(|&&score| score < place.score).count();
        if scores.get(below) != Some(&place.score) {
            return below;
        }
        let ties = scores[below..].partition_point(|&score| score == place.score);
        below + self.slots[below..below + ties].partition_point(|&slot| (place.tie)(slot).is_le())
    }

    pub fn count_while(&self, before: impl Fn(f64, u32) -> bool) -> usize {
        let (mut low, mut high) = (0, self.len);
        while low < high {
            let middle = (low + high) / 2;
            if before(self.scores[middle], self.slots[middle]) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        low
    }

    /// `slot` must be here.
    #[inline]
    pub fn position_of(&self, slot: u32) -> usize {
        // Looks past `len` too, which spares waiting for it. Stale slots lie after the live one.
        self.slots.iter().position(|&other| other == slot).expect("the slot is in this leaf")
    }

    pub fn insert(&mut self, at: usize, score: f64, slot: u32) {
        self.scores.copy_within(at..self.len, at + 1);
        self.slots.copy_within(at..self.len, at + 1);
        (self.scores[at], self.slots[at]) = (score, slot);
        self.len += 1;
    }

    fn remove(&mut self, at: usize) {
        self.scores.copy_within(at + 1..self.len, at);
        self.slots.copy_within(at + 1..self.len, at);
        self.len -= 1;
    }

    /// Moves entries between this run and the next, so that this one is left with `keep`.
    fn share(&mut self, next: &mut Self, keep: usize) {
        share(&mut self.scores, self.len, &mut next.scores, next.len, keep);
        share(&mut self.slots, self.len, &mut next.slots, next.len, keep);
        (self.len, next.len) = (keep, self.len + next.len - keep);
    }
}

fn share<T: Copy>(left: &mut [T], left_len: usize, right: &mut [T], right_len: usize, keep: usize) {
    let moved = left_len.abs_diff(keep);
    if keep < left_len {
        right.copy_within(..right_len, moved);
        right[..moved].copy_from_slice(&left[keep..left_len]);
    } else {
        left[left_len..keep].copy_from_slice(&right[..moved]);
        right.copy_within(moved..right_len, 0);
    }
}

impl Branch {
    /// `children` must not be empty nodes.
    pub fn of(children: impl Iterator<Item = Node>) -> Node {
        let mut branch = Self { firsts: Run::EMPTY, counts: [0; CAPACITY], children: Vec::new() };
        for (at, child) in children.enumerate() {
            branch.add_child(at, child);
            branch.recount(at);
        }
        Node::Branch(Box::new(branch))
    }

    #[inline]
    pub fn child_for(&self, place: &Place<impl Fn(u32) -> Ordering>) -> usize {
        self.firsts.count_up_to(place).saturating_sub(1)
    }

    fn add_child(&mut self, at: usize, child: Node) {
        self.counts.copy_within(at..self.firsts.len, at + 1);
        self.firsts.insert(at, 0.0, 0);
        self.children.insert(at, child);
    }

    fn copy_first(&mut self, at: usize) {
        let run = self.children[at].run();
        (self.firsts.scores[at], self.firsts.slots[at]) = (run.scores[0], run.slots[0]);
    }

    fn recount(&mut self, at: usize) {
        self.copy_first(at);
        self.counts[at] = match &self.children[at] {
            Node::Leaf(leaf) => leaf.len as u32,
            Node::Branch(branch) => branch.counts[..branch.firsts.len].iter().sum(),
        };
    }

    fn width(&self, at: usize) -> usize {
        self.children[at].run().len
    }

    /// Moves entries between child `at` and the next, so that the first is left with `keep`.
    fn share_children(&mut self, at: usize, keep: usize) {
        match &mut self.children[at..at + 2] {
            [Node::Leaf(left), Node::Leaf(right)] => left.share(right, keep),
            [Node::Branch(left), Node::Branch(right)] => {
                share(&mut left.counts, left.firsts.len, &mut right.counts, right.firsts.len, keep);
                left.firsts.share(&mut right.firsts, keep);
                if let Some(wanted) = keep.checked_sub(left.children.len()) {
                    left.children.extend(right.children.drain(..wanted));
                } else {
                    right.children.splice(..0, left.children.drain(keep..));
                }
            }
            _ => unreachable!("neighbours are of one depth"),
        }
        self.recount(at);
        self.recount(at + 1);
    }

    fn even_out(&mut self, at: usize) {
        self.share_children(at, (self.width(at) + self.width(at + 1)) / 2);
    }

    /// Makes room in the full child `at`. This branch must not be full.
    #[cold]
    fn relieve(&mut self, at: usize) {
        if at > 0 && self.width(at - 1) <= ROOMY {
            return self.even_out(at - 1);
        }
        if at + 1 == self.firsts.len || self.width(at + 1) > ROOMY {
            let empty = match self.children[at] {
                Node::Leaf(_) => Node::Leaf(Box::new(Run::EMPTY)),
                Node::Branch(_) => Self::of(std::iter::empty()),
            };
            self.add_child(at + 1, empty);
        }
        self.even_out(at);
    }

    /// Refills child `at`, which has too few entries. This branch must have another child.
    #[cold]
    fn refill(&mut self, at: usize) {
        let left = at.saturating_sub(1);
        let total = self.width(left) + self.width(left + 1);
        if total > ROOMY {
            return self.even_out(left);
        }
        self.share_children(left, total);
        self.counts.copy_within(left + 2..self.firsts.len, left + 1);
        self.firsts.remove(left + 1);
        self.children.remove(left + 1);
    }
}

impl Node {
    pub fn run(&self) -> &Run {
        match self {
            Self::Leaf(leaf) => leaf,
            Self::Branch(branch) => &branch.firsts,
        }
    }

    /// This node must not be full. Tells whether its first entry changed.
    pub fn insert(&mut self, place: &Place<impl Fn(u32) -> Ordering>, slot: u32) -> bool {
        match self {
            Self::Leaf(leaf) => {
                let at = leaf.count_up_to(place);
                leaf.insert(at, place.score, slot);
                at == 0
            }
            Self::Branch(branch) => {
                let mut at = branch.child_for(place);
                if branch.width(at) == CAPACITY {
                    branch.relieve(at);
                    at = branch.child_for(place);
                }
                branch.counts[at] += 1;
                let first_changed = branch.children[at].insert(place, slot);
                if first_changed {
                    branch.copy_first(at);
                }
                first_changed && at == 0
            }
        }
    }

    /// Tells whether this node's first entry changed.
    pub fn remove(&mut self, place: &Place<impl Fn(u32) -> Ordering>, slot: u32) -> bool {
        match self {
            Self::Leaf(leaf) => {
                let at = leaf.position_of(slot);
                leaf.remove(at);
                at == 0
            }
            Self::Branch(branch) => {
                let at = branch.child_for(place);
                branch.counts[at] -= 1;
                let first_changed = branch.children[at].remove(place, slot);
                if first_changed {
                    branch.copy_first(at);
                }
                if branch.width(at) < MINIMUM {
                    branch.refill(at);
                }
                first_changed && at == 0
            }
        }
    }

    /// Passes over `skip` entries, then visits entries until `left` is zero.
    pub fn visit(&self, mut skip: usize, left: &mut usize, rev: bool, each: &mut impl FnMut(u32)) {
        let len = self.run().len;
        let at = |step| if rev { len - 1 - step } else { step };
        match self {
            Self::Leaf(leaf) => {
                let steps = skip..len.min(skip + *left);
                *left -= steps.len();
                steps.for_each(|step| each(leaf.slots[at(step)]));
            }
            Self::Branch(branch) => {
                for child in (0..len).map(at) {
                    let count = branch.counts[child] as usize;
                    if *left == 0 {
                        return;
                    } else if skip < count {
                        branch.children[child].visit(skip, left, rev, each);
                    }
                    skip = skip.saturating_sub(count);
                }
            }
        }
    }
}
