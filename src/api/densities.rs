//! Callers' densities, as sources.

use crate::comm::Comm;
use crate::math::legendre::GaussRule;
use crate::source::rounding::Rounding;
use crate::source::{Function, Place, Source, to_planes};
use crate::{Error, Point, Region, Result, Settings, Value};
use bytemuck::{cast_slice, cast_slice_mut};
use rustc_hash::FxHashMap;

/// A closure of the caller's coordinates, in its box.
pub fn closure<'a, T: Value>(domain: &Region, density: impl Fn(Point) -> T + Send + Sync + 'a) -> Function<'a> {
    let call = move |points: &[Point], values: &mut [f64]| {
        cast_slice_mut(values).iter_mut().zip(points).for_each(|(value, point)| *value = density(*point));
        Ok(())
    };
    Function::new(T::COMPONENTS, T::COMPLEX, call).placed(domain, [false; 3])
}

/// Zero, on the leaves that the ranks give. Each holds those that it gave.
pub struct Blank {
    leaves: Vec<Region>,
    order: usize,
    components: usize,
    complex: bool,
    /// The root boxes along each axis, if they are not the usual ones.
    pub roots: Option<[usize; 3]>,
}

impl Blank {
    /// Collective. Each rank may pass any of the leaves.
    pub fn new(
        comm: &Comm,
        domain: &Region,
        settings: &Settings,
        leaves: &[Region],
        (components, complex): (usize, bool),
    ) -> Result<Self> {
        let is_sound = |leaf: &Region| {
            let is_inside = domain.contains(&leaf.lower) && domain.contains(&leaf.upper);
            leaf.dim == domain.dim && is_inside && (0..leaf.dim).all(|axis| leaf.side(axis) > 0.0)
        };
        let order = comm.agree(match leaves.iter().find(|leaf| leaf.dim > 3 || domain.dim > 3 || !is_sound(leaf)) {
            Some(leaf) => Err(Error::Input(format!("the leaf {leaf:?} is not a box inside the domain"))),
            None => settings.order.ok_or(Error::Input("a tree from leaves needs settings.order".into())),
        })?;
        let cells = Vec::from_iter(leaves.iter().map(|leaf| leaf.measured_from(&domain.origin())));
        Ok(Self { leaves: cells, order, components, complex, roots: None })
    }
}

impl Source for Blank {
    fn components(&self) -> usize {
        self.components
    }

    fn is_complex(&self) -> bool {
        self.complex
    }

    fn sample(&self, _: &Region, _: &GaussRule, values: &mut [f64]) -> Result<()> {
        values.fill(0.0);
        Ok(())
    }

    fn voxels(&self) -> Option<[usize; 3]> {
        self.roots
    }

    fn fixed_leaves(&self) -> Option<(&[Region], usize)> {
        Some((&self.leaves, self.order))
    }
}

/// Values at the nodes of this rank's leaves, which are the only cells that can be sampled.
pub struct AtNodes<'a, T>(FxHashMap<[u64; 3], &'a [T]>, Rounding);

impl<'a, T> AtNodes<'a, T> {
    pub fn new(cells: &[Region], nodes_per_leaf: usize, values: &'a [T], rounding: Rounding) -> Self {
        Self(cells.iter().map(corner).zip(values.chunks_exact(nodes_per_leaf)).collect(), rounding)
    }
}

fn corner(leaf: &Region) -> [u64; 3] {
    leaf.lower.map(f64::to_bits)
}

impl<T: Value> Source for AtNodes<'_, T> {
    fn components(&self) -> usize {
        T::COMPONENTS
    }

    fn is_complex(&self) -> bool {
        T::COMPLEX
    }

    fn sample(&self, cell: &Region, rule: &GaussRule, values: &mut [f64]) -> Result<()> {
        let given = self.0.get(&corner(cell)).ok_or_else(|| Error::Failed("a leaf has left its rank".into()))?;
        to_planes(cast_slice(given), self.1.origin, cell, rule, values)
    }

    /// The values may have been computed at the rounded nodes or at the true ones.
    fn noise(&self, cell: &Region, rule: &GaussRule) -> f64 {
        self.1.at_nodes(self, cell, rule)
    }
}
