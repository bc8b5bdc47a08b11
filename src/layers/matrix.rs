//! The map from layers to their potential and its normal derivative at the boundary's own nodes, for many applications.

use super::far::{Far, Kind};
use super::kernel::dot;
use super::line::{Factors, Line};
use super::near::{Rule, Vicinity, finder};
use super::rule::{Rules, Singularity};
use super::{Density, Kernel, Target};
use crate::machine::Machine;
use crate::math::lanes::{LANES, Lanes};
use crate::math::simd::widest;
use crate::region::Point;
use crate::surface::{Basis, Series, Surface};
use crate::{Error, Result};
use indicatif::DecimalBytes;
use num_complex::Complex64;
use rayon::prelude::*;

/// One real kernel: of the single or the double layer, for the potential or its normal derivative, and which part of that.
#[derive(Clone, Copy)]
struct Entry {
    layer: usize,
    trace: usize,
    part: usize,
}

/// What the points of one patch lack.
struct Block {
    patch: usize,
    targets: Vec<u32>,
    /// `[target][entry][node]`.
    weights: Vec<f64>,
}

/// On the boundary it gives the mean of the two sides' limits. The double layer's normal derivative does not converge
/// there, so only a difference of two such matrices has a meaning.
pub struct Matrix<'a> {
    machine: &'a Machine,
    surface: &'a Surface,
    entries: Vec<Entry>,
    blocks: Vec<Block>,
    /// For each layer.
    far: [Option<Far>; 2],
    /// Those of the targets: the nodes, and then the charges, which have none.
    normals: Vec<Point>,
    is_complex: bool,
}

impl<'a> Matrix<'a> {
    /// For densities that have the layers and the charges' places of `like`. `traces` say for each layer
    /// whether its potential and its normal derivative are wanted.
    pub fn new(
        machine: &'a Machine,
        kernel: &Kernel,
        surface: &'a Surface,
        like: &Density,
        traces: [[bool; 2]; 2],
        complex: bool,
    ) -> Result<Self> {
        let mut targets = Target::nodes(surface);
        targets.extend(like.charges.iter().map(|(point, _)| Target::at(*point)));
        let mut normals = Vec::from_iter(surface.nodes.iter().map(|node| node.normal));
        normals.resize(targets.len(), [0.0; 3]);
        let layers = [!like.single.is_empty(), !like.double.is_empty()];
        let all = (0..4 * kernel.parts).map(|at| Entry { layer: at & 1, trace: at >> 1 & 1, part: at >> 2 });
        let entries = Vec::from_iter(all.filter(|entry| layers[entry.layer] && traces[entry.layer][entry.trace]));
        let far = |layer: usize| {
            let points = Vec::from_iter(targets.iter().map(Target::point));
            let sources = points[..if layer == 0 { points.len() } else { surface.nodes.len() }].to_vec();
            let kind = Kind { dipoles: layer == 1, fields: traces[layer], complex, iterated: true };
            layers[layer].then(|| Far::new(machine, kernel, surface, [sources, points], kind)).transpose()
        };
        let is_complex = complex || kernel.parts > 1;
        let mut matrix =
            Self { machine, surface, entries, blocks: Vec::new(), far: [far(0)?, far(1)?], normals, is_complex };
        let (finder, own) = (finder(&targets, surface.dim()), machine.comm.share(surface.patches.len()));
        let sampled = own.clone().step_by(own.len().div_ceil(32).max(1));
        let mean = sampled.clone().map(|patch| Vicinity::new(surface, patch).targets(&finder).len()).sum::<usize>()
            / sampled.len().max(1);
        machine.comm.agree(matrix.require_room(mean * own.len()))?;
        let builder =
            Builder { kernel, surface, entries: &matrix.entries, targets: &targets, normals: &matrix.normals };
        let block = |patch| {
            let vicinity = Vicinity::new(surface, patch);
            builder.block(patch, &vicinity, vicinity.targets(&finder))
        };
        matrix.blocks = machine.pool.install(|| own.into_par_iter().map(block).collect());
        Ok(matrix)
    }

