//! The grid of root boxes, and the geometry of keys.

use super::Mirror;
use super::key::{Key, MOST_DEPTH};
use crate::boundary::Boundary;
use crate::math::layout::mirror_images;
use crate::region::{Point, Region, sum};
use std::ops::Range;

/// Expansions converge more slowly as a box departs from a cube.
const MOST_ASPECT: f64 = 1.2;

/// The most roots that are spent on lining leaves up with voxels.
const MOST_ALIGNED_ROOTS: u64 = 1 << 19;

/// A leaf spans at least this many gaps between the numbers that its stored corners are rounded to.
const LEAST_GRAINS: f64 = 16.0;

/// Root boxes that tile the domain and any margin round it. Boxes above the roots, which may
/// overhang them, tie them together.
#[derive(Clone, Debug, PartialEq)]
pub struct Lattice {
    pub domain: Region,
    pub roots: [u64; 3],
    /// The place of the domain's first root.
    first_root: [u64; 3],
    /// The places of all roots, with those of the margin.
    extent: [Range<u64>; 3],
    /// The depth of the roots, which are level 0.
    pub root_depth: u32,
    pub boundary: Boundary,
}

impl Lattice {
    /// The fewest roots that are nearly cubes, and whose descendants line up with `voxels`.
    pub fn choose(domain: Region, boundary: Boundary, voxels: Option<[usize; 3]>) -> Self {
        let aligned = voxels.map(|voxels| near_cubes(&domain, voxels.map(|count| count.max(1) as u64)));
        let affordable =
            |roots: &[u64; 3]| roots.iter().map(|&n| n as f64).product::<f64>() <= MOST_ALIGNED_ROOTS as f64;
        let roots = aligned.filter(affordable).unwrap_or_else(|| near_cubes(&domain, [1; 3]));
        Self::new(domain, boundary, roots)
    }

    pub fn new(domain: Region, boundary: Boundary, roots: [u64; 3]) -> Self {
        let root_depth = roots.iter().map(|count| count.next_power_of_two().ilog2()).max();
        let (first_root, extent) = ([0; 3], roots.map(|count| 0..count));
        Self { domain, roots, first_root, extent, root_depth: root_depth.unwrap_or_default(), boundary }
    }

    /// With more roots below and above the domain along each axis. The domain moves by whole top
    /// boxes, which keeps the Morton order of its leaves.
    pub fn with_margins(&self, margins: [[u64; 2]; 3]) -> Self {
        let first_root = margins.map(|[below, _]| below.next_multiple_of(1 << self.root_depth));
        let extent: [_; 3] = std::array::from_fn(|axis| {
            first_root[axis] - margins[axis][0]..first_root[axis] + self.roots[axis] + margins[axis][1]
        });
        let root_depth = extent.iter().map(|extent| extent.end.next_power_of_two().ilog2()).max();
        Self { first_root, extent, root_depth: root_depth.unwrap_or_default(), ..self.clone() }
    }

    /// The inverse of that.
    pub fn margins(&self) -> [[u64; 2]; 3] {
        let Self { first_root, extent, roots, .. } = self;
        std::array::from_fn(|axis| {
            [first_root[axis] - extent[axis].start, extent[axis].end - first_root[axis] - roots[axis]]
        })
    }

    pub fn dim(&self) -> usize {
        self.domain.dim
    }

    pub fn level(&self, key: Key) -> u32 {
        key.depth - self.root_depth
    }

    /// The places of the boxes of one depth along an axis.
    pub fn span(&self, depth: u32, axis: usize) -> Range<u64> {
        let Range { start, end } = self.extent[axis];
        match depth.checked_sub(self.root_depth) {
            _ if axis >= self.dim() => 0..1,
            Some(level) => start << level..end << level,
            None => start >> (self.root_depth - depth)..end.div_ceil(1 << (self.root_depth - depth)),
        }
    }

    pub fn count(&self, depth: u32, axis: usize) -> u64 {
        let span = self.span(depth, axis);
        span.end - span.start
    }

