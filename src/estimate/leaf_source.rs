//! What is known of the source on one leaf, and the error that its flaws cause in a field.

use super::demand::Demand;
use crate::Result;
use crate::math::legendre::GaussRule;
use crate::region::Region;
use crate::source::{Irregularity, Source};
use bytemuck_derive::{Pod, Zeroable};

/// The most real numbers in a value of f whose mean matters: a complex vector.
pub const MEANS: usize = 6;

/// Where a leaf's moments come from, if not from its nodes on the host.
pub const INTEGRATED: u32 = 1;
pub const FROM_DEVICE: u32 = 2;

/// One leaf's record. All sizes are those of f.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct LeafSource {
    /// The root mean square.
    pub size: f64,
    /// The same, with each coefficient divided by `LEAF_DECAY` to the power of its degree.
    pub rough: f64,
    /// The same, of what the total degree leaves out.
    pub tail: f64,
    /// The part of that which the nodes do not hold either.
    pub beyond: f64,
    /// The error in the low moments, from degrees that the nodes cannot tell from them.
    pub alias: f64,
    /// What may hide between the nodes, if it is more than `negligible`.
    pub unseen: f64,
    pub negligible: f64,
    /// The source's own noise, which the sizes above leave out since no split would lessen it.
    pub noise: f64,
    pub means: [f64; MEANS],
    /// The accuracy to which its moments were integrated, if they do not come from its nodes. `unseen` then lacks low moments too.
    pub(super) accuracy: f64,
    pub(super) origin: u32,
    pub(super) irregularity: u32,
}

impl LeafSource {
    pub fn integrated(&self) -> Option<f64> {
        (self.origin == INTEGRATED).then_some(self.accuracy)
    }

    /// Whether a device has sampled it, and can do so again.
    pub fn is_from_device(&self) -> bool {
        self.origin == FROM_DEVICE
    }

    /// What its nodes could not follow.
    pub fn irregularity(&self) -> Irregularity {
        [Irregularity::None, Irregularity::Singular, Irregularity::Cut][self.irregularity as usize]
    }

    /// The values at a cell's nodes that it was made from.
    pub fn sample(&self, source: &dyn Source, cell: &Region, rule: &GaussRule, values: &mut [f64]) -> Result<()> {
        match self.integrated() {
            Some(accuracy) => source.integrate(cell, rule, accuracy, values).map(drop),
            None => source.sample(cell, rule, values),
        }
    }

    pub fn with_tail(self, tail: f64) -> Self {
        Self { tail, ..self }
    }
}

/// What does not matter in a leaf, as sizes of f.
#[derive(Clone, Copy, Default)]
pub struct Allowance {
    /// A feature that stands alone.
    pub alone: f64,
    /// An error in the moments of each of many leaves.
    pub coherent: f64,
    /// Whether a smooth source is integrated too, where the nodes get its moments wrong.
    pub integrates_smooth: bool,
}

/// The error that a leaf's flaws cause in one field, per unit of each.
#[derive(Clone, Copy)]
pub struct Sensitivity {
    tail: f64,
    pub alias: f64,
    pub unseen: f64,
    /// Of a departure that has no low moments.
    residual: f64,
    is_projected: bool,
}

impl Sensitivity {
    /// A residual that is orthogonal to the leaf's polynomials acts only over the node spacing.
    /// It peaks in the corners, which counts where the kernel hardly smooths it.
    /// Wrong moments act far away, and add up along the surface of a jump in f.
    pub fn new(demand: &Demand, size: f64, order: usize, domain_size: f64, projected: bool) -> Self {
        let (order, dim) = (order as f64, demand.green.dim as f64);
        let (local, whole) = (demand.response_below(size / order), demand.response_below(size));
        let corner = (2.0 * order / dim + 1.0).powf(dim / 2.0) * demand.response_below(size / (order * order));
        // Where it does not smooth at all, the leaves' mismatch grows as a logarithm towards their edges.
        let is_scale_free = demand.green.smoothing() <= i32::from(demand.is_gradient());
        let tail = (2.0 * local).max(corner * if is_scale_free { 3.0 } else { 0.7 });
        let coherent = if demand.is_gradient() { 4.0 * whole } else { (whole * demand.response(domain_size)).sqrt() };
        let uniform = demand.uniform_response(size);
        let (alias, unseen) =
            if projected { (0.0, local / 2.0) } else { (coherent / 4.0 + uniform, whole / 2.0 + uniform) };
        Self { tail, alias, unseen, residual: local / 2.0, is_projected: projected }
    }

    /// The part of a leaf's error that stays near it, and the part that acts far away.
    pub fn errors(&self, leaf: &LeafSource) -> [f64; 2] {
        let alias = leaf.alias * if leaf.irregularity() == Irregularity::Singular { self.unseen } else { self.alias };
        match self.is_projected || leaf.integrated().is_some() {
            true => [self.tail * leaf.tail + self.residual * leaf.unseen, alias],
            false => [self.tail * leaf.tail, alias + self.unseen * leaf.unseen],
        }
    }

    pub fn error(&self, leaf: &LeafSource) -> f64 {
        self.errors(leaf).iter().sum()
    }
}
