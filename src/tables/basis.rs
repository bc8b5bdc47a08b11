//! Orthonormal vectors, each of one parity class, that span the rows of the far tables.

use super::orbit::Orbit;
use crate::engine::{Block, Table};
use crate::math::layout::{CLASSES, Classes, Layout, swapped_component, swapped_mask};
use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use rayon::prelude::*;

pub struct Basis {
    layout: Layout,
    classes: Classes,
    /// For each class, its vectors as columns.
    vectors: Vec<Mat<f64>>,
    /// Each vector's slot and class, by falling singular value.
    pub members: Vec<[u32; 2]>,
    /// The norm of what the basis misses.
    pub dropped: f64,
}

/// The class that a swap of axes turns `class` into, and where each of its modes then stands.
fn swapped(layout: &Layout, class: usize, axes: [usize; 3]) -> (usize, Vec<usize>) {
    let image = swapped_mask(class, axes);
    let component = |own| swapped_component(&layout.parities, own, axes).expect("the swap is a symmetry");
    let components: Vec<usize> = (0..layout.components).map(component).collect();
    let slots = layout
        .class(class)
        .iter()
        .map(|mode| layout.slot(components[mode.component], axes.map(|axis| mode.powers[axis])));
    let start = layout.classes.start(image);
    (image, slots.map(|slot| slot - start).collect())
}

impl Basis {
    /// `dense` gives an orbit's table and the classes of its rows. The nearest offsets surround the
    /// box, so their span holds that of the others.
    pub fn new(
        layout: Layout,
        orbits: &[Orbit],
        cut: f64,
        dense: impl Fn(&Orbit) -> (Mat<f64>, Classes) + Sync,
    ) -> Self {
        let columns_of = |orbit: &Orbit| -> Vec<(usize, Vec<f64>)> {
            let ((dense, rows), mut columns) = (dense(orbit), Vec::new());
            for class in 0..CLASSES {
                let narrow = triangle(dense.subrows(rows.start(class), rows.size(class)), cut);
                for (image, places) in orbit.swaps.iter().map(|&(axes, _)| swapped(&layout, class, axes)) {
                    for column in narrow.col_iter().filter(|column| column.norm_max() > 0.01 * cut) {
                        let mut moved = vec![0.0; places.len()];
                        column.iter().zip(&places).for_each(|(&entry, &place)| moved[place] = entry);
                        columns.push((image, moved));
                    }
                }
            }
            columns
        };
        let columns: Vec<_> = orbits.par_iter().filter(|orbit| orbit.is_nearest()).flat_map_iter(columns_of).collect();
        let singular = |class: usize| -> (Mat<f64>, Vec<f64>) {
            let own: Vec<_> = columns.iter().filter(|(own, _)| *own == class).map(|(_, column)| column).collect();
            let joined = Mat::from_fn(layout.classes.size(class), own.len(), |row, column| own[column][row]);
            let reduced = triangle(joined.as_ref(), 0.0);
            match (reduced.ncols() > 0).then(|| reduced.thin_svd().expect("the tables are finite")) {
                Some(svd) => (svd.U().to_owned(), svd.S().column_vector().iter().copied().collect()),
                None => (reduced, Vec::new()),
            }
        };
        let (vectors, values): (Vec<_>, Vec<_>) = (0..CLASSES).into_par_iter().map(singular).unzip();
        let classes = Classes(std::array::from_fn(|class| values[class].partition_point(|&value| value > cut)));
        let mut members: Vec<(usize, usize)> =
            (0..CLASSES).flat_map(|class| (0..classes.size(class)).map(move |index| (class, index))).collect();
        members.sort_by(|a, b| values[b.0][b.1].total_cmp(&values[a.0][a.1]));
        let member = |(class, index): (usize, usize)| [(classes.start(class) + index) as u32, class as u32];
        let dropped = values.iter().flatten().filter(|&&value| value <= cut);
        Self {
            layout,
            classes,
            vectors: (0..CLASSES).map(|class| vectors[class].subcols(0, classes.size(class)).to_owned()).collect(),
            members: members.into_iter().map(member).collect(),
            dropped: dropped.map(|value| value * value).sum::<f64>().sqrt(),
        }
    }

    /// Uᵀ M with a row for each member, where M is `matrix` after a swap of axes.
    pub fn reduce(&self, matrix: MatRef<f64>, rows: Classes, axes: [usize; 3]) -> Mat<f64> {
        let mut reduced = Mat::zeros(self.classes.stride(), matrix.ncols());
        for class in 0..CLASSES {
            let (image, places) = swapped(&self.layout, class, axes);
            let vectors = &self.vectors[image];
            let moved = Mat::from_fn(vectors.ncols(), rows.size(class), |vector, row| vectors[(places[row], vector)]);
            let result = reduced.subrows_mut(self.classes.start(image), vectors.ncols());
            matmul(result, Accum::Replace, moved, matrix.subrows(rows.start(class), rows.size(class)), 1.0, Par::Seq);
        }
        Mat::from_fn(self.members.len(), matrix.ncols(), |member, column| {
            reduced[(self.members[member][0] as usize, column)]
        })
    }

    /// For each member, its norm when each mode is weighted by `decay` to the power of its degree.
    pub fn weighted_norms(&self, decay: f64) -> Vec<f64> {
        let norm = |&[slot, class]: &[u32; 2]| {
            let class = class as usize;
            let vector = self.vectors[class].col(slot as usize - self.classes.start(class));
            let terms = vector
                .iter()
                .zip(self.layout.class(class))
                .map(|(entry, mode)| entry * decay.powi(mode.degree() as i32));
            terms.map(|term| term * term).sum::<f64>().sqrt()
        };
        self.members.iter().map(norm).collect()
    }

    /// The map from Legendre coefficients to the basis, or back.
    pub fn table(&self, compresses: bool) -> Table {
        let block = |vectors: &Mat<f64>| {
            let (matrix, mut block) =
                (if compresses { vectors.transpose() } else { vectors.as_ref() }, Block::default());
            matrix.col_iter().for_each(|column| block.push(column.iter().copied()));
            block
        };
        let (dim, legendre) = (self.layout.dim, self.layout.classes);
        let (rows, columns) = if compresses { (self.classes, legendre) } else { (legendre, self.classes) };
        Table::new(dim, vec![0], (rows, columns), self.vectors[..1 << dim].iter().map(block).collect())
    }
}

/// A narrow matrix with the same left singular vectors and values, but for columns far below `cut`.
fn triangle(wide: MatRef<f64>, cut: f64) -> Mat<f64> {
    let kept: Vec<_> = wide.col_iter().filter(|column| column.norm_max() > 0.01 * cut).collect();
    let tall = Mat::from_fn(kept.len(), wide.nrows(), |row, column| kept[row][column]);
    if tall.nrows() <= tall.ncols() { tall.transpose().to_owned() } else { tall.qr().thin_R().transpose().to_owned() }
}
