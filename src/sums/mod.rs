//! The fields of points and prisms at targets.
//!
//! The multipole method takes the bodies' moments, and leaves out every pair of colleagues of which one is a leaf.
//! Those are summed directly. The tree balances the two costs, and is fine only where both targets and bodies are.
//! Every rank knows all bodies and all targets, and computes its share of the leaves.

mod checked;
mod coupling;
mod device;
mod groups;
mod images;
mod layout;
mod map;
mod pairs;
mod prisms;
mod series;
mod sorted;
#[cfg(test)]
mod tests;

pub use checked::{Summed, sum};
pub use map::BodyOperator;
pub use pairs::{Columns, Pairs, logarithm};

use crate::engine::{Pool, pool_bytes};
use crate::fmm::{Program, Scheme};
use crate::kernel::{Field, Green, Term};
use crate::machine::Machine;
use crate::operator::Operator;
use crate::problem::Problem;
use crate::region::Point;
use crate::source::Shapes;
use crate::tables::{Store, tolerance_class};
use crate::tree::{Lattice, Partition, Tree};
use crate::{Error, Result};
use groups::Direct;
use images::Images;
use indicatif::DecimalBytes;
use layout::Layout;
use rayon::prelude::*;
use series::{Entry, Items};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The worst relative error of a field with so many derivatives of the kernel is that of one point on a leaf's corner,
/// seen on the nearest far corner. It is fitted as c·gain^(−order) + C·accuracy^power, for tables of that accuracy.
const WORST_ERRORS: [Fit; 4] = [
    Fit { order: (2.7, 3.0), tables: (300.0, 0.82) },
    Fit { order: (21.0, 2.6), tables: (1e3, 0.71) },
    Fit { order: (330.0, 2.5), tables: (4e3, 0.64) },
    Fit { order: (5e3, 2.4), tables: (1.6e4, 0.58) },
];
const MOST_ORDER: usize = 28;

/// The share of a field's allowed error that the direct sums' accuracy is, by its derivatives.
const DERIVATIVE_SHARES: [f64; 3] = [1.0, 0.1, 0.004];

struct Fit {
    order: (f64, f64),
    tables: (f64, f64),
}

/// What the sums are asked for.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// Its fields must share their Green's function.
    pub problem: &'a Problem,
    pub shapes: &'a Shapes,
    pub voxel: Option<(Point, f64)>,
    pub targets: &'a [Point],
    /// The variances of Gaussians over which the field is averaged at the targets.
    pub blurs: Option<&'a [f64]>,
    /// So many of the last targets are summed directly over all bodies, if the kernel allows it.
    pub probes: usize,
    pub complex: bool,
    /// The error of any one body's potential, as a share of its size.
    pub accuracy: f64,
    /// The factor by which the far field may be worse than that for a point on a leaf's corner.
    pub leeway: f64,
    pub reused: bool,
    /// Whether it serves an iteration, for which even a quick sum is worth a tree.
    pub iterated: bool,
}

impl Request<'_> {
    fn green(&self) -> Green {
        self.problem.underived(self.problem.fields[0])
    }

    fn lanes(&self) -> usize {
        1 + usize::from(self.complex || self.green().is_complex())
    }

    /// The entries of all fields, one after another.
    fn entries(&self) -> Vec<Entry> {
        let green = self.green();
        let of_field = |field: &Field| {
            let plain =
                Vec::from_iter((0..green.outputs.len()).map(|component| Entry { component, derivative: [0; 3] }));
            (0..field.derivatives()).fold(plain, |entries, _| {
                entries.iter().flat_map(|entry| (0..green.dim).map(|axis| entry.along(axis))).collect()
            })
        };
        self.problem.fields.iter().flat_map(of_field).collect()
    }

    /// The kernel whose outputs are those entries.
    fn kernel(&self, green: &Green) -> Green {
        let entries = self.entries();
        let terms = entries.iter().enumerate().flat_map(|(output, entry)| {
            green.terms.iter().filter(|term| term.output == entry.component).map(move |term| Term {
                output,
                derivative: [0, 1, 2].map(|axis| term.derivative[axis] + entry.derivative[axis]),
                ..*term
            })
        });
        Green { terms: terms.collect(), outputs: vec![0; entries.len()], ..green.clone() }
    }

    /// The hardest field's fit, and the error that each of its two terms may have.
    fn worst_case(&self) -> (&'static Fit, f64) {
        let of_field = self.problem.fields.iter().map(|field| field.derivatives()).max().unwrap_or_default();
        let of_kernel = self.green().terms.iter().map(Term::derivatives).min().unwrap_or_default();
        (&WORST_ERRORS[(of_field + of_kernel).min(3)], self.leeway * self.accuracy / DERIVATIVE_SHARES[of_field])
    }

    fn order(&self) -> usize {
        let (Fit { order: (factor, gain), .. }, error) = self.worst_case();
        ((factor / error).log(*gain).ceil() as usize).clamp(4, MOST_ORDER)
    }

    fn scheme(&self, lattice: &Lattice) -> Scheme {
        let (Fit { tables: (factor, power), .. }, error) = self.worst_case();
        let accuracy = tolerance_class((error / factor).powf(power.recip())).max(1e-16);
        let mut scheme = Scheme::new(self.green(), lattice, self.order(), accuracy, self.complex, self.reused);
        // A constant would reach the pairs that are summed directly too. A point's moments do not fall with their degree.
        (scheme.green.constant_from, scheme.far_only) = (None, true);
        scheme.leaf_accuracy *= crate::tables::LEAF_DECAY.powi(scheme.order as i32);
        scheme
    }
}

