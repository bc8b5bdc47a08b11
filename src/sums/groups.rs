//! The direct sums of one rank: runs of targets, each with the sources that it meets.

use super::Request;
use super::layout::Layout;
use super::pairs::{Columns, Pairs, Place};
use super::prisms::{Pieces, Prisms};
use super::sorted::Sorted;
use crate::Result;
use crate::engine::Run;
use crate::kernel::Green;
use crate::machine::Machine;
use crate::progress::Progress;
use crate::region::{Point, Region};
use crate::source::{Shapes, hull};
use rayon::prelude::*;
use std::ops::Range;

/// The most targets in a group, and the sources that are gathered at a time.
const MOST_TARGETS: usize = 256;
const MOST_SOURCES: usize = 2048;

/// The pairs between two looks at the progress and at an interrupt, and the numbers that an adjoint's groups hold.
const PAIRS_AT_ONCE: usize = 1 << 29;
const NUMBERS_AT_ONCE: usize = 1 << 22;

/// The sums' accuracy over that of the multipole method, and that of sums over all sources, which also check it.
const NEAR_SHARE: f64 = 0.1;
const WHOLE_SHARE: f64 = 1e-4;

pub struct Group {
    pub targets: Range<usize>,
    pub sources: Vec<Run>,
    /// Whether it has all sources and the whole kernel, and not a leaf's neighbours and the kernel's short part.
    pub is_whole: bool,
    /// A bound on its distances.
    pub farthest: f64,
}

impl Group {
    pub fn source_count(&self) -> usize {
        self.sources.iter().map(|(run, _)| run.len()).sum()
    }

    /// Its sources, in lists of a bounded length.
    pub fn chunks(&self) -> Vec<Vec<Run>> {
        let (mut chunks, mut room) = (Vec::<Vec<Run>>::new(), 0);
        for (mut run, shift) in self.sources.iter().cloned() {
            while !run.is_empty() {
                if room == 0 {
                    chunks.push(Vec::new());
                    room = MOST_SOURCES;
                }
                let taken = room.min(run.len());
                chunks.last_mut().into_iter().for_each(|chunk| chunk.push((run.start..run.start + taken, shift)));
                (run.start, room) = (run.start + taken, room - taken);
            }
        }
        chunks
    }
}

/// Each for a leaf's neighbours, and for all sources.
pub enum Kernels {
    Points(Box<[Pairs; 2]>),
    Prisms(Box<[Prisms; 2]>),
}

pub struct Direct {
    pub groups: Vec<Group>,
    pub kernels: Kernels,
    pub dim: usize,
    /// The real numbers of an amplitude, and of the fields at a target.
    pub widths: [usize; 2],
}

impl Direct {
    /// `greens` are the kernel's short part, and all of it.
    pub fn new(machine: &Machine, request: &Request, greens: [Green; 2], layout: &Layout) -> Self {
        let (lanes, accuracies) = (request.lanes(), [NEAR_SHARE, WHOLE_SHARE].map(|share| share * request.accuracy));
        let kernels = match request.shapes {
            Shapes::Prisms(prisms) => {
                let sides = prisms.iter().flat_map(|prism| (0..prism.dim).map(|axis| prism.side(axis)));
                let detail = sides.filter(|side| *side > 0.0).fold(request.problem.domain.size(), f64::min);
                Kernels::Prisms(Box::new(
                    [0, 1].map(|whole| Prisms::new(&greens[whole], lanes, accuracies[whole], detail)),
                ))
            }
            _ => {
                let least = |items: &Sorted| items.variances.iter().copied().reduce(f64::min).unwrap_or_default();
                let variances = [least(&layout.sources) + least(&layout.targets), layout.most_variance()];
                // A periodic kernel has no sum over all sources.
                let is_whole = |whole: usize| whole == 1 && request.problem.boundary().is_free();
                Kernels::Points(Box::new(
                    [0, 1]
                        .map(|whole| Pairs::new(&greens[whole], lanes, is_whole(whole), variances, accuracies[whole])),
                ))
            }
        };
        let widths = [&greens[0].inputs, &greens[0].outputs].map(|components| components.len() * lanes);
        Self { groups: groups(machine, request, layout), kernels, dim: greens[0].dim, widths }
    }

