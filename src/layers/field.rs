//! The potential of some layers, and its gradient, at any targets.
//!
//! D[μ] = −∇·S[nμ] and ∇D[μ] = ∇ × S[n × ∇μ] − rate·S[nμ] (Maue, 1949), so no kernel is worse than 1/r² and all sums are of charges.

use super::far::{Far, Kind};
use super::kernel::dot;
use super::line::{Factors, Line};
use super::near::{Rule, Vicinity, both_ways, finder};
use super::rule::{Rules, Singularity, Span};
use super::{Density, Kernel, Target};
use crate::Result;
use crate::machine::Machine;
use crate::math::lanes::{LANES, Lanes};
use crate::math::simd::widest;
use crate::math::vector::distance;
use crate::region::{Point, Region, difference};
use crate::surface::{Basis, Row, Series, Surface};
use num_complex::Complex64;
use rayon::prelude::*;

/// With no more targets than this, the patches are all summed directly, which also checks the multipole method.
const FEW_TARGETS: usize = 512;

/// So is a target within this share of a patch from a node, whose field as a point could not be taken back.
const NODE_ZONE: f64 = 2e-3;

/// The patches whose terms are held at a time.
const PATCHES_AT_ONCE: usize = 256;

/// A potential, and its derivatives along x, y and z.
pub type Field = [Complex64; 4];

/// The potential, and the gradient.
pub type Wanted = [bool; 2];

pub fn along(field: &Field, direction: &Point) -> Complex64 {
    (0..3).map(|axis| field[1 + axis] * direction[axis]).sum()
}

fn add(sum: &mut Field, term: &Field) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += term);
}

/// A target must lie on a patch or clear of all, as [`limits`](super::limits) sees to.
pub fn evaluate(
    machine: &Machine,
    kernel: &Kernel,
    surface: &Surface,
    density: &Density,
    targets: &[Target],
    wanted: Wanted,
) -> Result<Vec<Field>> {
    let layers = Layers { kernel, surface, density, wanted, parts: 1 + usize::from(density.is_complex()) };
    let finder = finder(targets, surface.dim());
    let mut is_direct = vec![targets.len() <= FEW_TARGETS; targets.len()];
    for (index, node) in surface.nodes.iter().enumerate().filter(|_| targets.len() > FEW_TARGETS) {
        let zone = NODE_ZONE * surface.patches[index / surface.nodes_per_patch()].size();
        let around = Region::at(surface.dim(), node.point).widened(zone);
        for target in finder.meeting(&around) {
            is_direct[target] |= targets[target].on.is_none() && distance(&targets[target].point(), &node.point) < zone;
        }
    }
    let (direct, summed): (Vec<_>, Vec<_>) = (0..targets.len()).partition(|&target| is_direct[target]);
    let (mut fields, own) =
        (vec![Field::default(); targets.len()], Vec::from_iter(machine.comm.share(surface.patches.len())));
    for patches in own.chunks(PATCHES_AT_ONCE) {
        let of_patch = |&patch: &usize| {
            let vicinity = Vicinity::new(surface, patch);
            let mut near = vicinity.targets(&finder);
            near.retain(|&target| !is_direct[target]);
            let chosen = Vec::from_iter(near.iter().map(|&at| (at, false)).chain(direct.iter().map(|&at| (at, true))));
            layers.of_patch(patch, &vicinity, targets, chosen)
        };
        let terms: Vec<_> = machine.pool.install(|| patches.par_iter().map(of_patch).collect());
        terms.iter().flatten().for_each(|(target, term)| add(&mut fields[*target], term));
    }
    machine.comm.sum(bytemuck::cast_slice_mut(&mut fields));
    direct.iter().for_each(|&target| add(&mut fields[target], &layers.of_charges(&targets[target].point())));
    if !summed.is_empty() {
        let far = layers.of_points(machine, summed.iter().map(|&target| targets[target].point()).collect())?;
        summed.iter().zip(&far).for_each(|(&target, term)| add(&mut fields[target], term));
    }
    fields.iter_mut().for_each(|field| field[0] += density.constant);
    Ok(fields)
}

struct Layers<'a> {
    kernel: &'a Kernel,
    surface: &'a Surface,
    density: &'a Density,
    wanted: Wanted,
    /// Those of the density.
    parts: usize,
}

/// For the density's real and imaginary part: σ, μ and the current at the nodes of a line.
type Values = [[Lanes; 5]; 2];

/// A field's real and imaginary parts, before the sum over the lanes.
type Sums = [[Lanes; 4]; 2];