/// The linear map from amplitudes, `[body][component][re, im]`, to fields, `[target][entry][re, im]`.
pub struct Sums {
    machine: Machine,
    layout: Layout,
    direct: Direct,
    far: Option<Operator>,
    images: Option<Images>,
    /// The entries of an amplitude, and of the fields.
    entries: [Vec<Entry>; 2],
    lanes: usize,
    scale: f64,
    /// What the Gaussians' widths multiply the far field by.
    far_factor: f64,
    bodies: usize,
    /// After an application, for each depth: the strength of a point on a corner whose moments are as large as any leaf's.
    strengths: Vec<f64>,
}

impl Sums {
    /// Collective.
    pub fn new(machine: &Machine, request: &Request) -> Result<Self> {
        if request.problem.boundary().has_walls() {
            let (problem, shapes, images) = Images::unfold(request.problem, request.shapes, request.lanes())?;
            let sums = Self::new(machine, &Request { problem: &problem, shapes: &shapes, ..*request })?;
            return Ok(Self { images: Some(images), ..sums });
        }
        let layout = machine.comm.agree(machine.pool.install(|| Layout::new(machine, request)))?;
        let operator = |(tree, partition): &(Arc<Tree>, Partition)| {
            let scheme = request.scheme(&tree.lattice);
            let program = Program::new(machine, &mut Store::default(), tree.clone(), partition.clone(), scheme)?;
            machine.comm.agree(require_room(machine, &program))?;
            Operator::from_program(machine, program, 1.0)
        };
        let far = layout.tree.as_ref().map(operator).transpose()?;
        let (green, inputs) = (request.green(), request.green().inputs.len());
        let short = far.as_ref().map_or(&green, |far| &far.program.scheme.green);
        let direct = machine
            .pool
            .install(|| Direct::new(machine, request, [short, &green].map(|green| request.kernel(green)), &layout));
        let amplitude = (0..inputs).map(|component| Entry { component, derivative: [0; 3] }).collect();
        Ok(Self {
            machine: machine.clone(),
            entries: [amplitude, request.entries()],
            lanes: request.lanes(),
            scale: request.problem.scale,
            far_factor: (green.terms[0].profile.rate().re * layout.most_variance() / 2.0).exp(),
            bodies: request.shapes.count(),
            strengths: Vec::new(),
            images: None,
            layout,
            direct,
            far,
        })
    }

    /// The real numbers of an amplitude, and of the fields at a target.
    pub fn widths(&self) -> [usize; 2] {
        self.entries.each_ref().map(|entries| entries.len() * self.lanes)
    }

    pub fn leaves(&self) -> usize {
        self.layout.tree.as_ref().map_or(0, |(tree, _)| tree.leaf_count())
    }

    /// After an application: about the field of those points at a leaf's distance, which the far field's error is a share of.
    pub fn corner_field(&self, green: &Green, field: Field) -> f64 {
        let Some((tree, _)) = &self.layout.tree else { return 0.0 };
        let of_depth = |(depth, strength): (u32, &f64)| {
            let size = tree.lattice.size(depth);
            strength * green.response(size) / std::f64::consts::PI / size.powi((green.dim + field.derivatives()) as i32)
        };
        (0..).zip(&self.strengths).map(of_depth).fold(0.0, f64::max)
    }

