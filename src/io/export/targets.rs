//! A set of targets as CSV, as a NumPy array or as a Gaussian cube.

use crate::Result;
use crate::io::data::{Atom, BOHR_IN_ANGSTROM, PointGrid};
use crate::io::result::{Array, ResultFile, StoredTargets, column_names, pieces};
use crate::io::staged::Staged;
use npyz::WriterBuilder;
use num_complex::Complex64;
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

const POINTS_AT_ONCE: usize = 1 << 16;
/// The share of a step by which a cube's header may move a point without a warning.
const MOST_SHIFT: f64 = 1e-3;

/// One row for each point: its coordinates, and every field unless one is named.
pub fn csv(result: &ResultFile, set: StoredTargets, field: Option<&str>, to: &Path) -> Result<()> {
    let fields = result.only(field, set.fields)?;
    let mut header: Vec<_> = ["x", "y", "z"].map(str::to_owned)[..set.points.width()].to_vec();
    header.extend(fields.iter().flat_map(|(name, array)| column_names(name, &array.item)));
    let arrays: Vec<_> = [&set.points].into_iter().chain(fields.iter().map(|f| &f.1)).collect();
    Staged::write(to, |out| {
        let mut table = csv::Writer::from_writer(out);
        table.write_record(&header)?;
        for piece in pieces(0..set.shape.iter().product(), POINTS_AT_ONCE) {
            let read = arrays.iter().map(|array| Ok((read(array, piece.clone())?, array.width())));
            let columns = read.collect::<io::Result<Vec<_>>>()?;
            for row in 0..piece.len() {
                let cells = columns.iter().flat_map(|(all, width)| &all[row * width..][..*width]);
                table.serialize(cells.collect::<Vec<_>>())?;
            }
        }
        table.flush()
    })
}

/// One field, by default the first, in the shape that it has in the result.
pub fn npy(result: &ResultFile, set: StoredTargets, field: Option<&str>, to: &Path) -> Result<()> {
    let (_, array) = result.only(field, set.fields)?.swap_remove(0);
    Staged::write(to, |out| match array.item.complex {
        true => write_npy(out, &array, &set.shape, 2, |z| Complex64::new(z[0], z[1])),
        false => write_npy(out, &array, &set.shape, 1, |x| x[0]),
    })
}

fn write_npy<T: npyz::AutoSerialize>(
    out: impl Write,
    array: &Array,
    points: &[usize],
    doubles: usize,
    number: impl Fn(&[f64]) -> T,
) -> io::Result<()> {
    let shape: Vec<u64> = points.iter().chain(&array.item.axes).map(|&n| n as u64).collect();
    let options = npyz::WriteOptions::<T>::new().default_dtype().shape(&shape);
    let mut writer = options.writer(out).begin_nd()?;
    for piece in pieces(0..points.iter().product(), POINTS_AT_ONCE) {
        writer.extend(read(array, piece)?.chunks(doubles).map(&number))?;
    }
    writer.finish()
}

/// One real quantity on a 3D grid, with the source's atoms. Lengths are declared to be in bohr, to which ångström are converted.
pub fn cube(result: &ResultFile, set: StoredTargets, field: Option<&str>, to: &Path) -> Result<()> {
    let Some(mut grid) = set.grid.filter(|grid| grid.dim == 3) else {
        let cure = "give it `grid = \"source\"` or a grid of its own";
        return Err(result.error(&format!("a cube needs `{}` to be a 3D grid; {cure}", set.name)));
    };
    let quantity = result.quantity(field, &set.fields, |array| array.item.clone())?;
    let (array, mut atoms) = (&set.fields[quantity.field].1, result.atoms()?);
    if result.is_in_angstrom() {
        let lengths = atoms
            .iter_mut()
            .map(|atom| &mut atom.position)
            .chain([&mut grid.lower, &mut grid.upper])
            .chain(grid.steps.iter_mut().flatten());
        lengths.flatten().for_each(|length| *length /= BOHR_IN_ANGSTROM);
    }
    let row = grid.shape[2];
    warn_of_rounding(&grid);
    Staged::write(to, |out| {
        write_cube_header(out, &quantity.label, &grid, &atoms)?;
        for piece in pieces(0..set.shape.iter().product(), POINTS_AT_ONCE) {
            for (index, value) in piece.clone().zip(read(array, piece)?.chunks(array.width())) {
                // Six values a line, and a new line for each row along z.
                let ends_line = index % row % 6 == 5 || (index + 1) % row == 0;
                let end = if ends_line { "\n" } else { "" };
                // A cube has no mask for what is outside a region.
                write!(
                    out,
                    " {:>12}{end}",
                    fortran(Some(quantity.of(value)).filter(|own| !own.is_nan()).unwrap_or(0.0))
                )?;
            }
        }
        Ok(())
    })
}

