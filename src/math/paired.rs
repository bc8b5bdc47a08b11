//! The host's matrix product in single precision with AVX-512.
//!
//! A strip's rows come in eights, which is half a vector. So each row takes two lanes, one for the even k and
//! one for the odd, and one broadcast serves both.

use super::layout::PADDING;
use super::simd::{Shape, widest};
use bytemuck::cast;
use pulp::x86::V4;
use pulp::{Simd, f32x16};

type Rows = [f32; PADDING];

/// The lanes of two vectors' lower halves, in turns.
const IN_TURNS: [u32; 16] = [0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23];

/// The instructions, if the numbers are singles and the processor has them.
#[inline(always)]
pub fn applies<T>() -> Option<V4> {
    if size_of::<T>() == size_of::<f32>() { V4::try_new() } else { None }
}

/// Adds the product of [`Shape`] to `c`, for one strip. An entry's bits do not depend on the tile that it falls in.
pub fn add_product(simd: V4, shape: Shape, a: &[f32], b: &[f32], c: &mut [f32]) {
    widest(
        #[inline(always)]
        || match shape.rows / PADDING {
            1 => strip::<1>(simd, shape, a, b, c),
            2 => strip::<2>(simd, shape, a, b, c),
            3 => strip::<3>(simd, shape, a, b, c),
            _ => unreachable!("a strip has 24 rows at most"),
        },
    );
}

#[inline(always)]
fn strip<const HEIGHT: usize>(simd: V4, shape: Shape, a: &[f32], b: &[f32], c: &mut [f32]) {
    let mut column = 0;
    while column < shape.columns {
        let (b, c) = (&b[column * shape.b_stride..], &mut c[column * shape.c_stride..]);
        column += match shape.columns - column {
            8.. => tile::<HEIGHT, 8>(simd, shape, a, b, c),
            4.. => tile::<HEIGHT, 4>(simd, shape, a, b, c),
            _ => tile::<HEIGHT, 1>(simd, shape, a, b, c),
        };
    }
}

/// One register tile; returns its width.
#[inline(always)]
fn tile<const HEIGHT: usize, const WIDTH: usize>(simd: V4, shape: Shape, a: &[f32], b: &[f32], c: &mut [f32]) -> usize {
    let (pairs, step, a) = (shape.depth / 2, shape.a_stride / PADDING, a.as_chunks::<PADDING>().0);
    let mut columns = [&b.as_chunks::<2>().0[..pairs]; WIDTH];
    for (index, column) in columns.iter_mut().enumerate() {
        *column = &b[index * shape.b_stride..].as_chunks().0[..pairs];
    }
    let mut sums = [[simd.splat_f32s(0.0); HEIGHT]; WIDTH];
    for k in 0..pairs {
        let lines = &a[2 * k * step..][..step + HEIGHT];
        let mut both = [simd.splat_f32s(0.0); HEIGHT];
        for i in 0..HEIGHT {
            both[i] = interleaved(simd, lines[i], lines[step + i]);
        }
        for j in 0..WIDTH {
            let factors = cast(simd.splat_f64s(cast(columns[j][k])));
            for i in 0..HEIGHT {
                sums[j][i] = simd.mul_add_e_f32s(both[i], factors, sums[j][i]);
            }
        }
    }
    for i in 0..if shape.depth > 2 * pairs { HEIGHT } else { 0 } {
        let last = interleaved(simd, a[2 * pairs * step + i], [0.0; PADDING]);
        for j in 0..WIDTH {
            sums[j][i] = simd.mul_add_e_f32s(last, simd.splat_f32s(b[j * shape.b_stride + 2 * pairs]), sums[j][i]);
        }
    }
    for j in 0..WIDTH {
        let line = &mut c[j * shape.c_stride..].as_chunks_mut::<PADDING>().0[..HEIGHT];
        for i in 0..HEIGHT {
            line[i] = cast(simd.add_f32x8(cast(line[i]), cast(summed(simd, sums[j][i]))));
        }
    }
    WIDTH
}

#[inline(always)]
fn interleaved(simd: V4, even: Rows, odd: Rows) -> f32x16 {
    let avx = simd.avx512f;
    let (even, odd) = (avx._mm512_castps256_ps512(cast(even)), avx._mm512_castps256_ps512(cast(odd)));
    cast(avx._mm512_permutex2var_ps(even, cast(IN_TURNS), odd))
}

/// Each row's two lanes.
#[inline(always)]
fn summed(simd: V4, sums: f32x16) -> Rows {
    let odd = simd.avx512f._mm512_srli_epi64::<32>(cast(sums));
    cast(simd.avx512f._mm512_cvtepi64_epi32(cast(simd.add_f32s(sums, cast(odd)))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_matches_plain_sums_and_a_column_alone_has_the_same_bits() {
        let Some(simd) = V4::try_new() else { return };
        let mut random = fastrand::Rng::with_seed(5);
        for (rows, columns, depth) in [(8, 13, 1), (16, 8, 6), (24, 13, 7), (24, 3, 40)] {
            let shape = Shape { rows, columns, depth, a_stride: 24, b_stride: 41, c_stride: 32, accumulate: true };
            let [a, b, before] = [depth * 24, (columns - 1) * 41 + depth, columns * 32]
                .map(|length| Vec::from_iter((0..length).map(|_| random.f32() - 0.5)));
            let (mut together, mut alone) = (before.clone(), before.clone());
            add_product(simd, shape, &a, &b, &mut together);
            for (j, c) in alone.chunks_exact_mut(32).enumerate() {
                add_product(simd, Shape { columns: 1, ..shape }, &a, &b[j * 41..], c);
            }
            assert_eq!(together, alone);
            for (index, (found, before)) in together.iter().zip(before).enumerate() {
                let (j, row) = (index / 32, index % 32);
                let sum: f32 = (0..depth).filter(|_| row < rows).map(|k| a[k * 24 + row] * b[j * 41 + k]).sum();
                assert!((found - before - sum).abs() < 1e-5, "{rows} × {columns} × {depth}, entry {index}");
            }
        }
    }
}