    /// About half of the `candidates` for a patch's neighbours are near it.
    fn require_room(&self, candidates: usize) -> Result<()> {
        let needed = (candidates / 2 * self.entries.len() * self.surface.nodes_per_patch() * size_of::<f64>()) as u64;
        if needed <= self.machine.host_memory / 2 {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "the boundary's {} nodes need about {} for their near field, but a rank has {} for everything; use more nodes, or \
             loosen solver.tolerance",
            self.surface.nodes.len(),
            DecimalBytes(needed),
            DecimalBytes(self.machine.host_memory)
        )))
    }

    /// The potential and its normal derivative at each node, and then at each charge.
    pub fn apply(&mut self, density: &Density) -> Result<Vec<[Complex64; 2]>> {
        let (nodes, dim) = (&self.surface.nodes, self.surface.dim());
        let mut traces = vec![[Complex64::ZERO; 2]; self.normals.len()];
        let products: Vec<Vec<Complex64>> = self.machine.pool.install(|| {
            let (count, entries, is_complex) = (self.surface.nodes_per_patch(), &self.entries, self.is_complex);
            self.blocks.par_iter().map(|block| block.apply(entries, count, density, is_complex)).collect()
        });
        for (block, products) in self.blocks.iter().zip(products) {
            for (&target, products) in block.targets.iter().zip(products.chunks(self.entries.len())) {
                self.entries
                    .iter()
                    .zip(products)
                    .for_each(|(entry, product)| traces[target as usize][entry.trace] += product);
            }
        }
        self.machine.comm.sum(bytemuck::cast_slice_mut(&mut traces));
        let charges = nodes.iter().zip(&density.single).map(|(node, own)| own * node.area);
        let charges = charges.chain(density.charges.iter().map(|(_, charge)| *charge));
        let dipoles = nodes
            .iter()
            .zip(&density.double)
            .flat_map(|(node, own)| node.normal[..dim].iter().map(move |n| own * (n * node.area)));
        let [single, double] = &mut self.far;
        let fields = [single.as_mut().map(|far| far.apply(charges)), double.as_mut().map(|far| far.apply(dipoles))];
        for fields in fields.into_iter().flatten() {
            for ((trace, field), normal) in traces.iter_mut().zip(fields?).zip(&self.normals) {
                *trace = [trace[0] + field[0], trace[1] + super::field::along(&field, normal)];
            }
        }
        traces.iter_mut().for_each(|trace| trace[0] += density.constant);
        Ok(traces)
    }
}

impl Block {
    /// `[target][entry]`.
    fn apply(&self, entries: &[Entry], count: usize, density: &Density, is_complex: bool) -> Vec<Complex64> {
        let parts = [&density.single, &density.double].map(|values| {
            let own = values.get(self.patch * count..(self.patch + 1) * count).unwrap_or_default();
            [Vec::from_iter(own.iter().map(|own| own.re)), own.iter().map(|own| own.im).collect()]
        });
        let product = |(weights, entry): (&[f64], &Entry)| {
            let with = |values: &[f64]| faer::RowRef::from_slice(weights) * faer::ColRef::from_slice(values);
            let [re, im] = &parts[entry.layer];
            Complex64::new(with(re), if is_complex { with(im) } else { 0.0 })
                * [Complex64::ONE, Complex64::I][entry.part]
        };
        crate::math::dense::with_faer(|| self.weights.chunks(count).zip(entries.iter().cycle()).map(product).collect())
    }
}

struct Builder<'a> {
    kernel: &'a Kernel,
    surface: &'a Surface,
    entries: &'a [Entry],
    targets: &'a [Target],
    normals: &'a [Point],
}

