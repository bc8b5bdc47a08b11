//! The curves or surfaces that comparisons draw, as polynomial patches with Gauss nodes. Every rank holds them whole.
//!
//! Normals point from a shape's greater label to its lesser: out of a region.

mod arcs;
mod chart;
mod facets;
mod frame;
mod patch;
mod quads;
mod series;
#[cfg(test)]
mod tests;
mod triangles;

pub use frame::Frame;
pub use patch::{Foot, Patch, Row, halves, within};
pub use series::{Basis, Part, Place, Series, WHOLE, polynomials};

use crate::math::lanes::LANES;
use crate::math::vector::{length, unit};
use crate::region::{Point, Region, difference};
use crate::source::{BoxTree, Shape};
use crate::{Error, Result};
use chart::Chart;
use rayon::prelude::*;
use std::ops::Range;
use std::sync::Arc;

/// The patches' error is this share of the accuracy and of their size, since a target near a seam magnifies it.
const GEOMETRY_SHARE: f64 = 1e-3;

/// The noise of a patch's coefficients, in gaps between numbers.
const NOISE_GRAINS: f64 = 4.0;

/// The least share of a chart along a parameter, in 2D and in 3D, that is projected onto the boundary.
const LEAST_PARTS: [f64; 2] = [1e-9, 1.0 / 256.0];

/// A curve's patch below this share of the box is split as the polynomial that it is, since new points would add noise.
const SMALL_PATCH: f64 = 1e-4;

/// The most that a patch's sides should differ.
const MOST_ASPECT: f64 = 2.5;

const MOST_PATCHES: [usize; 2] = [200_000, 20_000];

/// One connected curve or surface.
#[derive(Clone)]
pub struct Piece {
    /// Behind the normal, and in front of it.
    pub labels: [f64; 2],
    /// Whether the normal points into it.
    pub is_hole: bool,
    /// The nearest piece that encloses it.
    pub parent: Option<usize>,
    pub hull: Region,
}

#[derive(Clone, Copy)]
pub struct Node {
    pub point: Point,
    pub normal: Point,
    pub area: f64,
}

#[derive(Clone)]
pub struct Surface {
    pub shape: Arc<Shape>,
    pub frame: Frame,
    pub basis: &'static Basis,
    /// The relative error that the layers on it may have.
    pub accuracy: f64,
    /// That of the waves in their kernel and their densities, if there are any.
    pub wavenumber: f64,
    pub pieces: Vec<Piece>,
    /// Piece by piece, and along a curve in their order.
    pub patches: Vec<Patch>,
    /// Patch by patch.
    pub nodes: Vec<Node>,
    charts: Arc<Vec<Chart>>,
}

/// How to split a patch: along which parameters, and how often again the half that lies on a corner.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Split {
    pub along: [bool; 2],
    pub gradings: u32,
}

impl Surface {
    /// With nodes of this `order`. Call it in a thread pool.
    pub fn new(shape: Arc<Shape>, frame: Frame, order: usize, accuracy: f64) -> Result<Self> {
        let (dim, size) = (frame.domain.dim, frame.domain.size());
        let mut all = facets::find(&shape, &frame)?;
        // A sharp corner's tip may come out as specks.
        all.retain(|piece| dim == 3 || piece.hull(dim).size() > arcs::CORNER_ZONE * size);
        let of_piece = |piece| if dim == 2 { arcs::charts(piece, size) } else { quads::charts(&shape, piece) };
        let charts: Vec<_> = all.par_iter().map(of_piece).collect();
        let charts =
            charts.into_iter().collect::<std::result::Result<Vec<_>, _>>().map_err(|point| frame.unresolved(&point))?;
        let owners = Vec::from_iter(charts.iter().enumerate().flat_map(|(piece, own)| vec![piece; own.len()]));
        let mut surface = Self {
            pieces: pieces(&all, dim),
            charts: Arc::new(charts.into_iter().flatten().collect()),
            basis: Basis::of(order),
            patches: Vec::new(),
            nodes: Vec::new(),
            shape,
            frame,
            accuracy,
            wavenumber: 0.0,
        };
        let patches = owners.par_iter().enumerate().map(|(chart, &piece)| surface.project(piece, chart, WHOLE));
        surface.set_patches(patches.collect::<Result<Vec<_>>>()?.concat())?;
        Ok(surface)
    }

    pub fn dim(&self) -> usize {
        self.frame.domain.dim
    }

    pub fn nodes_per_patch(&self) -> usize {
        self.basis.order.pow(self.dim() as u32 - 1)
    }

    /// What the rules for a patch must aim at. Their errors come from off the real axis, where waves grow.
    pub fn accuracy_on(&self, patch: &Patch) -> f64 {
        self.accuracy * (-self.wavenumber * patch.size()).exp()
    }

