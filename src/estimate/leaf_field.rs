//! How well one leaf's polynomial stands for the field, judged from the decay of its Legendre coefficients.

use crate::engine::Gauges;
use crate::math::layout::{Layout, Mode, hadamard};
use crate::math::polynomial::NORMS;
use bytemuck_derive::{Pod, Zeroable};

/// The squares of two further degrees are taken to fall by a ratio in this range.
const DECAY: [f64; 2] = [0.01, 0.7];

/// One leaf's record. All are means over the leaf, or their roots.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct LeafField {
    /// The size of u's largest component, and of its gradient's.
    pub size: f64,
    pub slope: f64,
    /// The size of the whole gradient.
    pub slope_norm: f64,
    /// A lower bound on the largest component anywhere in the leaf.
    pub peak: f64,
    /// The size of the degrees that the leaf's order leaves out, and of their gradient.
    pub tail: f64,
    pub slope_tail: f64,
    /// The mean and the size of f.
    pub source: f64,
    pub source_size: f64,
    /// f·u, with u scaled.
    pub product: f64,
}

/// A norm that neither overflows nor vanishes.
pub fn norm(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let unit = values.clone().fold(f64::MIN_POSITIVE, |most, value| most.max(value.abs()));
    unit * values.map(|value| (value / unit).powi(2)).sum::<f64>().sqrt()
}

/// Along each axis, the value at a corner of the first modes that a layout leaves out.
pub fn corner_growth(layout: &Layout) -> f64 {
    (2.0 * layout.order as f64 / layout.dim as f64 + 1.0).sqrt()
}

/// The sum of the squares of the last two degrees, and the ratio by which the next two are taken to be less.
fn last_degrees(order: usize, of_degree: impl Fn(usize) -> f64) -> (f64, f64) {
    let width = 2.min(order / 2);
    let [last, before] = [order, order - width].map(|end| (end - width..end).map(&of_degree).sum::<f64>());
    (last, if last < before { (last / before).clamp(DECAY[0], DECAY[1]) } else { DECAY[1] })
}

/// What is summed over a leaf's totals, and the record that those sums make.
pub struct FieldGauges<'a> {
    layout: &'a Layout,
    lanes: usize,
    gradient: bool,
    pub gauges: Gauges,
}

impl<'a> FieldGauges<'a> {
    /// Without `gradient`, the sizes of that are zero.
    pub fn new(layout: &'a Layout, lanes: usize, gradient: bool) -> Self {
        let (mut gauges, norms, stride) = (Gauges::default(), &*NORMS, layout.stride());
        let starts = || (0..lanes).map(move |lane| lane * stride);
        let all = || starts().flat_map(|start| layout.modes.iter().map(move |mode| (start + mode.slot, mode)));
        let of_degree = |degree| all().filter(move |(_, mode)| mode.degree() == degree);
        for (component, degree) in
            (0..layout.components).flat_map(|own| (0..layout.order).map(move |degree| (own, degree)))
        {
            gauges.squares(
                of_degree(degree).filter(|(_, mode)| mode.component == component).map(|(place, _)| [(place, 1.0)]),
            );
        }
        // The values at the corners are a Hadamard transform of the sums over each parity.
        let parity = |&Mode { powers: [x, y, z], .. }: &Mode| x & 1 | (y & 1) << 1 | (z & 1) << 2;
        for (start, component) in starts().flat_map(|start| (0..layout.components).map(move |own| (start, own))) {
            for class in 0..1 << layout.dim {
                let modes = layout.modes.iter().filter(|mode| mode.component == component && parity(mode) == class);
                gauges.sum(modes.map(|mode| (start + mode.slot, mode.powers.iter().map(|&n| norms[n]).product())));
            }
        }
        if gradient {
            // ‖P′ₙ‖² = 2n(n + 1)(2n + 1) on the unit interval.
            let steepness =
                |mode: &Mode| (mode.powers.iter().map(|n| 2 * n * (n + 1) * (2 * n + 1)).sum::<usize>() as f64).sqrt();
            (0..layout.order)
                .for_each(|degree| gauges.squares(of_degree(degree).map(|(place, mode)| [(place, steepness(mode))])));
            for (axis, component) in (0..layout.dim).flat_map(|axis| (0..layout.components).map(move |own| (axis, own)))
            {
                // The derivative's coefficient n is 2√(2n + 1) Σ √(2m + 1) uₘ over m = n + 1, n + 3, …
                let slope = |(place, mode): (usize, &'a Mode)| {
                    let n = mode.powers[axis];
                    (n + 1..n + layout.order - mode.degree()).step_by(2).map(move |m| {
                        let powers = std::array::from_fn(|own| if own == axis { m } else { mode.powers[own] });
                        (place - mode.slot + layout.slot(component, powers), 2.0 * norms[n] * norms[m])
                    })
                };
                gauges.squares(all().filter(|(_, mode)| mode.component == component).map(slope));
            }
        }
        Self { layout, lanes, gradient, gauges }
    }

    /// For a leaf with these `sides`. It lacks what is known of the source.
    pub fn record(&self, readings: &[f64], sides: [f64; 3]) -> LeafField {
        let (unit, &Layout { dim, order, components, .. }) = (readings[0], self.layout);
        let (squares, rest) = readings[1..].split_at(components * order);
        let (parities, slopes) = rest.split_at((self.lanes * components) << dim);
        let size = unit * squares.chunks(order).map(|own| own.iter().sum()).fold(0.0, f64::max).sqrt();
        let (last, ratio) = last_degrees(order, |degree| squares[degree..].iter().step_by(order).sum());
        let tail = unit * (last * ratio / (1.0 - ratio)).sqrt();
        let at_corners = |sums: &[f64]| {
            let mut values: [f64; 8] = std::array::from_fn(|class| sums.get(class).copied().unwrap_or_default());
            hadamard(&mut values, |a, b| (a + b, a - b));
            values.map(f64::abs)
        };
        let corner = unit * parities.chunks(1 << dim).flat_map(at_corners).fold(0.0, f64::max);
        let peak = size.max(corner - 3.0 * tail * corner_growth(self.layout).powi(dim as i32));
        let mut record = LeafField { size, peak, tail, ..LeafField::default() };
        if self.gradient {
            // The derivatives of Pₙ, Pₙ₊₂ … are far from orthogonal, so their sizes add and not their squares.
            let (last, ratio) = last_degrees(order, |degree| slopes[degree]);
            for (by_component, side) in slopes[order..].chunks(components).zip(sides) {
                for slope in by_component.iter().map(|squares| unit * squares.sqrt() / side) {
                    (record.slope, record.slope_norm) = (record.slope.max(slope), record.slope_norm.hypot(slope));
                }
                record.slope_tail = record.slope_tail.max(unit * (last * ratio).sqrt() / (1.0 - ratio.sqrt()) / side);
            }
        }
        record
    }
}

impl LeafField {
    /// The size of a field, or of a gradient, and of what the polynomial lacks of it.
    pub fn size_and_tail(&self, is_gradient: bool) -> [f64; 2] {
        if is_gradient { [self.slope_norm, self.slope_tail] } else { [self.size, self.tail] }
    }
}
