//! The targets that are too near a patch for its own nodes, and the rule that each needs.

use super::Target;
use super::kernel::dot;
use super::line::Line;
use super::rule::{Rules, Span, reach};
use crate::math::lanes::{LANES, Lanes};
use crate::math::simd::widest;
use crate::region::{Point, Region};
use crate::source::BoxTree;
use crate::surface::{Basis, Foot, Patch, Place, Row, Series, Surface};

/// Rounded coordinates do not serve pairs that are nearer than their rounding over the accuracy, up to this share of the box.
const MOST_ROUNDING_REACH: f64 = 1e-4;

pub enum Rule {
    /// The patch's own nodes.
    Points,
    /// Its nodes of the highest order.
    Fine,
    /// Spans, and the target as their lines take it.
    Spans(Option<Point>),
}

/// What it takes to integrate over one patch.
pub struct Vicinity<'a> {
    index: usize,
    pub patch: &'a Patch,
    /// Its nodes as the sums see them, and those of the highest order, from its anchor.
    pub points: Vec<Row>,
    pub fine: Vec<Row>,
    /// Its series with u along the lanes, and with v.
    pub series: [[Series; 6]; 2],
    tangents: Vec<[Series; 3]>,
    /// The distances from which on those two sets of nodes are enough.
    reaches: [f64; 2],
}

pub fn finder(targets: &[Target], dim: usize) -> BoxTree {
    BoxTree::new(targets.iter().map(|target| Region::at(dim, target.point())))
}

/// The least distance to the nodes of some rows, and that node's row and lane.
#[inline(never)]
fn nearest(rows: &[Row], point: &Point) -> (f64, [usize; 2]) {
    widest(
        #[inline(always)]
        || {
            let mut best = (f64::INFINITY, [0; 2]);
            for (index, row) in rows.iter().enumerate() {
                let offsets = Line::of_row(row, point).offsets;
                for (lane, &square) in dot(&offsets, &offsets).0.iter().enumerate() {
                    if square < best.0 {
                        best = (square, [index, lane]);
                    }
                }
            }
            (best.0.sqrt(), best.1)
        },
    )
}

impl<'a> Vicinity<'a> {
    pub fn new(surface: &'a Surface, index: usize) -> Self {
        let (patch, Surface { frame, accuracy, basis, .. }) = (&surface.patches[index], surface);
        let mut points = patch.rows(basis);
        for (row, nodes) in
            points.iter_mut().zip(surface.nodes[index * surface.nodes_per_patch()..].chunks(basis.order))
        {
            row.points = [0, 1, 2].map(|axis| Lanes::of(nodes, |node| node.point[axis]));
        }
        let [own, fine] = [basis.order, LANES].map(|order| reach(order, surface.accuracy_on(patch)) * patch.size());
        let rounding = (frame.grain() / accuracy).min(MOST_ROUNDING_REACH * frame.domain.size());
        Self {
            fine: patch.rows(Basis::of(LANES)),
            series: both_ways(&patch.series),
            tangents: patch.tangents(),
            reaches: [own.max(rounding), fine],
            points,
            index,
            patch,
        }
    }

    /// Outside this box the points are enough.
    pub fn surroundings(&self) -> Region {
        self.patch.surroundings(self.reaches[0])
    }

    pub fn targets(&self, finder: &BoxTree) -> Vec<usize> {
        finder.meeting(&self.surroundings())
    }

    /// A target's foot, unless it is surely farther than `limit`. It is then about that far.
    pub fn foot(&self, target: &Target, limit: f64) -> Result<Foot, f64> {
        let point = target.seen_from(self.patch);
        let (distance, [row, lane]) = nearest(&self.fine, &point);
        let nodes = &Basis::of(LANES).rule.nodes;
        let place: Place = [nodes[lane], nodes[row]];
        match distance > limit + 0.1 * self.patch.size() {
            true => Err(distance),
            false => Ok(self.patch.foot(&self.tangents, &point, place)),
        }
    }

    /// Sets the `spans` if they are needed.
    pub fn rule(&self, rules: &Rules, target: &Target, spans: &mut Vec<Span>) -> Rule {
        let point = target.seen_from(self.patch);
        if let Some((_, place)) = target.on.filter(|(patch, _)| *patch == self.index) {
            let foot = self.patch.foot(&self.tangents, &point, place);
            rules.set(&Foot { place, distance: 0.0, ..foot }, spans);
            return Rule::Spans(Some(point).filter(|_| self.patch.hull.dim == 3));
        }
        match self.foot(target, self.reaches[1] - 0.1 * self.patch.size()) {
            Err(distance) if distance > self.reaches[0] => Rule::Points,
            Err(_) => Rule::Fine,
            Ok(foot) => {
                rules.set(&Foot { distance: foot.distance.max(f64::EPSILON * self.patch.size()), ..foot }, spans);
                Rule::Spans(Some(point))
            }
        }
    }
}

/// As they are, and with u and v swapped. A curve's are not needed that way.
pub fn both_ways<const COUNT: usize>(all: &[Series; COUNT]) -> [[Series; COUNT]; 2] {
    [all.clone(), all.each_ref().map(|series| if series.0.len() > 1 { series.transposed() } else { Series::default() })]
}
