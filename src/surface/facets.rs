//! A fine mesh of segments or triangles with the topology of a shape's surfaces.
//!
//! Cells are halved until the surface's normals in each lie in a narrow cone, by interval arithmetic, and are then cut
//! into simplices through which the surface is marched (Plantinga and Vegter, 2004).

use super::Frame;
use crate::math::vector::{between, cross, dot, length};
use crate::region::{Point, Region, difference};
use crate::source::Shape;
use crate::{Error, Result};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use std::f64::consts::{PI, TAU};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// In 2D and in 3D: the widest cone, the depth at which a cell holds a corner or an edge, and the most cells.
const MOST_SPREADS: [f64; 2] = [0.25, 0.6];
const MOST_DEPTHS: [u32; 2] = [36, 20];
const MOST_CELLS: usize = 4_000_000;

/// From these depths on, a few normals may stand for a cell's, if intervals cannot bound them.
const SAMPLED_DEPTHS: [u32; 2] = [16, 9];

/// So many of the finest cells may hold corners, or points at which only the formula is singular.
const MOST_FINEST: [usize; 2] = [50_000, 3000];

/// Two smooth parts that meet at less than this angle count as one.
const LEAST_KINK: f64 = 1e-3;

/// The cells reach past the box by these shares of it, which keep their faces off the users' round numbers.
const MARGINS: [f64; 3] = [0.013_717_421, 0.011_235_813, 0.017_320_508];

/// A point of the finest cells' lattice.
type Key = [u64; 3];

#[derive(Clone, Copy)]
struct Cell {
    corner: Key,
    side: u64,
}

#[derive(Clone, Copy)]
pub struct Vertex {
    pub point: Point,
    /// The side of the least cell that it lies in. No other sheet is much nearer than that.
    pub clearance: f64,
    pub is_corner: bool,
    /// The greater label beside it, and the lesser.
    pub labels: [f64; 2],
}

/// One connected curve or surface. Its facets turn anticlockwise round the greater label, or seen from the lesser.
#[derive(Default)]
pub struct Facets {
    pub vertices: Vec<Vertex>,
    /// A segment repeats its end.
    pub facets: Vec<[usize; 3]>,
}

struct Search<'a> {
    shape: &'a Shape,
    frame: &'a Frame,
    reached: Region,
    /// The side of the lattice's step.
    unit: f64,
    cells: AtomicUsize,
    finest: AtomicUsize,
}

/// The connected pieces.
pub fn find(shape: &Shape, frame: &Frame) -> Result<Vec<Facets>> {
    let (domain, side) = (frame.domain, 2 << MOST_DEPTHS[frame.domain.dim - 2]);
    let margin = |axis: usize| if axis < domain.dim { MARGINS[axis] * domain.size() } else { 0.0 };
    let lower = [0, 1, 2].map(|axis| domain.lower[axis] - margin(axis));
    let reached = Region { lower, upper: [0, 1, 2].map(|axis| domain.upper[axis] + margin(axis)), ..domain };
    let search = Search {
        shape,
        frame,
        reached,
        unit: 1.041_592_653 * domain.size() / side as f64,
        cells: 0.into(),
        finest: 0.into(),
    };
    let leaves = search.leaves(Cell { corner: [0; 3], side }, 0)?;
    let corners = leaves.iter().flat_map(|(cell, _)| (0..1 << domain.dim).map(|mask| cell.point(mask, cell.side)));
    let mut marcher = Marcher {
        search: &search,
        corners: corners.collect(),
        labels: FxHashMap::default(),
        crossings: FxHashMap::default(),
        all: Facets::default(),
    };
    leaves.iter().filter(|(_, is_cut)| *is_cut).try_for_each(|(cell, _)| marcher.march(cell))?;
    marcher.all.vertices.iter().try_for_each(|vertex| frame.require_within(&vertex.point))?;
    Ok(marcher.all.pieces())
}

impl Cell {
    /// Its corner, moved by `step` along the axes of a mask.
    fn point(&self, mask: usize, step: u64) -> Key {
        [0, 1, 2].map(|axis| self.corner[axis] + step * (mask >> axis & 1) as u64)
    }
}