    pub fn piece_of(&self, node: usize) -> usize {
        self.patches[node / self.nodes_per_patch()].piece
    }

    pub fn patches_of(&self, piece: usize) -> Range<usize> {
        let first = |piece: usize| self.patches.partition_point(|patch| patch.piece < piece);
        first(piece)..first(piece + 1)
    }

    pub fn nodes_of(&self, piece: usize) -> &[Node] {
        let Range { start, end } = self.patches_of(piece);
        &self.nodes[start * self.nodes_per_patch()..end * self.nodes_per_patch()]
    }

    /// The sum over each piece of a value at the nodes, times their areas.
    pub fn integrals<T>(&self, value: impl Fn(usize) -> T) -> Vec<T>
    where
        T: Clone + Default + std::ops::AddAssign + std::ops::Mul<f64, Output = T>,
    {
        let mut sums = vec![T::default(); self.pieces.len()];
        self.nodes.iter().enumerate().for_each(|(index, node)| sums[self.piece_of(index)] += value(index) * node.area);
        sums
    }

    /// The label beyond the box.
    pub fn outer_label(&self) -> f64 {
        let outermost = self.pieces.iter().find(|piece| piece.parent.is_none());
        outermost.map_or_else(
            || self.shape.label(&self.frame.domain.lower),
            |piece| piece.labels[usize::from(!piece.is_hole)],
        )
    }

    pub fn label(&self, point: &Point) -> f64 {
        if self.frame.domain.contains(point) { self.shape.label(point) } else { self.outer_label() }
    }

    /// Finds the patches that come within a margin of a box.
    pub fn finder(&self, margin: impl Fn(&Patch) -> f64) -> BoxTree {
        BoxTree::new(self.patches.iter().map(|patch| patch.surroundings(margin(patch))))
    }

    /// Returns, for each new patch, the old one and its part of that. Call it in a thread pool.
    pub fn split(&mut self, splits: &[Split]) -> Result<Vec<(usize, Part)>> {
        let children = self.patches.par_iter().zip(splits).map(|(patch, split)| self.children(patch, *split));
        let children = children.collect::<Result<Vec<_>>>()?;
        let parents =
            children.iter().enumerate().flat_map(|(old, own)| own.iter().map(move |(_, part)| (old, *part))).collect();
        self.set_patches(children.into_iter().flatten().map(|(patch, _)| patch).collect())?;
        Ok(parents)
    }

    /// Splits patches until none is longer than this. Call it in a thread pool.
    pub fn limit_size(&mut self, most: f64) -> Result<()> {
        let count =
            |patch: &Patch| patch.sides[..self.dim() - 1].iter().map(|side| (side / most).ceil()).product::<f64>();
        self.require_room(&self.patches, count)?;
        while self.patches.iter().any(|patch| patch.size() > most) {
            let split = |patch: &Patch| Split { along: patch.sides.map(|side| side > most), gradings: 0 };
            self.split(&Vec::from_iter(self.patches.iter().map(split)))?;
        }
        Ok(())
    }

    fn children(&self, patch: &Patch, Split { along, gradings }: Split) -> Result<Vec<(Patch, Part)>> {
        if along == [false; 2] {
            return Ok(vec![(patch.clone(), WHOLE)]);
        }
        let mut children = Vec::new();
        for half in halves(self.evenly(patch, along)) {
            if self.dim() == 2 && (patch.corner.is_some() || patch.size() < SMALL_PATCH * self.frame.domain.size()) {
                let child = patch.restricted(&half);
                let again = Split {
                    along: [child.corner.is_some() && gradings > 0, false],
                    gradings: gradings.saturating_sub(1),
                };
                children
                    .extend(self.children(&child, again)?.into_iter().map(|(own, part)| (own, within(&half, &part))));
            } else {
                let share = |own: &Patch, axis: usize| {
                    let ([start, length], own) = (patch.part[axis], own.part[axis]);
                    [(own[0] - start) / length, own[1] / length]
                };
                let projected = self.project(patch.piece, patch.chart, within(&patch.part, &half))?;
                children.extend(
                    projected
                        .into_iter()
                        .map(|own| ([0, 1].map(|axis| share(&own, axis)), own))
                        .map(|(part, own)| (own, part)),
                );
            }
        }
        Ok(children)
    }

    /// A split that leaves no patch far longer than it is wide.
    fn evenly(&self, patch: &Patch, along: [bool; 2]) -> [bool; 2] {
        match self.dim() {
            2 => [true, false],
            _ => [0, 1].map(|axis| along[axis] || patch.sides[axis] > MOST_ASPECT * patch.sides[1 - axis] / 2.0),
        }
    }