    /// Collective. Every rank passes all amplitudes, and gets all fields.
    pub fn apply(&mut self, amplitudes: &[f64]) -> Result<Vec<f64>> {
        let with_images = self.images.as_ref().map(|images| images.spread(amplitudes));
        let amplitudes = with_images.as_deref().unwrap_or(amplitudes);
        let (
            [inputs, outputs],
            Self { machine, layout, direct, far, entries, lanes, scale, far_factor, strengths, .. },
        ) = (self.widths(), &mut *self);
        let Layout { sources, targets, .. } = &*layout;
        let sorted = machine.pool.install(|| sources.gather(amplitudes, inputs, *scale));
        let mut fields = vec![0.0; targets.len() * outputs];
        if let Some(far) = far {
            let (tree, first, series) =
                (far.program.tree.clone(), far.program.boxes.leaves.start, far.program.inputs.clone());
            let (greatest, of_corner) =
                (Vec::from_iter((0..=tree.depth()).map(|_| AtomicU64::new(0))), series::corner_norm(&series));
            far.apply_to_series(
                |_| Vec::new(),
                |_, scratch, leaf, moments| {
                    let items = Items::new(&tree, sources, first + leaf, &series, &entries[0], *lanes);
                    items.project(
                        &sorted[sources.range(first + leaf..first + leaf + 1).start * inputs..],
                        *far_factor / items.volume,
                        moments,
                        scratch,
                    );
                    let strength = faer::ColRef::from_slice(moments).norm_l2() * items.volume / of_corner;
                    // The bits of positive numbers are in the numbers' order.
                    greatest[tree.leaf(first + leaf).depth as usize].fetch_max(strength.to_bits(), Relaxed);
                    Ok(())
                },
            )?;
            *strengths = greatest.into_iter().map(|bits| machine.comm.max(f64::from_bits(bits.into_inner()))).collect();
            far.with_coefficients(|coefficients| {
                let program = coefficients.program;
                targets.by_leaf(&mut fields, outputs, program.boxes.leaves.clone()).into_par_iter().for_each(
                    |(leaf, values)| {
                        let totals = &coefficients.totals[program.span(Pool::Totals, leaf - first)];
                        Items::new(&tree, targets, leaf, &program.outputs, &entries[1], *lanes)
                            .evaluate(totals, 1.0, values);
                    },
                );
            });
        }
        direct.add(machine, layout, &sorted, &mut fields)?;
        let mut fields = targets.scatter(&fields, outputs, targets.len());
        machine.comm.sum(&mut fields);
        Ok(fields)
    }

    /// Collective. The conjugate transpose.
    pub fn apply_adjoint(&mut self, fields: &[f64]) -> Result<Vec<f64>> {
        let bodies = self.bodies;
        let ([inputs, outputs], Self { machine, layout, direct, far, entries, lanes, scale, far_factor, .. }) =
            (self.widths(), &mut *self);
        let Layout { sources, targets, .. } = &*layout;
        let sorted = machine.pool.install(|| targets.gather(fields, outputs, *scale));
        let mut amplitudes = vec![0.0; sources.len() * inputs];
        if let Some(far) = far {
            let (tree, first, series) =
                (far.program.tree.clone(), far.program.boxes.leaves.start, far.program.outputs.clone());
            let (entries, lanes, factor) = (&*entries, *lanes, *far_factor);
            far.adjoint_of_series(
                |leaf, totals| {
                    let own = &sorted[targets.range(first + leaf..first + leaf + 1).start * outputs..];
                    Items::new(&tree, targets, first + leaf, &series, &entries[1], lanes).project(
                        own,
                        1.0,
                        totals,
                        &mut Vec::new(),
                    );
                },
                |program, moments| {
                    sources.by_leaf(&mut amplitudes, inputs, program.boxes.leaves.clone()).into_par_iter().for_each(
                        |(leaf, values)| {
                            let items = Items::new(&tree, sources, leaf, &program.inputs, &entries[0], lanes);
                            items.evaluate(
                                &moments[program.span(Pool::Moments, leaf - first)],
                                factor / items.volume,
                                values,
                            );
                        },
                    );
                },
            )?;
        }
        direct.add_adjoint(machine, layout, &sorted, &mut amplitudes)?;
        let mut amplitudes = sources.scatter(&amplitudes, inputs, bodies);
        machine.comm.sum(&mut amplitudes);
        Ok(self.images.as_ref().map(|images| images.gather(&amplitudes)).unwrap_or(amplitudes))
    }
}

fn require_room(machine: &Machine, program: &Program) -> Result<()> {
    let [needed, available] = [pool_bytes(&program.shapes) as u64, machine.host_memory];
    if needed <= available {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "the {} leaves round the sources and the targets need {}, but a rank has {}; use more nodes, or fewer targets at a time",
        program.tree.leaf_count(),
        DecimalBytes(needed),
        DecimalBytes(available)
    )))
}