    /// Runs of groups that are each as much work as is done at a time. All ranks have equally many.
    fn rounds(&self, machine: &Machine, size: impl Fn(&Group) -> usize, most: usize) -> Vec<&[Group]> {
        let (mut rounds, mut rest) = (Vec::new(), &self.groups[..]);
        while !rest.is_empty() {
            let mut total = 0;
            let count = rest.iter().take_while(|group| {
                total += size(group);
                total <= most * machine.threads
            });
            rounds.extend(rest.split_off(..count.count().max(2 * machine.threads).min(rest.len())));
        }
        rounds.resize(machine.comm.max(rounds.len() as f64) as usize, &[]);
        rounds
    }

    /// Collective. Adds the sorted `amplitudes`' field to the sorted targets' numbers.
    pub fn add(&self, machine: &Machine, layout: &Layout, amplitudes: &[f64], fields: &mut [f64]) -> Result<()> {
        let most = PAIRS_AT_ONCE / if matches!(self.kernels, Kernels::Prisms(_)) { 64 } else { 1 };
        let (rounds, outputs) =
            (self.rounds(machine, |group| group.targets.len() * group.source_count(), most), self.widths[1]);
        let progress = Progress::start("direct sums", Some(rounds.len() as u64));
        for (done, round) in rounds.into_iter().enumerate() {
            let on_device =
                machine.pool.install(|| self.add_on_device(&*machine.device, layout, round, false, amplitudes, fields));
            let round = machine.comm.agree(on_device)?;
            let (mut rest, mut next, mut parts) = (&mut *fields, 0, Vec::new());
            for group in &round {
                let _ = rest.split_off_mut(..(group.targets.start - next) * outputs);
                parts.extend(rest.split_off_mut(..group.targets.len() * outputs));
                next = group.targets.end;
            }
            let scratch = || (Columns::new(self.widths[0]), Pieces::default());
            machine.pool.install(|| {
                round.par_iter().zip(parts).for_each_init(scratch, |scratch, (group, fields)| {
                    self.add_group(layout, group, amplitudes, fields, scratch)
                })
            });
            progress.set(done as u64 + 1, "");
        }
        Ok(())
    }

    fn add_group(
        &self,
        layout: &Layout,
        group: &Group,
        amplitudes: &[f64],
        fields: &mut [f64],
        (columns, pieces): &mut (Columns, Pieces),
    ) {
        let (Layout { sources, targets, .. }, whole) = (layout, usize::from(group.is_whole));
        let own = |run: &Range<usize>| &amplitudes[run.start * self.widths[0]..run.end * self.widths[0]];
        for chunk in group.chunks() {
            match &self.kernels {
                Kernels::Points(kernels) => {
                    columns.clear();
                    for (run, shift) in &chunk {
                        columns.push(
                            &sources.lower[run.clone()],
                            *shift,
                            sources.variances.get(run.clone()).unwrap_or_default(),
                            own(run),
                        );
                    }
                    kernels[whole].add(false, columns, &places(targets, &[(group.targets.clone(), [0.0; 3])]), fields);
                }
                Kernels::Prisms(kernels) => {
                    set_pieces(pieces, sources, &chunk);
                    let densities = Vec::from_iter(chunk.iter().flat_map(|(run, _)| own(run)).copied());
                    kernels[whole].add(
                        &kernels[whole].bells(group.farthest),
                        pieces,
                        &densities,
                        &targets.lower[group.targets.clone()],
                        fields,
                    );
                }
            }
        }
    }

    /// Collective. The transpose of [`add`](Self::add).
    pub fn add_adjoint(
        &self,
        machine: &Machine,
        layout: &Layout,
        fields: &[f64],
        amplitudes: &mut [f64],
    ) -> Result<()> {
        let inputs = self.widths[0];
        for round in self.rounds(machine, |group| group.source_count() * inputs, NUMBERS_AT_ONCE) {
            let on_device =
                machine.pool.install(|| self.add_on_device(&*machine.device, layout, round, true, fields, amplitudes));
            let round = machine.comm.agree(on_device)?;
            let scratch = || (Columns::new(self.widths[1]), Pieces::default());
            let of_group = |scratch: &mut _, group: &&Group| self.group_adjoint(layout, group, fields, scratch);
            let shares: Vec<Vec<f64>> = machine.pool.install(|| round.par_iter().map_init(scratch, of_group).collect());
            for (group, share) in round.iter().zip(shares) {
                let mut terms = share.into_iter();
                for (run, _) in &group.sources {
                    amplitudes[run.start * inputs..run.end * inputs]
                        .iter_mut()
                        .zip(&mut terms)
                        .for_each(|(sum, term)| *sum += term);
                }
            }
        }
        Ok(())
    }

