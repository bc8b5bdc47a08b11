//! Rules for a target on a patch or very near it.
//!
//! A surface's patch is cut into triangles at the target's foot, and each gets polar coordinates (Duffy, 1982). Nodes
//! crowd towards a near singularity by x = d·sinh μ (Johnston and Elliott, 2005), which leaves it π/2 from the real μ.

use crate::math::gaussian::rule;
use crate::math::lanes::{LANES, Lanes};
use crate::math::vector::{cross, dot, length};
use crate::surface::{Basis, Foot};
use std::f64::consts::{E, PI};

/// A rule's error is about this times ρ to the minus twice its order, for Bernstein's ellipse ρ.
const ERROR_FACTOR: f64 = 300.0;

/// Nodes along one parameter, with the other `fixed`.
#[derive(Clone, Copy)]
pub struct Span {
    pub axis: usize,
    pub fixed: f64,
    pub centre: f64,
    /// From the centre to each node.
    pub steps: Lanes,
    pub weights: Lanes,
}

/// How far from an interval of unit length a singularity must stay for a Gauss rule to have this accuracy.
pub fn reach(order: usize, accuracy: f64) -> f64 {
    let ellipse = (ERROR_FACTOR / accuracy).powf(0.5 / order as f64);
    (ellipse - ellipse.recip()) / 4.0
}

pub struct Rules {
    dim: usize,
    /// That of the densities.
    order: usize,
    accuracy: f64,
    /// The longest range of μ for one span.
    range: f64,
    singularity: Singularity,
}

/// The worst kernel that is integrated on the boundary itself.
#[derive(Clone, Copy, PartialEq)]
pub enum Singularity {
    Weak,
    /// One power stronger, as a principal value.
    Cauchy,
    /// A weak one that is the difference of two hypersingular ones, whose rounding grows towards the target.
    Hyper,
}

/// Gauss's nodes and weights from `start` to `end`.
fn panel(start: f64, end: f64) -> [Lanes; 2] {
    let rule = &Basis::of(LANES).rule;
    let [nodes, weights] = [&rule.nodes, &rule.weights].map(|all| Lanes::padded(all.iter().copied()));
    [nodes * (end - start) + start, weights * (end - start)]
}

/// sinh and cosh. Near zero only their absolute errors count.
fn hyperbolic(angle: f64) -> [f64; 2] {
    let rising = angle.exp();
    [(rising - rising.recip()) / 2.0, (rising + rising.recip()) / 2.0]
}

impl Rules {
    pub fn new(dim: usize, order: usize, accuracy: f64, singularity: Singularity) -> Self {
        Self { dim, order, accuracy, range: PI / 2.0 / reach(LANES, accuracy), singularity }
    }

    /// Sets the spans for a target, which lies on the patch if its foot has no distance.
    pub fn set(&self, foot: &Foot, spans: &mut Vec<Span>) {
        spans.clear();
        if self.dim == 3 {
            return (0..2)
                .for_each(|axis| [0.0, 1.0].into_iter().for_each(|end| self.add_triangle(foot, axis, end, spans)));
        }
        let centre = foot.place[0];
        let mut add = |[steps, weights]: [Lanes; 2]| spans.push(Span { axis: 0, fixed: 0.0, centre, steps, weights });
        if foot.distance > 0.0 {
            return self.crowded([-centre, 1.0 - centre], foot.distance / length(&foot.tangents[0]), add);
        }
        // One node on each side of the target integrates a + b·ln|t| + c/t over the innermost part.
        let inner = (self.accuracy.cbrt() * if self.singularity == Singularity::Hyper { 0.1 } else { 0.02 })
            .min(centre / 2.0)
            .min((1.0 - centre) / 2.0);
        add([Lanes::of(&[-inner / E, inner / E], |step| *step), Lanes::padded([inner; 2])]);
        for end in [-centre, 1.0 - centre] {
            let (mut top, mut range) = (end.abs().ln(), 1.5);
            while top > inner.ln() {
                let bottom = inner.ln().max(top - range);
                let [logarithms, weights] = panel(bottom, top);
                let steps = logarithms.map(f64::exp);
                add([steps * end.signum(), weights * steps]);
                (top, range) = (bottom, 2.0 * range);
            }
        }
    }