impl Layers<'_> {
    /// What a patch gives some targets. Each comes with whether it gets all of that, or only what the points lack.
    fn of_patch(
        &self,
        patch: usize,
        vicinity: &Vicinity,
        targets: &[Target],
        chosen: Vec<(usize, bool)>,
    ) -> Vec<(usize, Field)> {
        let Surface { basis, .. } = self.surface;
        let channels = self.density.channels(self.surface, patch, self.wanted[1]);
        let [coarse, fine] = [*basis, Basis::of(LANES)].map(|basis| rows_of(&channels, basis));
        let channels = channels.each_ref().map(both_ways);
        let rules = Rules::new(
            self.surface.dim(),
            basis.order,
            self.surface.accuracy_on(vicinity.patch),
            if self.wanted[1] { Singularity::Cauchy } else { Singularity::Weak },
        );
        let (mut spans, mut terms) = (Vec::new(), Vec::new());
        let surroundings = vicinity.surroundings();
        for (index, is_whole) in chosen {
            let (target, mut sums) = (&targets[index], Sums::default());
            let rule = if surroundings.contains(&target.point()) {
                vicinity.rule(&rules, target, &mut spans)
            } else {
                Rule::Points
            };
            match rule {
                Rule::Points if !is_whole => continue,
                Rule::Points => self.add_rows(&vicinity.points, &coarse, (&target.point(), 1.0), &mut sums),
                Rule::Fine => self.add_rows(&vicinity.fine, &fine, (&target.seen_from(vicinity.patch), 1.0), &mut sums),
                Rule::Spans(point) => self.add_spans(vicinity, &channels, (&spans, point.as_ref()), &mut sums),
            }
            if !is_whole {
                self.add_rows(&vicinity.points, &coarse, (&target.point(), -1.0), &mut sums);
            }
            terms.push((index, std::array::from_fn(|at| Complex64::new(sums[0][at].sum(), sums[1][at].sum()))));
        }
        terms
    }

    /// `channels` are `[part][the axis along the lanes]`.
    fn add_spans(
        &self,
        vicinity: &Vicinity,
        channels: &[[[Series; 5]; 2]; 2],
        (spans, target): (&[Span], Option<&Point>),
        sums: &mut Sums,
    ) {
        widest(
            #[inline(always)]
            || {
                let (mut factors, mut values) = (Factors::new(), Values::default());
                for span in spans {
                    let line = Line::of_span(&vicinity.series[span.axis], span, target, &mut factors);
                    for (values, channels) in values.iter_mut().zip(&channels[..self.parts]) {
                        for (value, series) in values.iter_mut().zip(&channels[span.axis]) {
                            if !series.0.is_empty() {
                                *value = factors.values(series);
                            }
                        }
                    }
                    self.add_line(&line, &values, sums);
                }
            },
        )
    }

    #[inline(never)]
    fn add_rows(&self, rows: &[Row], values: &[Values], (target, sign): (&Point, f64), sums: &mut Sums) {
        widest(
            #[inline(always)]
            || {
                for (row, values) in rows.iter().zip(values) {
                    self.add_line(&Line { weights: row.weights * sign, ..Line::of_row(row, target) }, values, sums);
                }
            },
        )
    }

    #[inline(always)]
    fn add_line(&self, line: &Line, values: &Values, sums: &mut Sums) {
        let Line { offsets, normals, weights } = line;
        let (has_single, rate) = (!self.density.single.is_empty(), self.kernel.rate);
        let (radials, towards) = (self.kernel.at(offsets, has_single && self.wanted[0]), dot(offsets, normals));
        let areas = if has_single { line.areas() } else { Lanes::default() };
        for (of_kernel, &[green, slope, _]) in radials[..self.kernel.parts].iter().enumerate() {
            let screened = green * rate.re + radials[1 - of_kernel][0] * [-rate.im, rate.im][of_kernel];
            for (of_density, [single, double, current @ ..]) in values[..self.parts].iter().enumerate() {
                let weights = *weights * if of_kernel + of_density == 2 { -1.0 } else { 1.0 };
                let (sums, charge) = (&mut sums[(of_kernel + of_density) % 2], *single * areas);
                sums[0] += (green * charge - slope * towards * *double) * weights;
                for axis in 0..if self.wanted[1] { 3 } else { 0 } {
                    let [next, last] = [(axis + 1) % 3, (axis + 2) % 3];
                    let curl = offsets[next] * current[last] - offsets[last] * current[next];
                    sums[1 + axis] +=
                        (slope * (offsets[axis] * charge + curl) - screened * normals[axis] * *double) * weights;
                }
            }
        }
    }

    fn of_charges(&self, target: &Point) -> Field {
        let mut field = Field::default();
        for charges in self.density.charges.chunks(LANES) {
            let offsets = [0, 1, 2].map(|axis| Lanes::of(charges, |(point, _)| target[axis] - point[axis]));
            let [re, im] = self.kernel.at(&offsets, true);
            for (lane, (point, charge)) in charges.iter().enumerate() {
                let [green, slope] = [0, 1].map(|order| Complex64::new(re[order].0[lane], im[order].0[lane]) * charge);
                let [x, y, z] = difference(target, point).map(|offset| slope * offset);
                add(&mut field, &[green, x, y, z]);
            }
        }
        field
    }

    /// The field of the nodes as points, and of the charges.
    fn of_points(&self, machine: &Machine, targets: Vec<Point>) -> Result<Vec<Field>> {
        let Self { kernel, surface, density, wanted, .. } = *self;
        let (dim, has_double, mut fields) =
            (surface.dim(), !density.double.is_empty(), vec![Field::default(); targets.len()]);
        let sources =
            surface.nodes.iter().map(|node| node.point).chain(density.charges.iter().map(|(point, _)| *point));
        let outputs = [(wanted[0] && !density.single.is_empty()) || !kernel.is_laplace(), wanted[1] || has_double];
        let kind = Kind { dipoles: false, fields: outputs, complex: self.parts > 1, iterated: false };
        let mut far = Far::new(machine, kernel, surface, [sources.collect(), targets], kind)?;
        let mut sum = |at_node: &dyn Fn(usize) -> Complex64, of_charges: f64, term: &dyn Fn(Field) -> Field| {
            let amplitudes =
                (0..surface.nodes.len()).map(at_node).chain(density.charges.iter().map(|(_, own)| own * of_charges));
            far.apply(amplitudes).map(|all| fields.iter_mut().zip(all).for_each(|(sum, own)| add(sum, &term(own))))
        };
        if !density.single.is_empty() {
            sum(&|node| density.single[node] * surface.nodes[node].area, 1.0, &|own| own)?;
        }
        for axis in (0..dim).filter(|_| has_double && (wanted[0] || !kernel.is_laplace())) {
            let dipole =
                |node: usize| density.double[node] * (surface.nodes[node].area * surface.nodes[node].normal[axis]);
            let term = |own: Field| {
                [0, 1, 2, 3]
                    .map(|at| if at == 0 { -own[1 + axis] } else { own[0] * kernel.rate * -f64::from(at == 1 + axis) })
            };
            sum(&dipole, 0.0, &term)?;
        }
        if has_double && wanted[1] {
            let currents = machine.pool.install(|| self.currents());
            for axis in if dim == 2 { 2..3 } else { 0..3 } {
                let curl = |own: Field| {
                    let (mut field, [next, last]) = (Field::default(), [1, 2].map(|step| 1 + (axis + step) % 3));
                    (field[next], field[last]) = (own[last], -own[next]);
                    field
                };
                sum(&|node| currents[node][axis], 0.0, &curl)?;
            }
        }
        Ok(fields)
    }

    /// At each node, times its weight.
    fn currents(&self) -> Vec<[Complex64; 3]> {
        let Surface { basis, patches, .. } = self.surface;
        let of_patch = |patch: usize| {
            let values = rows_of(&self.density.channels(self.surface, patch, true), basis);
            patches[patch].rows(basis).into_iter().zip(values).flat_map(|(row, [re, im])| {
                (0..basis.order).map(move |lane| {
                    [2, 3, 4].map(|at| Complex64::new(re[at].0[lane], im[at].0[lane]) * row.weights.0[lane])
                })
            })
        };
        (0..patches.len()).into_par_iter().flat_map_iter(of_patch).collect()
    }
}

fn rows_of(channels: &[[Series; 5]; 2], basis: &Basis) -> Vec<Values> {
    let at_nodes = |series: &Series| if series.0.is_empty() { Vec::new() } else { series.map(&basis.synthesis).0 };
    let values = channels.each_ref().map(|part| part.each_ref().map(at_nodes));
    let of_row = |row: usize| {
        values.each_ref().map(|part| part.each_ref().map(|rows| rows.get(row).copied().unwrap_or_default()))
    };
    (0..basis.order).map(of_row).collect()
}
