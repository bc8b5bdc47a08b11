//! The boxes that must be split with some others, so that leaves that touch still differ by at most one level.

use super::{Key, Node, Tree};
use crate::comm::Comm;
use rustc_hash::FxHashSet;

/// The boxes that get children in a balanced refinement.
pub struct Splits {
    /// Those that are own leaves, or lie in them.
    pub(super) parents: FxHashSet<Key>,
    /// The finer tree's counts, over all ranks.
    pub(super) counts: Vec<[usize; 2]>,
}

impl Splits {
    /// That of the finer tree.
    pub fn leaf_count(&self) -> usize {
        self.counts.as_flattened().iter().sum()
    }
}

impl Tree {
    /// Collective. The fewest splits after which all ranks' `keys` have children. Any rank may give any key.
    ///
    /// A box is judged by the owner of its first leaf. A split calls for splits of coarser boxes only, so the rounds of
    /// messages are no more than the levels.
    pub fn splits(&self, comm: &Comm, keys: impl IntoIterator<Item = Key>) -> Splits {
        assert_eq!(comm.size(), self.partition.ranks(), "the tree is dealt out to other ranks");
        let (mut parents, mut sent, mut pending) = (FxHashSet::default(), FxHashSet::default(), Vec::from_iter(keys));
        while comm.any(!pending.is_empty()) {
            let mut requests = vec![Vec::new(); comm.size()];
            while let Some(key) = pending.pop() {
                let leaf = match self.descend(key) {
                    None | Some((Node::Parent(_), 0)) => continue,
                    Some((node, _)) => node.leaves().start,
                };
                if !self.own.contains(&leaf) {
                    requests[self.partition.owner(leaf)].extend(sent.insert(key).then(|| key.words()));
                } else if parents.insert(key) && key.depth > self.lattice.root_depth {
                    // A parent's neighbours must be boxes, or its children would touch a leaf two levels up.
                    pending.extend(self.parents_of_neighbours(key));
                }
            }
            pending.extend(comm.all_to_all(&requests).into_iter().flatten().map(Key::from_words));
        }
        Splits { counts: self.counts_after(comm, &parents), parents }
    }

    /// They meet at the corner that the box shares with its own parent, which is one of them.
    fn parents_of_neighbours(&self, key: Key) -> impl Iterator<Item = Key> {
        let outward = key.at.map(|at| if at & 1 == 1 { 1 } else { -1 });
        let offset = move |axes: i64| std::array::from_fn(|axis| (axes >> axis & 1) * outward[axis]);
        (0..1 << self.lattice.dim()).filter_map(move |axes| self.lattice.neighbour(key, offset(axes))).map(Key::parent)
    }

    /// Collective.
    fn counts_after(&self, comm: &Comm, parents: &FxHashSet<Key>) -> Vec<[usize; 2]> {
        let depths = comm.max(parents.iter().map(|key| key.depth + 1).max().unwrap_or_default().into()) as usize;
        let mut split = vec![[0.0; 2]; depths + 1];
        parents.iter().for_each(|&key| split[key.depth as usize][usize::from(self.lattice.is_inner(key))] += 1.0);
        comm.sum(split.as_flattened_mut());
        let mut counts = self.counts.clone();
        counts.resize(counts.len().max(depths + 1), [0; 2]);
        for (depth, part) in (0..depths).flat_map(|depth| [(depth, 0), (depth, 1)]) {
            counts[depth][part] -= split[depth][part] as usize;
            counts[depth + 1][part] += (split[depth][part] as usize) << self.lattice.dim();
        }
        counts
    }
}