    /// Nodes and weights between two `ends`, for a singularity at i·`height`.
    fn crowded(&self, ends: [f64; 2], height: f64, mut add: impl FnMut([Lanes; 2])) {
        let [first, last] = ends.map(|end| (end / height).asinh());
        let count = ((last - first) / self.range).ceil();
        for index in 0..count as usize {
            let [start, end] = [index, index + 1].map(|index| first + (last - first) * index as f64 / count);
            let [angles, weights] = panel(start, end);
            let pairs = angles.0.map(hyperbolic);
            add([Lanes(pairs.map(|[sinh, _]| sinh * height)), weights * Lanes(pairs.map(|[_, cosh]| cosh * height))]);
        }
    }

    /// The triangle between the foot and the side along `axis` on which the other parameter is `end`.
    fn add_triangle(&self, foot: &Foot, axis: usize, end: f64, spans: &mut Vec<Span>) {
        let (centre, start) = (foot.place[axis], foot.place[1 - axis]);
        if end == start {
            return;
        }
        let (along, out) = (foot.tangents[axis], foot.tangents[1 - axis].map(|x| x * (end - start)));
        // The ray to the point s of the side is ‖along‖·hypot(s − nearest, height) long.
        let (square, speed) = (dot(&along, &along), length(&along));
        let (nearest, height) = (centre - dot(&out, &along) / square, length(&cross(&out, &along)) / square);
        let rays = self.rays(foot.distance / (speed * height.hypot(nearest.max(1.0 - nearest))));
        self.crowded([-nearest, 1.0 - nearest], height.hypot(foot.distance / speed), |[steps, weights]| {
            let logarithms = match foot.distance == 0.0 && self.singularity == Singularity::Cauchy {
                true => steps.map(|step| (speed * height.hypot(step) / length(&foot.tangents[0])).ln()),
                false => Lanes::default(),
            };
            spans.extend(rays.iter().map(|&[share, weight, at_foot]| Span {
                axis,
                fixed: start + share * (end - start),
                centre,
                steps: (steps + (nearest - centre)) * share,
                weights: weights * (logarithms * at_foot + weight) * (share * (end - start).abs()),
            }));
        });
    }

    /// Shares t of a ray, with weights for a singularity at i·`height`, and with those that give t·f(t) at zero.
    ///
    /// A principal value leaves out a disc, and so a share of each ray that falls with its length. Hence the logarithms.
    fn rays(&self, height: f64) -> Vec<[f64; 3]> {
        if height == 0.0 {
            let rule = rule(self.order + if self.singularity == Singularity::Cauchy { 6 } else { 2 });
            let at_zero = |node: f64| {
                rule.nodes.iter().filter(|other| **other != node).map(|other| other / (other - node)).product::<f64>()
            };
            let ray = |(&node, &weight): (&f64, &f64)| {
                [node, weight, if self.singularity == Singularity::Cauchy { node * at_zero(node) } else { 0.0 }]
            };
            return rule.nodes.iter().zip(&rule.weights).map(ray).collect();
        }
        let last = height.recip().asinh();
        let count = (last / self.range).ceil();
        let clearance = PI * count / last;
        let needed = (ERROR_FACTOR / self.accuracy).ln() / (2.0 * clearance.asinh());
        let rule = rule((needed as usize).clamp(self.order, LANES));
        let ray = |index: usize, node: &f64, weight: &f64| {
            let [sinh, cosh] = hyperbolic(last * (index as f64 + node) / count);
            [height * sinh, height * cosh * weight * last / count, 0.0]
        };
        let of_panel = |index| rule.nodes.iter().zip(&rule.weights).map(move |(node, weight)| ray(index, node, weight));
        (0..count as usize).flat_map(of_panel).collect()
    }
}
