//! The steps of a planned operator, as index lists over pools of vectors.

use super::{LevelTransfer, Table};
use crate::math::layout::{CLASSES, Classes};
use crate::math::real::Precision;
use rustc_hash::FxHashMap;
use std::ops::{Index, IndexMut, Range};

/// A source that is zero, or a target that nobody needs.
pub const NONE: u32 = u32::MAX;

/// An array of vectors of one kind, so that kinds cannot be mixed up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pool {
    /// Legendre coefficients of f on each leaf and virtual child.
    Moments,
    /// Those on each parent, to the far field's order.
    ParentMoments,
    /// Copies of the two kinds of moments that other ranks need.
    Outbox,
    ParentOutbox,
    /// Moments in the far field's compressed basis.
    Multipoles,
    /// Those with their axes swapped, and the compressed locals that a plain table makes of them.
    SwappedMultipoles,
    SwappedLocals,
    /// The multipoles of siblings, as one vector.
    FamilyMultipoles,
    /// What a family sends to each neighbour, between the two factors of a table.
    FarDirectional,
    /// Compressed locals on their way to a coarser neighbour.
    FarSpill,
    /// The compressed locals of siblings, as one vector.
    FamilyLocals,
    /// The field that a leaf receives in place of a family.
    CoarseTotals,
    /// The far field in the compressed basis.
    CompressedLocals,
    /// Legendre coefficients of the field of everything past a parent's neighbours.
    Locals,
    /// What a leaf sends to each neighbour, between the two factors of a table.
    NearDirectional,
    /// Near fields on their way to a coarser neighbour.
    NearSpill,
    /// Legendre coefficients of the near field and, in the end, of u.
    Totals,
}

impl Pool {
    pub const ALL: [Self; 17] = [
        Self::Moments,
        Self::ParentMoments,
        Self::Outbox,
        Self::ParentOutbox,
        Self::Multipoles,
        Self::SwappedMultipoles,
        Self::SwappedLocals,
        Self::FamilyMultipoles,
        Self::FarDirectional,
        Self::FarSpill,
        Self::FamilyLocals,
        Self::CoarseTotals,
        Self::CompressedLocals,
        Self::Locals,
        Self::NearDirectional,
        Self::NearSpill,
        Self::Totals,
    ];

    /// Whether its vectors have been through the kernel, and so have the units of u and not of f.
    pub fn holds_field(self) -> bool {
        use Pool::*;
        matches!(
            self,
            SwappedLocals | FarSpill | FamilyLocals | CoarseTotals | CompressedLocals | Locals | NearSpill | Totals
        )
    }
}

/// A value for each pool.
#[derive(Clone, Debug, Default)]
pub struct Pools<T>([T; Pool::ALL.len()]);

impl<T> Index<Pool> for Pools<T> {
    type Output = T;
    fn index(&self, pool: Pool) -> &T {
        &self.0[pool as usize]
    }
}

impl<T> IndexMut<Pool> for Pools<T> {
    fn index_mut(&mut self, pool: Pool) -> &mut T {
        &mut self.0[pool as usize]
    }
}

impl Pools<PoolShape> {
    /// All pools have the same.
    pub fn precision(&self) -> Precision {
        self.0[0].precision
    }