    /// What a group gives each of its sources, in their order.
    fn group_adjoint(
        &self,
        layout: &Layout,
        group: &Group,
        fields: &[f64],
        (columns, pieces): &mut (Columns, Pieces),
    ) -> Vec<f64> {
        let (Layout { sources, targets, .. }, [inputs, outputs], whole) =
            (layout, self.widths, usize::from(group.is_whole));
        let (points, fields) = (
            &targets.lower[group.targets.clone()],
            &fields[group.targets.start * outputs..group.targets.end * outputs],
        );
        let mut share = vec![0.0; group.source_count() * inputs];
        for (chunk, share) in group.chunks().into_iter().zip(share.chunks_mut(MOST_SOURCES * inputs)) {
            match &self.kernels {
                Kernels::Points(kernels) => {
                    columns.clear();
                    columns.push(
                        points,
                        [0.0; 3],
                        targets.variances.get(group.targets.clone()).unwrap_or_default(),
                        fields,
                    );
                    kernels[whole].add(true, columns, &places(sources, &chunk), share);
                }
                Kernels::Prisms(kernels) => {
                    set_pieces(pieces, sources, &chunk);
                    kernels[whole].add_back(&kernels[whole].bells(group.farthest), pieces, fields, points, share);
                }
            }
        }
        share
    }
}

fn places(items: &Sorted, runs: &[Run]) -> Vec<Place> {
    let place = |index: usize, shift: &Point| {
        (crate::region::sum(&items.lower[index], shift), items.variances.get(index).copied().unwrap_or_default())
    };
    runs.iter().flat_map(|(run, shift)| run.clone().map(move |index| place(index, shift))).collect()
}

fn set_pieces(pieces: &mut Pieces, sources: &Sorted, runs: &[Run]) {
    pieces.clear();
    runs.iter().for_each(|(run, shift)| pieces.push(&sources.lower[run.clone()], &sources.upper[run.clone()], *shift));
}

/// This rank's groups, in the order of their targets.
fn groups(machine: &Machine, request: &Request, Layout { tree, sources, targets, near }: &Layout) -> Vec<Group> {
    let (rank, ranks, dim, mut groups) =
        (machine.comm.rank(), machine.comm.size(), request.problem.domain.dim, Vec::new());
    let runs = |whole: Range<usize>, most: usize| {
        whole.clone().step_by(most).map(move |first| first..whole.end.min(first + most))
    };
    if let Some((tree, partition)) = tree {
        let keys = tree.all_leaves();
        for leaf in partition.range(rank).filter(|&leaf| !near[leaf].is_empty()) {
            let coarsest =
                near[leaf].iter().map(|(leaves, _)| keys[leaves.start].depth.min(keys[leaves.end - 1].depth));
            let farthest = 2.0 * (dim as f64).sqrt() * tree.lattice.size(coarsest.fold(keys[leaf].depth, u32::min));
            let sources =
                Vec::from_iter(near[leaf].iter().map(|(leaves, shift)| (sources.range(leaves.clone()), *shift)));
            let group = |targets| Group { targets, sources: sources.clone(), is_whole: false, farthest };
            groups.extend(runs(targets.range(leaf..leaf + 1), MOST_TARGETS).map(group));
        }
    }
    let outside = targets.outside();
    let own = outside.start + outside.len() * rank / ranks..outside.start + outside.len() * (rank + 1) / ranks;
    if let Some(bodies) = request.shapes.hull(dim).filter(|_| !own.is_empty()) {
        groups.extend(runs(own.clone(), own.len().div_ceil(2 * machine.threads).min(MOST_TARGETS)).map(|run| {
            let all = targets.lower[run.clone()].iter().map(|&point| Region::at(dim, point)).fold(bodies, hull);
            Group {
                targets: run,
                sources: vec![(0..sources.len(), [0.0; 3])],
                is_whole: true,
                farthest: (dim as f64).sqrt() * all.size(),
            }
        }));
    }
    groups
}