    /// The number of boxes of a depth that lie in a box that it holds.
    pub fn count_in(&self, key: Key, depth: u32) -> u64 {
        (0..3).map(|axis| self.span_in(key, depth, axis)).map(|span| span.end - span.start).product()
    }

    fn span_in(&self, key: Key, depth: u32, axis: usize) -> Range<u64> {
        let (span, levels) = (self.span(depth, axis), depth - key.depth);
        span.start.max(key.at[axis] << levels)..span.end.min((key.at[axis] + 1) << levels)
    }

    pub fn holds(&self, key: Key) -> bool {
        (0..3).all(|axis| self.span(key.depth, axis).contains(&key.at[axis]))
    }

    /// The mask of the children that it holds, in Morton order, for a box that it holds.
    pub fn held_children(&self, key: Key) -> u8 {
        match self.dim() {
            _ if key.depth < self.root_depth => {
                (0..8).map(|number| u8::from(self.holds(key.morton_child(number))) << number).sum()
            }
            2 => 0b0101_0101,
            _ => u8::MAX,
        }
    }

    /// Whether a root, or a box in one, is in the domain and not in the margin.
    pub fn is_inner(&self, key: Key) -> bool {
        let root = key.ancestor(self.root_depth).at;
        (0..3).all(|axis| root[axis].wrapping_sub(self.first_root[axis]) < self.roots[axis])
    }

    /// A box's lower corner, in its own sides from the domain's.
    fn corner(&self, key: Key, axis: usize) -> f64 {
        key.at[axis] as f64 - self.first_root[axis] as f64 * self.per_root(key.depth)
    }

    fn per_root(&self, depth: u32) -> f64 {
        power_of_two(depth as i32 - self.root_depth as i32)
    }

    /// The sides of the boxes at a depth; the third is zero in 2D.
    pub fn sides(&self, depth: u32) -> [f64; 3] {
        std::array::from_fn(|axis| self.domain.side(axis) / self.roots[axis] as f64 / self.per_root(depth))
    }

    /// The longest side of the boxes at a depth.
    pub fn size(&self, depth: u32) -> f64 {
        self.sides(depth).into_iter().fold(0.0, f64::max)
    }

    /// The volume of the boxes at a depth, or their area in 2D.
    pub fn volume(&self, depth: u32) -> f64 {
        self.sides(depth)[..self.dim()].iter().product()
    }

    /// The share of the domain that a leaf takes, which is none in the margin.
    pub fn share(&self, leaf: Key) -> f64 {
        let roots = self.roots.iter().product::<u64>() as f64;
        if self.is_inner(leaf) { power_of_two(-(self.dim() as i32) * self.level(leaf) as i32) / roots } else { 0.0 }
    }

    /// The depth of the finest boxes that the domain's coordinates can tell apart, if there are any.
    pub fn finest_depth(&self) -> Option<u32> {
        let is_distinct = |&depth: &u32| {
            (0..self.dim()).all(|axis| self.sides(depth)[axis] >= LEAST_GRAINS * self.domain.grain(axis))
        };
        (self.root_depth..=MOST_DEPTH).rev().find(is_distinct)
    }

    /// The box of a root or of one of its descendants, measured from the domain's
    /// [origin](Region::origin). Sources are sampled on these.
    pub fn cell(&self, key: Key) -> Region {
        let local = self.domain.local();
        let face = |axis: usize, step: f64| match (self.corner(key, axis) + step)
            / (self.roots[axis] as f64 * self.per_root(key.depth))
        {
            1.0 => local.upper[axis],
            share => local.lower[axis] + local.side(axis) * share,
        };
        let [lower, upper] = [0.0, 1.0].map(|step| std::array::from_fn(|axis| face(axis, step)));
        Region { dim: self.dim(), lower, upper }
    }

    /// The same box in the user's coordinates, to which its corners are rounded.
    pub fn region(&self, key: Key) -> Region {
        let (Region { dim, lower, upper }, origin) = (self.cell(key), self.domain.origin());
        Region { dim, lower: sum(&origin, &lower), upper: sum(&origin, &upper) }
    }