    /// The patches that resolve a part of a chart.
    fn project(&self, piece: usize, index: usize, part: Part) -> Result<Vec<Patch>> {
        let (dim, fine, chart) = (self.dim(), Basis::of(LANES), &self.charts[index]);
        let in_chart = |place: Place| [0, 1].map(|axis| part[axis][0] + part[axis][1] * place[axis]);
        let unresolved = || self.frame.unresolved(&chart.near(in_chart([0.5; 2])));
        let point = |place| chart.point(&self.shape, self.pieces[piece].labels[0], in_chart(place));
        let points = fine.places(dim).map(point).collect::<Option<Vec<_>>>().ok_or_else(unresolved)?;
        points.iter().try_for_each(|point| self.frame.require_within(point))?;
        let corners = [0, 1].map(|end| chart.corner(end).filter(|_| in_chart([end as f64; 2])[0] == end as f64));
        let anchor = corners[0].or(corners[1]).unwrap_or(points[points.len() / 2]);
        let offsets = Vec::from_iter(points.iter().map(|point| difference(point, &anchor)));
        let coordinates = [0, 1, 2].map(|axis| fine.series(&Vec::from_iter(offsets.iter().map(|offset| offset[axis]))));
        let tails = [0, 1].map(|along| length(&coordinates.each_ref().map(|series| series.tails(LANES)[along])));
        let mut patch = Patch::new(piece, (index, part), anchor, coordinates);
        let allowed = (GEOMETRY_SHARE * self.accuracy * patch.size()).max(NOISE_GRAINS * self.frame.grain());
        let along = [0, 1].map(|axis| tails[axis] > allowed);
        if along == [false; 2] && corners.contains(&None) {
            patch.corner = corners.iter().position(Option::is_some);
            let gap = tails[0].max(tails[1]).max(self.frame.grain());
            return Ok(vec![Patch { gap, ..if patch.corner.is_some() { patch.restricted(&WHOLE) } else { patch } }]);
        } else if (0..2).any(|axis| tails[axis] > allowed && part[axis][1] <= LEAST_PARTS[dim - 2]) {
            return Err(self.frame.unresolved(&anchor));
        }
        let children =
            halves(self.evenly(&patch, along)).into_iter().map(|half| self.project(piece, index, within(&part, &half)));
        Ok(children.collect::<Result<Vec<_>>>()?.concat())
    }

    /// For patches that will each be split into a `count` of them.
    fn require_room(&self, patches: &[Patch], count: impl Fn(&Patch) -> f64) -> Result<()> {
        let (most, finest) = (MOST_PATCHES[self.dim() - 2], |patch: &&Patch| patch.size() / count(patch));
        match patches.iter().min_by(|a, b| finest(a).total_cmp(&finest(b))) {
            Some(patch) if patches.iter().map(&count).sum::<f64>() > most as f64 => Err(Error::Refused(format!(
                "{}: the boundary needs more than the limit of {most} patches, the finest of them near {}; loosen \
                 solver.tolerance, or have fewer wavelengths or decay lengths along it",
                self.frame.key,
                self.frame.describe(&patch.point([0.5; 2]))
            ))),
            _ => Ok(()),
        }
    }

    fn set_patches(&mut self, patches: Vec<Patch>) -> Result<()> {
        self.require_room(&patches, |_| 1.0)?;
        let nodes = |patch: &Patch| {
            let (anchor, order, frame) = (patch.anchor, self.basis.order, &self.frame);
            patch.rows(self.basis).into_iter().flat_map(move |row| {
                (0..order).map(move |lane| {
                    let [offset, normal] = [row.points, row.normals].map(|all| all.map(|lanes| lanes.0[lane]));
                    Node {
                        point: frame.rounded(&anchor, &offset),
                        normal: unit(&normal),
                        area: row.weights.0[lane] * length(&normal),
                    }
                })
            })
        };
        self.nodes = patches.par_iter().flat_map_iter(nodes).collect();
        self.patches = patches;
        Ok(())
    }
}

fn pieces(all: &[facets::Facets], dim: usize) -> Vec<Piece> {
    let hulls = Vec::from_iter(all.iter().map(|piece| piece.hull(dim)));
    let finder = BoxTree::new(hulls.iter().copied());
    let piece = |(index, own): (usize, &facets::Facets)| {
        let point = own.vertices[0].point;
        let mut round = finder.meeting(&Region::at(dim, point));
        round.retain(|&other| other != index && all[other].encloses(dim, &point));
        let parent = round.into_iter().min_by(|&a, &b| hulls[a].volume().total_cmp(&hulls[b].volume()));
        Piece { labels: own.vertices[0].labels, is_hole: own.is_hole(dim), parent, hull: hulls[index] }
    };
    all.par_iter().enumerate().map(piece).collect()
}
