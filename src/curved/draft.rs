//! A solve in the making: its patches, and the data and the unknowns at their nodes.

use super::absorbers::Absorbers;
use super::errors::{Judge, Sizes, Spot, Verdict};
use super::formulation::{Formulation, Unknowns};
use super::side::Side;
use super::system::{Layers, State};
use super::{Task, stored};
use crate::Result;
use crate::adapt::{Clock, Phase};
use crate::layers::{self, Density, along, series_of};
use crate::machine::Machine;
use crate::problem::{TargetPoints, sample_targets};
use crate::region::{Point, difference};
use crate::surface::{Part, Series, Split, Surface, WHOLE};
use num_complex::Complex64;

/// The share of the allowed error that the densities' series get.
const SERIES_SHARE: f64 = 0.5;

/// V is interpolated where its series' tail is below this share of its error.
const RESOLVED_SHARE: f64 = 0.1;

/// The source's field is solved for no more of a set's targets than this.
const MOST_TARGETS: usize = 1 << 20;

/// V's tree is split where many targets would have to be integrated. In 2D and in 3D, a node counts as so many: later
/// patches and probes come to the same leaves, and a plane's leaves are cheap.
const NODE_WEIGHTS: [usize; 2] = [4, 1];

pub struct Draft<'a> {
    pub machine: &'a Machine,
    pub task: &'a Task,
    pub surface: Surface,
    pub formulation: Formulation,
    pub absorbers: Absorbers,
    pub sides: Vec<Side>,
    /// At each node: each side's V, and the boundary's own value.
    pub volumes: Vec<Vec<layers::Field>>,
    pub values: Vec<Complex64>,
    pub state: State,
    pub sizes: Sizes,
    pub verdicts: Vec<Verdict>,
    /// The excess to which patches are split.
    pub goal: f64,
    /// The most that GMRES has seen the equation magnify.
    pub amplification: f64,
    /// Some of the user's targets, measured as the boundary is.
    pub targets: Vec<Point>,
    pub clock: Clock,
}

impl<'a> Draft<'a> {
    /// V gets this `tolerance`.
    pub fn new(
        machine: &'a Machine,
        task: &'a Task,
        sets: &[&dyn TargetPoints],
        (surface, tolerance): (Surface, f64),
        mut clock: Clock,
    ) -> Result<Self> {
        log::debug!("{} patches follow the boundary", surface.patches.len());
        let formulation = Formulation::new(task, &surface)?;
        let targets = sample_targets(sets, MOST_TARGETS);
        let targets = Vec::from_iter(targets.map(|point| difference(&point, &surface.frame.origin)));
        let stored = stored::first_nodes(task, &surface);
        clock.lap(Phase::Tree);
        let side = |(index, side): (usize, (Option<f64>, _, _))| {
            let nodes = (0..surface.nodes.len()).filter(|&node| formulation.touches(index, surface.piece_of(node)));
            let within =
                targets.iter().chain(&stored).filter(|point| side.0.is_none_or(|label| surface.label(point) == label));
            let nodes =
                nodes.flat_map(|node| std::iter::repeat_n(surface.nodes[node].point, NODE_WEIGHTS[surface.dim() - 2]));
            let points = Vec::from_iter(nodes.chain(within.copied()));
            Side::new(machine, task, &surface, side, tolerance, &points)
        };
        let sides =
            formulation.sides(task.problem.equation).into_iter().enumerate().map(side).collect::<Result<Vec<_>>>()?;
        let absorbers = match formulation {
            Formulation::Neumann { .. } if surface.wavenumber > 0.0 => Absorbers::new(&surface),
            _ => Absorbers::default(),
        };
        let (count, zero) = (surface.nodes.len(), Complex64::ZERO);
        let mut draft = Self {
            state: State { nodes: vec![[zero; 2]; count], absorbers: vec![zero; absorbers.points.len()] },
            volumes: vec![vec![Default::default(); count]; sides.len()],
            values: vec![zero; count],
            sizes: [0.0; 2],
            verdicts: Vec::new(),
            goal: SERIES_SHARE,
            amplification: 1.0,
            machine,
            task,
            surface,
            formulation,
            absorbers,
            sides,
            targets,
            clock,
        };
        let all = Vec::from_iter(0..count);
        draft.sample(&all, &all)?;
        draft.clock.lap(Phase::Solve);
        Ok(draft)
    }