    /// The box of about a cell's width that holds its centre: the inverse of [`cell`](Self::cell).
    pub fn key_of(&self, cell: &Region) -> Option<Key> {
        let local = self.domain.local();
        let share = |axis: usize| ((cell.lower[axis] + cell.upper[axis]) / 2.0 - local.lower[axis]) / local.side(axis);
        let position =
            std::array::from_fn(|axis| if axis < self.dim() { self.roots[axis] as f64 * share(axis) } else { 0.0 });
        let level = (self.sides(self.root_depth)[0] / cell.side(0)).log2().round() as u32;
        Some(self.locate(&position)?.ancestor(self.root_depth.saturating_add(level).min(MOST_DEPTH)))
    }

    /// A point in units of the roots, from the domain's lower corner; wrapped along periodic axes.
    pub fn position(&self, point: &Point) -> Point {
        std::array::from_fn(|axis| {
            if axis >= self.dim() {
                return 0.0;
            }
            let x = point[axis];
            let offset = self.domain.offset(self.boundary.0[axis], axis, x);
            self.roots[axis] as f64 * (offset / self.domain.side(axis))
        })
    }

    /// A position in the unit coordinates of a box.
    pub fn within(&self, key: Key, position: &Point) -> Point {
        let scale = self.per_root(key.depth);
        std::array::from_fn(|axis| position[axis] * scale - self.corner(key, axis))
    }

    /// The inverse of [`within`](Self::within).
    pub fn position_in(&self, key: Key, point: &Point) -> Point {
        std::array::from_fn(|axis| (self.corner(key, axis) + point[axis]) / self.per_root(key.depth))
    }

    /// The deepest key that holds a position, unless it is outside all roots.
    pub fn locate(&self, position: &Point) -> Option<Key> {
        let scaled = self.within(Key { depth: MOST_DEPTH, at: [0; 3] }, position);
        let mut at = [0; 3];
        for axis in 0..self.dim() {
            let (span, place) = (self.span(MOST_DEPTH, axis), scaled[axis]);
            at[axis] =
                (span.start as f64..=span.end as f64).contains(&place).then_some((place as u64).min(span.end - 1))?;
        }
        Some(Key { depth: MOST_DEPTH, at })
    }

    /// The box of the same depth at an offset, or the one whose image lies there.
    pub fn neighbour(&self, key: Key, offset: [i64; 3]) -> Option<Key> {
        self.image(key, offset).map(|(key, _)| key)
    }

    /// The same, with the mirror that makes the image. A lattice that is not free ends at the roots.
    pub fn image(&self, key: Key, offset: [i64; 3]) -> Option<(Key, Mirror)> {
        if key.depth < self.root_depth && !self.boundary.is_free() {
            return None;
        }
        let (mut at, mut mirror) = ([0; 3], Mirror::default());
        for axis in 0..self.dim() {
            let (moved, span) = (key.at[axis].wrapping_add_signed(offset[axis]), self.span(key.depth, axis));
            let (ends, is_above) = (self.boundary.0[axis], moved as i64 >= span.end as i64);
            at[axis] = if span.contains(&moved) {
                moved
            } else if ends.is_periodic() {
                (moved as i64).rem_euclid(span.end as i64) as u64
            } else {
                mirror.negates ^= ends.wall(usize::from(is_above))? < 0.0;
                mirror.axes |= 1 << axis;
                let wall = if is_above { span.end } else { span.start };
                Some((2 * wall).wrapping_sub(moved).wrapping_sub(1)).filter(|place| span.contains(place))?
            };
        }
        Some((Key { depth: key.depth, at }, mirror))
    }