impl Search<'_> {
    fn place(&self, key: Key) -> Point {
        [0, 1, 2].map(|axis| self.reached.lower[axis] + key[axis] as f64 * self.unit)
    }

    /// Each with whether a surface may cut it.
    fn leaves(&self, cell: Cell, depth: u32) -> Result<Vec<(Cell, bool)>> {
        let dim = self.reached.dim;
        let region =
            Region { dim, lower: self.place(cell.corner), upper: self.place(cell.point((1 << dim) - 1, cell.side)) };
        let is_reached = (0..dim).all(|axis| region.lower[axis] <= self.reached.upper[axis]);
        let Some(sheet) = self.shape.sheet(&region).filter(|_| is_reached) else { return Ok(vec![(cell, false)]) };
        let most = if sheet.may_kink && dim == 2 { LEAST_KINK } else { MOST_SPREADS[dim - 2] };
        let is_finest = depth == MOST_DEPTHS[dim - 2];
        let is_sampled = depth >= SAMPLED_DEPTHS[dim - 2] && !sheet.may_kink;
        let looks_smooth = || self.shape.sampled_sheet(&region).is_some_and(|sheet| sheet.spread <= most / 4.0);
        if (sheet.spread <= most && depth >= 3)
            || (is_sampled && looks_smooth())
            || (is_finest && self.finest.fetch_add(1, Relaxed) < MOST_FINEST[dim - 2])
        {
            return Ok(vec![(cell, true)]);
        } else if is_finest || self.cells.fetch_add(1 << dim, Relaxed) > MOST_CELLS {
            self.frame.require_within(&region.lower)?;
            return Err(self.frame.unresolved(&region.lower));
        }
        let of_child =
            |mask| self.leaves(Cell { corner: cell.point(mask, cell.side / 2), side: cell.side / 2 }, depth + 1);
        let children: Result<Vec<_>> = match depth < 4 {
            true => (0..1 << dim).into_par_iter().map(of_child).collect(),
            false => (0..1 << dim).map(of_child).collect(),
        };
        Ok(children?.concat())
    }
}

struct Marcher<'a> {
    search: &'a Search<'a>,
    /// Those of all leaves. A face or an edge whose middle is among them has finer neighbours.
    corners: FxHashSet<Key>,
    labels: FxHashMap<Key, f64>,
    crossings: FxHashMap<[Key; 2], usize>,
    all: Facets,
}

fn middle(a: Key, b: Key) -> Key {
    [0, 1, 2].map(|axis| (a[axis] + b[axis]) / 2)
}

impl Marcher<'_> {
    fn march(&mut self, cell: &Cell) -> Result<()> {
        let (dim, mut simplices) = (self.search.reached.dim, Vec::new());
        if dim == 2 {
            self.add_fan([0, 1, 3, 2].map(|mask| cell.point(mask, cell.side)), &mut simplices);
        } else {
            for (axis, end) in (0..3).flat_map(|axis| [(axis, 0), (axis, 1)]) {
                let [first, second] = [1, 2].map(|next| 1 << ((axis + next) % 3));
                let ring = [0, first, first | second, second].map(|mask| cell.point(mask | end << axis, cell.side));
                self.add_face(ring, &mut simplices);
            }
        }
        let centre = cell.point(7, cell.side / 2);
        simplices.into_iter().try_for_each(|[a, b, c]| self.cut(&[a, b, c, centre][..=dim], cell))
    }

    fn add_face(&self, ring: [Key; 4], triangles: &mut Vec<[Key; 3]>) {
        match self.corners.contains(&middle(ring[0], ring[2])) {
            true => ring.iter().for_each(|&corner| self.add_face(ring.map(|other| middle(corner, other)), triangles)),
            false => self.add_fan(ring, triangles),
        }
    }

    fn add_fan(&self, ring: [Key; 4], triangles: &mut Vec<[Key; 3]>) {
        let mut edges = Vec::from_iter((0..4).map(|at| [ring[at], ring[(at + 1) % 4]]));
        while let Some([a, b]) = edges.pop() {
            match self.corners.contains(&middle(a, b)) {
                true => edges.extend([[a, middle(a, b)], [middle(a, b), b]]),
                false => triangles.push([a, b, middle(ring[0], ring[2])]),
            }
        }
    }

    fn cut(&mut self, simplex: &[Key], cell: &Cell) -> Result<()> {
        let search = self.search;
        let mut label = |key: &Key| *self.labels.entry(*key).or_insert_with(|| search.shape.label(&search.place(*key)));
        let labels = Vec::from_iter(simplex.iter().map(&mut label));
        if labels.iter().all(|label| *label == labels[0]) {
            return Ok(());
        }
        let pair = [f64::max, f64::min].map(|pick| labels.iter().copied().fold(labels[0], pick));
        if !labels.iter().all(|label| pair.contains(label)) {
            return Err(Error::Refused(format!(
                "{}: three materials meet near {}, which is not supported; leave a gap between them, or nest them",
                search.frame.key,
                search.frame.describe(&search.place(simplex[0]))
            )));
        }
        let side = |of: f64| Vec::from_iter((0..simplex.len()).filter(|&at| labels[at] == of).map(|at| simplex[at]));
        let [high, low] = pair.map(side);
        let mut edges = Vec::from_iter(high.iter().flat_map(|&high| low.iter().map(move |&low| [high, low])));
        if edges.len() == 4 {
            edges.swap(2, 3);
        }
        // The edges' middles turn the same way as the crossings, and never coincide.
        let within = |key: Key| [0, 1, 2].map(|axis| (key[axis] - cell.corner[axis]) as f64);
        let middles = Vec::from_iter(edges.iter().map(|&[a, b]| between(&within(a), &within(b), 0.5)));
        let second = middles.get(2).map_or([0.0, 0.0, 1.0], |third| difference(third, &middles[0]));
        let normal = cross(&difference(&middles[1], &middles[0]), &second);
        if dot(&normal, &difference(&within(low[0]), &within(high[0]))) < 0.0 {
            edges.reverse();
        }
        let ring = Vec::from_iter(edges.into_iter().map(|edge| self.vertex(edge, cell, pair)));
        match ring[..] {
            [first, second] => self.all.facets.push([first, second, second]),
            _ => self.all.facets.extend(ring[1..].windows(2).map(|pair| [ring[0], pair[0], pair[1]])),
        }
        Ok(())
    }

    fn vertex(&mut self, edge: [Key; 2], cell: &Cell, labels: [f64; 2]) -> usize {
        let (search, vertices) = (self.search, &mut self.all.vertices);
        let index = *self.crossings.entry(edge).or_insert_with(|| {
            let point = search.shape.crossing(search.place(edge[0]), search.place(edge[1]));
            vertices.push(Vertex { point, clearance: f64::MAX, is_corner: false, labels });
            vertices.len() - 1
        });
        let vertex = &mut vertices[index];
        vertex.clearance = vertex.clearance.min(cell.side as f64 * search.unit);
        vertex.is_corner |= cell.side == 2;
        index
    }
}

