//! Between a leaf's values at its nodes and its Legendre coefficients of total degree below the order.

use crate::math::layout::Layout;
use crate::math::real::Real;
use crate::math::simd::prefetch;
use crate::math::tensor::{ABSENT, AxisMap, Triangular, Workspace};

/// One matrix along every axis, from the nodes to the slots of a layout, or back.
pub struct Nodal<T = f64> {
    /// Whether the nodes are the input.
    pub analyzes: bool,
    pub map: AxisMap<T>,
    /// For each component and tensor coefficient, its slot.
    pub slots: Vec<u32>,
    /// For each component, the coefficients that are kept: their places in the map's arrays, and their slots.
    kept: Vec<Vec<(usize, usize)>>,
}

/// What one thread needs for transforms of one order.
pub struct NodalScratch<T = f64> {
    workspace: Workspace<T>,
    tensor: Vec<T>,
}

impl Nodal {
    /// Gauss quadrature against each polynomial.
    pub fn analysis(layout: &Layout) -> Self {
        Self::new(layout, true, AxisMap::analysis(layout.dim, layout.order))
    }

    /// The polynomial's values.
    pub fn synthesis(layout: &Layout) -> Self {
        Self::new(layout, false, AxisMap::synthesis(layout.dim, layout.order))
    }

    pub fn transposed(&self, layout: &Layout) -> Self {
        Self::new(layout, !self.analyzes, self.map.transposed())
    }

    fn new(layout: &Layout, analyzes: bool, map: AxisMap) -> Self {
        let slots = Vec::from_iter((0..layout.components).map(|component| map.slots(layout, component)));
        let width = if analyzes { map.width } else { map.order };
        let kept = |slots: &Vec<u32>| {
            let present = slots.iter().enumerate().filter(|(_, slot)| **slot != ABSENT);
            present.map(|(index, &slot)| (index / map.order * width + index % map.order, slot as usize)).collect()
        };
        Self { analyzes, kept: slots.iter().map(kept).collect(), slots: slots.concat(), map }
    }

    pub fn rounded<T: Real>(&self) -> Nodal<T> {
        Nodal { analyzes: self.analyzes, map: self.map.rounded(), slots: self.slots.clone(), kept: self.kept.clone() }
    }
}

impl<T: Real> Nodal<T> {
    pub fn scratch(&self) -> NodalScratch<T> {
        NodalScratch { workspace: self.map.workspace(), tensor: vec![T::ZERO; self.map.size()] }
    }

    /// Sets one component's slots of `series` from its `values`, while `next` is brought into the cache.
    pub fn analyze(
        &self,
        component: usize,
        [values, next]: [&[T]; 2],
        series: &mut [T],
        scratch: &mut NodalScratch<T>,
    ) {
        prefetch(series);
        self.pick(
            component,
            self.map.apply_and_fetch(values, Triangular::Output, &mut scratch.workspace, next),
            series,
        );
    }

    /// The coefficients of every degree, with the last axis padded.
    pub fn all_coefficients<'a>(&self, values: &[T], scratch: &'a mut NodalScratch<T>) -> &'a [T] {
        self.map.apply(values, Triangular::Neither, &mut scratch.workspace)
    }

    /// Sets one component's slots of `series` from those.
    pub fn pick(&self, component: usize, tensor: &[T], series: &mut [T]) {
        self.kept[component].iter().for_each(|&(place, slot)| series[slot] = tensor[place]);
    }

    /// Sets `values` to `factor` times one component of `series`.
    pub fn synthesize(
        &self,
        component: usize,
        series: &[T],
        factor: T,
        values: &mut [T],
        scratch: &mut NodalScratch<T>,
    ) {
        let NodalScratch { workspace, tensor } = scratch;
        prefetch(series);
        self.kept[component].iter().for_each(|&(place, slot)| tensor[place] = factor * series[slot]);
        self.map.unpad(self.map.apply_and_fetch(tensor, Triangular::Input, workspace, values), values);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::legendre::{self, GaussRule};

    #[test]
    fn transforms_match_sums_over_every_node_and_mode() {
        let mut random = fastrand::Rng::with_seed(3);
        for (dim, order) in [(2, 13), (3, 7)] {
            let (layout, rule) = (Layout::new(dim, order, &[1, 2]), GaussRule::new(order));
            let (analysis, synthesis) = (Nodal::analysis(&layout), Nodal::synthesis(&layout));
            let mut polynomials = vec![vec![0.0; order]; order];
            polynomials.iter_mut().zip(&rule.nodes).for_each(|(values, &node)| legendre::evaluate(node, values));
            let basis = |node: usize, powers: [usize; 3]| -> f64 {
                (0..dim).map(|axis| polynomials[analysis.map.powers(node)[axis]][powers[axis]]).product()
            };
            let (given, weights) =
                (Vec::from_iter((0..analysis.map.size()).map(|_| random.f64())), rule.tensor_weights(dim));
            let (mut series, mut values, mut scratch) = (vec![0.0; layout.stride()], given.clone(), analysis.scratch());
            analysis.analyze(1, [&given, &[]], &mut series, &mut scratch);
            synthesis.synthesize(1, &series, 2.0, &mut values, &mut scratch);
            let modes = || layout.modes.iter().filter(|mode| mode.component == 1);
            for mode in modes() {
                let moment: f64 =
                    (0..given.len()).map(|node| weights[node] * given[node] * basis(node, mode.powers)).sum();
                assert!((series[mode.slot] - moment).abs() < 1e-14);
            }
            for (node, value) in values.into_iter().enumerate() {
                let sum: f64 = modes().map(|mode| series[mode.slot] * basis(node, mode.powers)).sum();
                assert!((value - 2.0 * sum).abs() < 1e-12);
            }
        }
    }
}