impl Builder<'_> {
    /// Sets each entry's kernel on a line, times the weights.
    #[inline(always)]
    fn integrands(&self, line: &Line, normal: &Point, values: &mut [Lanes]) {
        let radials = self.kernel.at(&line.offsets, self.entries[0].layer + self.entries[0].trace == 0);
        let (at_source, at_target) = (dot(&line.offsets, &line.normals), dot(&line.offsets, normal));
        for (value, entry) in values.iter_mut().zip(self.entries) {
            let [green, slope, bend] = radials[entry.part];
            *value = line.weights
                * match (entry.layer, entry.trace) {
                    (0, 0) => green * line.areas(),
                    (0, _) => slope * at_target * line.areas(),
                    (_, 0) => slope * at_source * -1.0,
                    _ => (slope * dot(&line.normals, normal) + bend * at_source * at_target) * -1.0,
                };
        }
    }

    fn block(&self, patch: usize, vicinity: &Vicinity, candidates: Vec<usize>) -> Block {
        let (basis, dim, count) = (self.surface.basis, self.surface.dim(), self.entries.len());
        let (order, rows, fine) = (basis.order, vicinity.points.len(), Basis::of(LANES));
        let is_hyper = self.entries.iter().any(|entry| entry.layer + entry.trace == 2);
        let rules = Rules::new(
            dim,
            order,
            self.surface.accuracy_on(vicinity.patch),
            if is_hyper { Singularity::Hyper } else { Singularity::Weak },
        );
        let (mut spans, mut factors, mut values) = (Vec::new(), Factors::new(), vec![Lanes::default(); count]);
        let mut block = Block { patch, targets: Vec::new(), weights: Vec::new() };
        for index in candidates {
            let (target, normal) = (&self.targets[index], &self.normals[index]);
            // For each entry: the integrals against the Legendre polynomials, with u along the lanes and with v.
            let mut moments = vec![[[Lanes::default(); LANES]; 2]; count];
            match vicinity.rule(&rules, target, &mut spans) {
                Rule::Points => continue,
                Rule::Fine => widest(
                    #[inline(always)]
                    || {
                        let point = target.seen_from(vicinity.patch);
                        for (row, across) in vicinity.fine.iter().zip(&fine.polynomials) {
                            self.integrands(&Line::of_row(row, &point), normal, &mut values);
                            add_moments(&mut moments, 0, (fine.synthesis.columns(), across), [order, rows], &values);
                        }
                    },
                ),
                Rule::Spans(point) => widest(
                    #[inline(always)]
                    || {
                        for span in &spans {
                            let line = Line::of_span(&vicinity.series[span.axis], span, point.as_ref(), &mut factors);
                            self.integrands(&line, normal, &mut values);
                            add_moments(
                                &mut moments,
                                span.axis,
                                (&factors.along, &factors.across),
                                [order, rows],
                                &values,
                            );
                        }
                    },
                ),
            }
            let mut weights = Vec::from_iter(moments.iter().map(|[by_u, by_v]| {
                let row = |row: usize| by_u[row] + Lanes::padded(by_v.iter().map(|column| column.0[row]));
                Series((0..rows).map(row).collect()).map(&basis.weighing)
            }));
            widest(
                #[inline(always)]
                || {
                    for (row, points) in vicinity.points.iter().enumerate() {
                        self.integrands(&Line::of_row(points, &target.point()), normal, &mut values);
                        weights
                            .iter_mut()
                            .zip(&values)
                            .for_each(|(weights, &values)| weights.0[row] = weights.0[row] - values);
                    }
                },
            );
            block.targets.push(index as u32);
            weights.iter().flat_map(|weights| &weights.0).for_each(|row| block.weights.extend(&row.0[..order]));
        }
        block.weights.shrink_to_fit();
        block
    }
}

/// Adds a line along `axis`, given the Legendre polynomials along it and across it, and how many of each count.
#[inline(always)]
fn add_moments(
    moments: &mut [[[Lanes; LANES]; 2]],
    axis: usize,
    (along, across): (&[Lanes], &Lanes),
    [order, rows]: [usize; 2],
    values: &[Lanes],
) {
    for (moments, &values) in moments.iter_mut().zip(values) {
        let mut line = Lanes::default();
        for (sum, &polynomial) in line.0.iter_mut().zip(&along[..order]) {
            *sum = (values * polynomial).sum();
        }
        for (sum, &factor) in moments[axis][..rows].iter_mut().zip(&across.0) {
            *sum += line * factor;
        }
    }
}