    /// A box and its neighbours. Above the roots, where a period need not be a whole number of boxes, these are the
    /// boxes of its depth that come within two roots of it.
    pub fn surroundings(&self, key: Key) -> Vec<Key> {
        let (depth, reach) = if key.depth < self.root_depth { (self.root_depth, 2) } else { (key.depth, 1) };
        let [xs, ys, zs] = [0, 1, 2].map(|axis| {
            let (span, inside) = (self.span(depth, axis), self.span_in(key, depth, axis));
            let (first, last) = (inside.start as i64, inside.end as i64 - 1);
            let is_periodic = self.boundary.0[axis].is_periodic();
            let wrapped = |place: i64| if is_periodic { place.rem_euclid(span.end as i64) } else { place } as u64;
            let places = (first - reach..=first).chain(last + 1..=last + reach).map(wrapped);
            let mut places = Vec::from_iter(places.filter(|at| span.contains(at)).map(|at| at >> (depth - key.depth)));
            places.dedup();
            places
        });
        let columns = xs.iter().flat_map(|&x| ys.iter().map(move |&y| (x, y)));
        columns.flat_map(|(x, y)| zs.iter().map(move |&z| Key { depth: key.depth, at: [x, y, z] })).collect()
    }

    /// The mirrors in which a box touches its image.
    pub fn mirrors(&self, key: Key) -> Vec<Mirror> {
        let is_at_wall = |axis: usize| {
            let (span, ends) = (self.span(key.depth, axis), self.boundary.0[axis]);
            ends.has_wall() && [span.start, span.end - 1].contains(&key.at[axis])
        };
        let offsets = if (0..self.dim()).any(is_at_wall) { stencil(self.dim()) } else { Vec::new() };
        let mut mirrors = Vec::from_iter(offsets.into_iter().filter_map(|offset| Some(self.image(key, offset)?.1)));
        mirrors.retain(|mirror| mirror.axes != 0);
        mirrors.sort_unstable();
        mirrors.dedup();
        mirrors
    }

    /// The roots whose images touch the one that holds a position, or would if the lattice went on.
    /// Each has its mirror, and the position that is to it as the given one is to its image.
    pub fn roots_round(&self, position: &Point) -> Vec<(Key, Mirror, Point)> {
        let first = Key { depth: self.root_depth, at: [0; 3] };
        let point = self.within(first, position);
        let root = |offset: [i64; 3]| {
            let place = [0, 1, 2].map(|axis| {
                let (span, own) = (self.span(self.root_depth, axis), point[axis].clamp(-1e15, 1e15));
                offset[axis] + own.floor() as i64 - i64::from(own == span.end as f64)
            });
            let (key, mirror) = self.image(first, place)?;
            Some((
                key,
                mirror,
                self.position_in(key, &mirror.point([0, 1, 2].map(|axis| point[axis] - place[axis] as f64))),
            ))
        };
        stencil(self.dim()).into_iter().filter_map(root).collect()
    }
}

/// Within the range of normal numbers. It is asked for every leaf, and `powi` is a loop.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((f64::MAX_EXP - 1 + exponent) as u64) << (f64::MANTISSA_DIGITS - 1))
}

/// The offsets of a box and its neighbours, in the order that the folded tables use: by the mask
/// of the axes that move, then by the mask of those that move down.
pub fn stencil(dim: usize) -> Vec<[i64; 3]> {
    (0..1 << dim).flat_map(|moves| mirror_images([moves & 1, moves >> 1 & 1, moves >> 2])).collect()
}

/// Splits each of the grid's cells into near cubes, then joins them in pairs while all axes can.
fn near_cubes(domain: &Region, cells: [u64; 3]) -> [u64; 3] {
    let axes = 0..domain.dim;
    let side = |axis: usize| domain.side(axis) / cells[axis] as f64;
    let shortest = axes.clone().map(side).fold(f64::INFINITY, f64::min);
    let mut roots = [1; 3];
    // With six boxes along the shortest side, rounding the others keeps within the aspect.
    for along_shortest in 1..=6 {
        let mut sides = Vec::new();
        for axis in axes.clone() {
            let parts = (side(axis) / shortest * along_shortest as f64).round();
            roots[axis] = cells[axis].saturating_mul(parts as u64);
            sides.push(side(axis) / parts);
        }
        if sides.iter().all(|long| sides.iter().all(|short| long / short <= MOST_ASPECT)) {
            break;
        }
    }
    let halvings = axes.clone().map(|axis| roots[axis].trailing_zeros()).min().unwrap_or_default();
    axes.for_each(|axis| roots[axis] >>= halvings);
    roots
}
