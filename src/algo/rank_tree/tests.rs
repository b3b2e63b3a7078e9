use super::*;
use crate::testing::seeded;

/// Slots stand in for names here.
fn place((score, slot): (f64, u32)) -> Place<impl Fn(u32) -> Ordering> {
    Place { score, tie: move |other: u32| other.cmp(&slot) }
}

/// Checks every invariant beneath `node`, and returns its depth and number of entries.
fn inspect(node: &Node) -> (usize, u32) {
    let Node::Branch(branch) = node else { return (0, node.run().len as u32) };
    assert_eq!(branch.children.len(), branch.firsts.len);
    let shapes: Vec<_> = branch.children.iter().map(inspect).collect();
    for (at, child) in branch.children.iter().enumerate() {
        assert!(child.run().len >= node::CAPACITY / 4);
        assert_eq!(shapes[at], (shapes[0].0, branch.counts[at]));
        assert_eq!(branch.firsts.scores[at], child.run().scores[0]);
        assert_eq!(branch.firsts.slots[at], child.run().slots[0]);
    }
    (shapes[0].0 + 1, shapes.iter().map(|shape| shape.1).sum())
}

#[test]
fn the_tree_agrees_with_a_sorted_vector_as_it_grows_and_shrinks() {
    let mut rng = seeded();
    for distinct_scores in [1, 40, 1 << 30] {
        let mut model: Vec<(f64, u32)> = Vec::new();
        let mut tree = RankTree::from_sorted(model.iter().copied());
        let mut deepest = 0;
        for step in 0..60_000u32 {
            let insert_percent = if step < 25_000 { 75 } else { 25 };
            if model.is_empty() || rng.u8(..100) < insert_percent {
                let entry = (f64::from(rng.u32(..distinct_scores)), step.reverse_bits());
                model.insert(model.partition_point(|other| *other < entry), entry);
                tree.insert(&place(entry), entry.1);
            } else {
                let rank = rng.usize(..model.len());
                let entry = model.remove(rank);
                assert_eq!(tree.rank(&place(entry), entry.1), rank);
                assert_eq!(tree.count_while(|score, slot| (score, slot) < entry), rank);
                tree.remove(&place(entry), entry.1);
            }
            if step % 500 == 0 {
                let (depth, count) = inspect(&tree.root);
                assert_eq!(count as usize, model.len());
                deepest = deepest.max(depth);
                let start = rng.usize(..=model.len());
                let (ranks, reverse) = (start..rng.usize(start..=model.len()), rng.bool());
                let mut expected: Vec<_> = model.iter().map(|entry| entry.1).collect();
                if reverse {
                    expected.reverse();
                }
                let mut visited = Vec::new();
                tree.visit(ranks.clone(), reverse, |slot| visited.push(slot));
                assert_eq!(visited, expected[ranks]);
            }
            if step % 20_000 == 10_000 {
                tree = RankTree::from_sorted(model.iter().copied());
            }
        }
        assert_eq!(deepest, 2);
    }
}
