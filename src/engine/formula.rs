//! A density's formula, as a device samples it.

use crate::math::function::{Id, Term};
use crate::math::tensor::AxisMap;
use crate::region::{Point, Region};

/// The values that a device keeps at once for each node.
pub const REGISTERS: usize = 32;

/// Terms whose operands are registers, each with the register that takes its value.
pub struct Formula {
    pub terms: Vec<(Term, usize)>,
    pub outputs: Vec<usize>,
}

impl Formula {
    /// `last_use` gives the last term that reads each. None if they need too many registers.
    pub fn new(terms: &[Term], last_use: &[Id], outputs: &[Id]) -> Option<Self> {
        let (mut free, mut placed) = (Vec::from_iter((0..REGISTERS).rev()), Vec::<(Term, usize)>::new());
        for (id, &term) in terms.iter().enumerate() {
            for register in term.operands().filter(|&operand| last_use[operand] == id).map(|operand| placed[operand].1)
            {
                free.extend((!free.contains(&register)).then_some(register));
            }
            placed.push((term.renumbered(|operand| placed[operand].1), free.pop()?));
        }
        Some(Self { outputs: outputs.iter().map(|&id| placed[id].1).collect(), terms: placed })
    }
}

/// A cell's lower corner, and its sides.
pub type Extent = [Point; 2];

pub fn extent(cell: Region) -> Extent {
    [cell.lower, [0, 1, 2].map(|axis| cell.side(axis))]
}

/// A formula at the nodes of some cells. Its coefficients on each are `[output][x][y][z]`, of every degree.
#[derive(Clone, Copy)]
pub struct Sampling<'a> {
    pub formula: &'a Formula,
    /// Those on the unit interval, and the map from values there to coefficients.
    pub nodes: &'a [f64],
    pub analysis: &'a AxisMap,
    pub cells: &'a [Extent],
}

impl Sampling<'_> {
    /// The coefficients of a cell.
    pub fn size(&self) -> usize {
        self.formula.outputs.len() * self.analysis.size()
    }
}

/// How those become the moments of some boxes.
pub struct Projection<'a> {
    pub sampling: Sampling<'a>,
    /// Each cell's box, in rising order.
    pub slots: &'a [u32],
    /// For each of a box's numbers, the coefficient that it is, or `NONE`.
    pub places: &'a [u32],
    /// A moment below the first counts as zero, and none is above the second.
    pub sizes: [f64; 2],
}