    pub fn layers(&self) -> Layers<'_> {
        Layers { surface: &self.surface, formulation: &self.formulation, absorbers: &self.absorbers }
    }

    /// One side's layers, which are rough at these `spots`.
    pub fn density(&self, side: usize, spots: &[Spot]) -> Density {
        Density { rough: spots.iter().map(|spot| spot.patch).collect(), ..self.layers().density(side, &self.state) }
    }

    /// Sets V at some nodes, and the boundary's values at some.
    fn sample(&mut self, for_volumes: &[usize], nodes: &[usize]) -> Result<()> {
        let Self { surface, formulation, .. } = self;
        for (index, (side, volumes)) in self.sides.iter_mut().zip(&mut self.volumes).enumerate() {
            let own = Vec::from_iter(
                for_volumes.iter().copied().filter(|&node| formulation.touches(index, surface.piece_of(node))),
            );
            let fields = side.volume_at(&Vec::from_iter(own.iter().map(|&node| surface.nodes[node].point)))?;
            side.notice(&fields);
            own.into_iter().zip(fields).for_each(|(node, field)| volumes[node] = field);
        }
        let values = self.values_at(&Vec::from_iter(
            nodes.iter().map(|&node| &self.surface.nodes[node]).map(|node| [node.point, node.normal]),
        ))?;
        nodes.iter().zip(values).for_each(|(&node, value)| self.values[node] = value);
        Ok(())
    }

    /// The boundary's own values at some points, each with its normal.
    pub fn values_at(&self, points: &[[Point; 2]]) -> Result<Vec<Complex64>> {
        match self.task.curved.condition.data() {
            Some((key, values)) => self.machine.comm.agree(values.at(&self.surface.frame, key, points)),
            None => Ok(vec![Complex64::ZERO; points.len()]),
        }
    }

    /// What the boundary's `value` and each side's field give the unknowns at a point of a piece.
    pub fn image(
        &self,
        piece: usize,
        normal: &Point,
        value: Complex64,
        field: impl Fn(usize) -> layers::Field,
    ) -> Unknowns {
        (0..self.sides.len()).fold(self.formulation.data(value), |sum, side| {
            let term = self.formulation.combine(side, piece, [field(side)[0], along(&field(side), normal)]);
            [sum[0] + term[0], sum[1] + term[1]]
        })
    }

    pub fn right_side(&self) -> Vec<Unknowns> {
        let at = |(node, own): (usize, &crate::surface::Node)| {
            self.image(self.surface.piece_of(node), &own.normal, self.values[node], |side| self.volumes[side][node])
        };
        self.surface.nodes.iter().enumerate().map(at).collect()
    }

    pub fn judge(&self) -> Judge<'_> {
        let noise = |piece: usize| {
            let terms = self
                .sides
                .iter()
                .enumerate()
                .map(|(index, side)| self.formulation.combine(index, piece, side.errors().map(Into::into)));
            terms.fold([0.0; 2], |sum, term| [0, 1].map(|unknown| sum[unknown] + term[unknown].norm()))
        };
        let allowed = self.task.allowed_error();
        Judge {
            surface: &self.surface,
            formulation: &self.formulation,
            sizes: self.sizes,
            amplification: self.amplification,
            allowed: [allowed, if self.task.wants_gradient() { allowed } else { f64::INFINITY }],
            noise: (0..self.surface.pieces.len()).map(noise).collect(),
        }
    }

    /// The largest fields that some unknowns might give: as the layers of a wave with the size of their piece.
    pub fn sizes_of(&self, x: &[Unknowns]) -> Sizes {
        let (areas, mut sizes) = (self.surface.integrals(|_| 1.0), [0.0f64; 2]);
        let sums = [0, 1].map(|unknown| self.surface.integrals(|node| x[node][unknown].norm()));
        for (piece, own) in self.surface.pieces.iter().enumerate() {
            for (role, sums) in self.formulation.roles(piece).into_iter().zip(&sums) {
                let length = own.hull.size() / 4.0;
                let value = 2.0 * role.gain * sums[piece] / areas[piece] * if role.is_single { length } else { 1.0 };
                sizes = [sizes[0].max(value), sizes[1].max(value / length)];
            }
        }
        sizes
    }

    pub fn split(&mut self, splits: &[Split]) -> Result<bool> {
        if splits.iter().all(|split| split.along == [false; 2]) {
            return Ok(false);
        }
        let parents = self.machine.comm.agree(self.machine.pool.install(|| self.surface.split(splits)))?;
        let (surface, count) = (&self.surface, self.surface.nodes_per_patch());
        // V is smooth even at a corner, so its own values are needed only where the old ones did not resolve it.
        let is_resolved = |old: usize| {
            self.sides.iter().zip(&self.volumes).all(|(side, volumes)| {
                let (series, errors) = (entries_of(surface, volumes, old), side.errors());
                let tail = |entry: usize| {
                    series[entry].iter().flat_map(|own| own.tails(surface.basis.order)).fold(0.0, f64::max)
                };
                (0..series.len()).all(|entry| tail(entry) <= RESOLVED_SHARE * errors[entry.min(1)])
            })
        };
        let new = Vec::from_iter((0..surface.nodes.len()).filter(|node| parents[node / count].1 != WHOLE));
        let unknown = Vec::from_iter(
            new.chunks(count).filter(|nodes| !is_resolved(parents[nodes[0] / count].0)).flatten().copied(),
        );
        self.values = parents.iter().flat_map(|(old, _)| &self.values[old * count..][..count]).copied().collect();
        self.volumes.iter_mut().for_each(|own| *own = restricted(surface, own, &parents));
        self.state.nodes = restricted(surface, &self.state.nodes, &parents);
        self.sample(&unknown, &new).map(|()| true)
    }

    /// The greatest over the sides of something of V, as it counts in u.
    pub fn most_of_sides(&self, of_side: impl Fn(&Side) -> [f64; 2]) -> [f64; 2] {
        let labels = self.surface.pieces.iter().flat_map(|piece| piece.labels);
        let all = labels
            .filter_map(|label| self.formulation.side_of(label))
            .map(|(side, factor)| of_side(&self.sides[side]).map(|own| factor * own));
        all.fold([0.0; 2], |most, own| [most[0].max(own[0]), most[1].max(own[1])])
    }

    pub fn volume_sizes(&self) -> Sizes {
        self.most_of_sides(|side| side.sizes)
    }
}

/// The series of each entry of some values on a patch.
fn entries_of<const N: usize>(surface: &Surface, values: &[[Complex64; N]], patch: usize) -> [[Series; 2]; N] {
    let own = &values[patch * surface.nodes_per_patch()..][..surface.nodes_per_patch()];
    std::array::from_fn(|entry| series_of(surface, &Vec::from_iter(own.iter().map(|value| value[entry])), 0))
}

/// Values on the old patches, at the nodes of their parts.
fn restricted<const N: usize>(
    surface: &Surface,
    values: &[[Complex64; N]],
    parents: &[(usize, Part)],
) -> Vec<[Complex64; N]> {
    let (count, mut all) = (surface.nodes_per_patch(), Vec::new());
    for (old, part) in parents {
        if *part == WHOLE {
            all.extend(&values[old * count..][..count]);
            continue;
        }
        let entries =
            entries_of(surface, values, *old).map(|parts| parts.map(|own| surface.basis.values(&own.restricted(part))));
        all.extend((0..count).map(|at| entries.each_ref().map(|[re, im]| Complex64::new(re[at], im[at]))));
    }
    all
}
