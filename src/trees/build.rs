//! From flat arrays, which may be hostile, to the layout that rows walk.

use super::words::{Test, WordsDraft};
use super::{Node, Strike, Tree, Trees};
use crate::parts::{Loaded, Matrix, Part, invalid};

/// So that a slot and a shift share 32 bits.
const MAX_SPLITS: usize = 1 << 26;

/// An ensemble as `shiftcps._trees.Trees` describes it. A link is a split's position, or the
/// bitwise complement of a leaf's.
struct TreeArrays<'a> {
    roots: &'a [i32],
    feature: &'a [i32],
    threshold: &'a [f64],
    left: &'a [i32],
    right: &'a [i32],
    missing_left: &'a [bool],
    category_counts: &'a [i32],
    categories: &'a [f64],
    values: &'a [f64],
    width: usize,
}

impl TreeArrays<'_> {
    fn check(&self) -> Result<(), &'static str> {
        let splits = self.feature.len();
        let lengths = [self.threshold.len(), self.left.len(), self.right.len()];
        let leaves = splits + self.roots.len();
        if lengths != [splits; 3]
            || [self.missing_left.len(), self.category_counts.len()] != [splits; 2]
            || self.category_counts.iter().any(|&count| count < 0)
            || self.category_counts.iter().map(|&count| count as u64).sum::<u64>()
                != self.categories.len() as u64
            || self.width == 0
            || leaves.checked_mul(self.width) != Some(self.values.len())
        {
            return Err("the trees' arrays do not match in length");
        }
        if self.roots.is_empty() || leaves > MAX_SPLITS {
            return Err("the trees must have between 1 and 67,108,864 leaves");
        }
        if self.feature.iter().any(|&column| column < 0)
            || self.threshold.iter().chain(self.categories).any(|number| number.is_nan())
            || self.values.iter().any(|value| !value.is_finite())
        {
            return Err(
                "the trees hold a negative column, a NaN split or a leaf that is not finite",
            );
        }
        // There are as many links as nodes. If none repeats and all lead forward, these are trees.
        let mut linked = vec![false; splits + leaves];
        let roots = self.roots.iter().map(|&link| (-1, link));
        let children = [self.left, self.right].map(|links| (0..).zip(links.iter().copied()));
        for (parent, link) in roots.chain(children.into_iter().flatten()) {
            let place = usize::try_from(i64::from(link) + leaves as i64).ok();
            match place.and_then(|place| linked.get_mut(place)) {
                Some(seen @ false) if link < 0 || link > parent => *seen = true,
                _ => return Err("the trees have a link that is out of range, shared or cyclic"),
            }
        }
        Ok(())
    }
}

impl Trees {
    /// Checks the arrays, in time and memory linear in their size.
    pub fn from_part(part: &Part) -> Loaded<Self> {
        part.expect("trees")?;
        let Matrix { values, width, .. } = part.get("values")?;
        let arrays = TreeArrays {
            roots: part.get("roots")?,
            feature: part.get("feature")?,
            threshold: part.get("threshold")?,
            left: part.get("left")?,
            right: part.get("right")?,
            missing_left: part.get("missing_left")?,
            category_counts: part.get("category_counts")?,
            categories: part.get("categories")?,
            values,
            width,
        };
        arrays.check().map_err(invalid)?;
        let mut draft = WordsDraft::default();
        let mut categories = arrays.categories;
        let tests: Vec<Test> = (0..arrays.feature.len())
            .map(|split| {
                let (column, missing) =
                    (arrays.feature[split] as usize, arrays.missing_left[split]);
                let own;
                (own, categories) = categories.split_at(arrays.category_counts[split] as usize);
                match own {
                    [] => draft.at_most(column, arrays.threshold[split], missing),
                    _ => draft.one_of(column, own, missing),
                }
            })
            .collect();

        let (mut trees, mut nodes, mut links) = (Vec::new(), Vec::new(), Vec::new());
        for &link in arrays.roots {
            let root = nodes.len();
            links.push(link);
            // Breadth first, so that siblings are adjacent.
            while let Some(&link) = links.get(nodes.len()) {
                let Ok(split) = usize::try_from(link) else {
                    nodes.push(Node { test: Test::NEVER, left: nodes.len() as u32 });
                    continue;
                };
                nodes.push(Node { test: tests[split], left: links.len() as u32 });
                links.extend([arrays.left[split], arrays.right[split]]);
            }
            let small = (nodes.len() - root < 2 * 64).then(|| {
                let (mut strikes, mut leaves) = (Vec::new(), Vec::new());
                list_strikes(root, &nodes, &links, &mut strikes, &mut leaves);
                (strikes, Box::new(std::array::from_fn(|at| leaves[at.min(leaves.len() - 1)])))
            });
            trees.push(Tree { root: root as u32, small });
        }
        let leaves = links.into_iter().map(|link| !link as u32).collect();
        let single = part.get::<Option<_>>("single")?.unwrap_or(false);
        Ok(Self {
            single,
            words: draft.finish(),
            trees,
            nodes,
            leaves,
            values: values.to_vec(),
            width,
        })
    }
}

/// Lists the splits and leaves under a node of a tree with at most 64 leaves.
fn list_strikes(
    node: usize,
    nodes: &[Node],
    links: &[i32],
    strikes: &mut Vec<Strike>,
    leaves: &mut Vec<u32>,
) {
    if links[node] < 0 {
        return leaves.push(!links[node] as u32);
    }
    let (Node { test, left }, first) = (nodes[node], leaves.len());
    list_strikes(left as usize, nodes, links, strikes, leaves);
    strikes.push(Strike { test, survivors: !((1 << leaves.len()) - (1 << first)) });
    list_strikes(left as usize + 1, nodes, links, strikes, leaves);
}