fn write_cube_header(out: &mut impl Write, label: &str, grid: &PointGrid, atoms: &[Atom]) -> io::Result<()> {
    writeln!(out, "{label}, from volx\nOUTER LOOP: X, MIDDLE LOOP: Y, INNER LOOP: Z")?;
    let columns = |numbers: &[f64]| numbers.iter().map(|&x| length(x)).collect::<String>();
    writeln!(out, "{:5}{}", atoms.len(), columns(&grid.lower))?;
    for axis in 0..3 {
        let mut step = [0.0; 3];
        // Readers divide by the step, even along an axis with one point.
        step[axis] = if grid.shape[axis] > 1 { grid.step(axis) } else { 1.0 };
        writeln!(out, "{:5}{}", grid.shape[axis], columns(&grid.steps.map_or(step, |steps| steps[axis])))?;
    }
    atoms
        .iter()
        .try_for_each(|atom| writeln!(out, "{:5}{}{}", atom.number, length(atom.charge), columns(&atom.position)))
}

/// Twelve columns, the first of them blank: the usual F12.6 or, where that would move the grid,
/// the nearest number that fits. Fortran reads any of them with that format.
fn length(x: f64) -> String {
    let fixed = [6].into_iter().chain((1..=9).rev()).map(|decimals| format!("{x:.decimals$}"));
    let spellings = fixed.chain((1..=7).map(|decimals| format!("{x:.decimals$E}"))).filter(|text| text.len() < 12);
    let error = |text: &String| text.parse().map_or(f64::MAX, |read: f64| (read - x).abs()).max(1e-12 * x.abs());
    format!("{:>12}", spellings.min_by(|a, b| error(a).total_cmp(&error(b))).unwrap_or_default())
}

fn warn_of_rounding(grid: &PointGrid) {
    let error = |x: f64| length(x).trim().parse().map_or(0.0, |read: f64| (read - x).abs());
    let moved = |axis: usize| {
        (error(grid.lower[axis]) + grid.shape[axis] as f64 * error(grid.step(axis))) / grid.step(axis).abs()
    };
    let worst = (0..3).filter(|&axis| grid.shape[axis] > 1 && grid.steps.is_none()).map(moved).fold(0.0, f64::max);
    if worst > MOST_SHIFT {
        log::warn!("a cube's columns are too narrow for this grid, which moves by up to {worst:.1e} of a step");
    }
}

/// Fortran's ES13.5, whose exponent has a sign and two digits. A third takes the place of a decimal.
fn fortran(x: f64) -> String {
    let spell = |decimals: usize| {
        let text = format!("{x:.decimals$E}");
        match text.split_once('E').map(|(digits, exponent)| (digits, exponent.parse::<i32>())) {
            Some((digits, Ok(exponent))) => format!("{digits}E{exponent:+03}"),
            _ => text,
        }
    };
    Some(spell(5)).filter(|text| text.len() <= 12).unwrap_or_else(|| spell(4))
}

fn read(array: &Array, points: Range<usize>) -> io::Result<Vec<f64>> {
    array.read(points).map_err(|error| io::Error::other(format!("the result is damaged: {error}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cubes_numbers_keep_to_their_columns() {
        for (x, expected) in [
            (0.5, "    0.500000"),
            (1.0 / 3.0, " 0.333333333"),
            (-20.0 / 3.0, " -6.66666667"),
            (-4512345.25, " -4512345.25"),
            (1.25e-9, "     1.25E-9"),
            (-1e200 / 3.0, " -3.3333E199"),
        ] {
            assert_eq!(length(x), expected);
        }
        assert_eq!([-0.25, 1.5e-120, -1.5e-120].map(fortran), ["-2.50000E-01", "1.50000E-120", "-1.5000E-120"]);
    }
}