impl Facets {
    fn pieces(self) -> Vec<Self> {
        let mut neighbours = vec![Vec::new(); self.vertices.len()];
        for facet in &self.facets {
            facet.iter().for_each(|&vertex| neighbours[vertex].extend(facet));
        }
        // For each vertex, its piece and its number there.
        let (mut pieces, mut homes) = (Vec::<Self>::new(), vec![None; self.vertices.len()]);
        for seed in 0..self.vertices.len() {
            let (mut piece, mut pending) = (Self::default(), vec![seed]);
            while let Some(vertex) = pending.pop() {
                if homes[vertex].is_none() {
                    homes[vertex] = Some((pieces.len(), piece.vertices.len()));
                    piece.vertices.push(self.vertices[vertex]);
                    pending.append(&mut neighbours[vertex]);
                }
            }
            pieces.extend((!piece.vertices.is_empty()).then_some(piece));
        }
        for facet in self.facets {
            let homes = facet.map(|vertex| homes[vertex].expect("every vertex has been reached"));
            pieces[homes[0].0].facets.push(homes.map(|(_, number)| number));
        }
        pieces
    }

    pub fn hull(&self, dim: usize) -> Region {
        let boxes = self.vertices.iter().map(|vertex| Region::at(dim, vertex.point));
        boxes.reduce(crate::source::hull).expect("a piece has vertices")
    }

    /// The sum over the facets of something of their corners, which are measured from a point.
    fn sum_from(&self, point: &Point, term: impl Fn([Point; 3]) -> f64) -> f64 {
        self.facets.iter().map(|facet| term(facet.map(|vertex| difference(&self.vertices[vertex].point, point)))).sum()
    }

    /// Whether the lesser label is within it.
    pub fn is_hole(&self, dim: usize) -> bool {
        let volume = |[a, b, c]: [Point; 3]| if dim == 2 { cross(&a, &b)[2] } else { dot(&a, &cross(&b, &c)) };
        self.sum_from(&self.vertices[0].point, volume) < 0.0
    }

    /// By the angle that it fills, or the solid angle (Van Oosterom and Strackee, 1983).
    pub fn encloses(&self, dim: usize, point: &Point) -> bool {
        let angle = |corners: [Point; 3]| {
            let ([a, b, c], [la, lb, lc]) = (corners, corners.each_ref().map(length));
            match dim {
                2 => cross(&a, &b)[2].atan2(dot(&a, &b)),
                _ => {
                    dot(&a, &cross(&b, &c)).atan2(la * lb * lc + dot(&a, &b) * lc + dot(&b, &c) * la + dot(&c, &a) * lb)
                }
            }
        };
        (self.sum_from(point, angle).abs() - TAU).abs() < PI
    }
}