    pub fn in_precision(self, precision: Precision) -> Self {
        Self(self.0.map(|shape| PoolShape { precision, ..shape }))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PoolShape {
    pub vectors: usize,
    /// The length of each vector.
    pub stride: usize,
    /// Empty for node values, and for directional expansions, whose classes differ from offset to offset.
    pub classes: Classes,
    pub precision: Precision,
}

impl PoolShape {
    pub fn new(vectors: usize, classes: Classes) -> Self {
        Self { vectors, stride: classes.stride(), classes, ..Self::default() }
    }

    /// The classes of the vectors that meet a table's side with the classes `own`.
    pub fn classes_for(&self, own: Classes) -> Classes {
        if self.classes == Classes::default() { own } else { self.classes }
    }

    pub fn len(&self) -> usize {
        self.vectors * self.stride
    }

    /// The words that so many vectors take. A stride is even.
    pub fn words(&self, vectors: usize) -> usize {
        self.precision.words(vectors * self.stride)
    }

    /// For each class, the part that this shape and another both have: its two starts, and its length.
    pub fn common(&self, other: &Self) -> [[usize; 3]; CLASSES] {
        let (own, other) = (self.classes, other.classes);
        std::array::from_fn(|class| [own.start(class), other.start(class), own.padded(class).min(other.padded(class))])
    }

    pub fn span(&self, vectors: Range<usize>) -> Range<usize> {
        vectors.start * self.stride..vectors.end * self.stride
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Each column has one target, and a source at each of the table's mirrored offsets.
    Gather,
    /// Each column has one source, and a target at each of them.
    Scatter,
}

impl Direction {
    pub fn reversed(self) -> Self {
        if self == Self::Gather { Self::Scatter } else { Self::Gather }
    }

    /// The sources and the targets.
    pub fn sides<'a>(self, singles: &'a [u32], stencils: &'a [u32]) -> (&'a [u32], &'a [u32]) {
        match self {
            Self::Gather => (stencils, singles),
            Self::Scatter => (singles, stencils),
        }
    }
}

/// A table applied to many columns. No vector is a target twice.
pub struct Product {
    pub table: Table,
    pub direction: Direction,
    /// For each column, its one target or source.
    pub singles: Vec<u32>,
    /// For each column, the sources or targets at the table's offsets.
    pub stencils: Vec<u32>,
    pub scales: Vec<f64>,
    pub accumulate: bool,
}

/// Between siblings' vectors and a family's, whose classes are those of the parent's mirrors:
/// family[c][j] = Σₛ sign(s & (c ⊕ class(j))) childₛ[j].
pub struct Regroup {
    pub direction: Direction,
    /// For each j, the slot in a child's vector and its class.
    pub members: Vec<[u32; 2]>,
    pub families: Vec<u32>,
    pub children: Vec<u32>,
}

/// Each target gets the sum of its sources, in order; with none it is cleared. Classes that differ
/// in length are added as far as both go, padding included.
#[derive(Default)]
pub struct Sum {
    pub targets: Vec<u32>,
    /// Where each target's sources end.
    pub ends: Vec<u32>,
    pub sources: Vec<u32>,
    pub accumulate: bool,
}

impl Sum {
    pub fn push(&mut self, target: u32, sources: impl IntoIterator<Item = u32>) {
        self.targets.push(target);
        self.sources.extend(sources);
        self.ends.push(self.sources.len() as u32);
    }

    pub fn sources_of(&self, row: usize) -> &[u32] {
        let start = row.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.sources[start as usize..self.ends[row] as usize]
    }
}

/// Changes the sign of some classes of some vectors, in place. A vector without classes is all of the first.
pub struct Flip {
    pub vectors: Vec<u32>,
    pub negated: [bool; CLASSES],
}

impl Flip {
    /// The parts of a vector that change.
    pub fn parts(&self, shape: PoolShape) -> Vec<Range<usize>> {
        let PoolShape { classes, stride, .. } = shape;
        let part = |class: usize| match classes == Classes::default() {
            true => 0..if class == 0 { stride } else { 0 },
            false => classes.start(class)..classes.start(class + 1),
        };
        (0..CLASSES).filter(|&class| self.negated[class]).map(part).collect()
    }
}

pub enum Operation {
    Flip(Flip),
    Product(Product),
    LevelTransfer(LevelTransfer),
    Regroup(Regroup),
    Sum(Sum),
}

/// One operation from one pool to another. Within one pool, the range of the sources must not
/// overlap that of the targets.
pub struct Step {
    /// The name under which a profile counts it.
    pub phase: &'static str,
    pub from: Pool,
    pub to: Pool,
    pub operation: Operation,
}

impl Step {
    /// The floating-point operations in its matrix products.
    pub fn flops(&self) -> f64 {
        match &self.operation {
            Operation::Product(product) => 2.0 * (product.table.useful_entries() * product.singles.len()) as f64,
            Operation::LevelTransfer(transfer) => transfer.flops(),
            Operation::Flip(_) | Operation::Regroup(_) | Operation::Sum(_) => 0.0,
        }
    }

    pub fn is_empty(&self) -> bool {
        match &self.operation {
            Operation::Product(product) => product.singles.is_empty(),
            Operation::LevelTransfer(transfer) => transfer.parents.is_empty(),
            Operation::Regroup(regroup) => regroup.families.is_empty(),
            Operation::Sum(sum) => sum.targets.is_empty(),
            Operation::Flip(flip) => flip.vectors.is_empty(),
        }
    }
}

pub fn pool_bytes(shapes: &Pools<PoolShape>) -> usize {
    Pool::ALL.iter().map(|&pool| shapes[pool].len() * shapes.precision().bytes()).sum()
}

/// The bytes of the steps' tables, each counted once.
pub fn table_bytes(steps: &[&Step], precision: Precision) -> usize {
    let tables = steps.iter().filter_map(|step| match &step.operation {
        Operation::Product(product) => {
            Some((product.table.values.as_ptr(), product.table.values.len() * precision.bytes()))
        }
        _ => None,
    });
    tables.collect::<FxHashMap<_, _>>().into_values().sum()
}
