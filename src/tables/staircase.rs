//! A far table without its lower right corner. Its entries fall with both row and column, so up to half are negligible.

use faer::{Mat, MatRef};

/// The columns of a step.
const WIDTH: usize = 64;

/// A step's last rows are left out as far as their norms are below this share of the least singular value that counts.
const ROW_SHARE: f64 = 0.01;

pub struct Staircase {
    steps: Vec<Mat<f64>>,
    /// The norm of what is left out.
    pub lost: f64,
}

impl Staircase {
    /// `cut` is that least singular value.
    pub fn new(table: &Mat<f64>, cut: f64) -> Self {
        let mut lost = 0.0f64;
        let step = |first: usize| {
            let columns = table.subcols(first, WIDTH.min(table.ncols() - first));
            let mut squares = vec![0.0; table.nrows()];
            for column in first..first + columns.ncols() {
                squares
                    .iter_mut()
                    .zip(table.col_as_slice(column))
                    .for_each(|(sum, entry)| *sum += (entry / cut).powi(2));
            }
            let height = squares.iter().rposition(|&square| square > ROW_SHARE * ROW_SHARE).map_or(0, |last| last + 1);
            lost = lost.hypot(cut * squares[height..].iter().sum::<f64>().sqrt());
            columns.subrows(0, height).to_owned()
        };
        Self { steps: (0..table.ncols()).step_by(WIDTH).map(step).collect(), lost }
    }

    /// The steps, each with its first row and column, if the table's are these.
    pub fn parts(&self, [top, left]: [usize; 2]) -> impl Iterator<Item = ([usize; 2], MatRef<'_, f64>)> {
        self.steps.iter().enumerate().map(move |(index, step)| ([top, left + index * WIDTH], step.as_ref()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steps_miss_what_is_called_lost_and_no_more() {
        let mut rest = Mat::from_fn(200, 150, |row, column| 0.9f64.powi((row + column) as i32));
        let (staircase, mut kept) = (Staircase::new(&rest, 1e-7), 0);
        for ([top, left], step) in staircase.parts([0, 0]) {
            let mut place = rest.submatrix_mut(top, left, step.nrows(), step.ncols());
            place -= step;
            kept += step.nrows() * step.ncols();
        }
        assert!(kept < 200 * 150 * 4 / 5 && staircase.lost < 1e-8);
        assert!((rest.norm_l2() / staircase.lost - 1.0).abs() < 1e-12);
    }
}
