//! The host's matrix product, for whichever SIMD instructions the processor has.

#[cfg(target_arch = "x86_64")]
use super::paired;
use super::real::Real;
use pulp::{Arch, Simd, WithSimd};

/// A register tile is this many vectors high.
pub const TILE_VECTORS: usize = 3;

/// The number of doubles in the vectors that `Arch::new` selects.
pub fn lanes() -> usize {
    struct Lanes;
    impl WithSimd for Lanes {
        type Output = usize;
        fn with_simd<S: Simd>(self, _: S) -> usize {
            S::F64_LANES
        }
    }
    Arch::new().dispatch(Lanes)
}

/// Runs a closure that is marked `#[inline(always)]`, compiled for the widest vectors.
///
/// The bound makes it an `FnOnce`. Any other closure is called through a shim, which may be compiled apart.
pub fn widest<R>(work: impl FnOnce() -> R) -> R {
    Arch::new().dispatch(work)
}

/// The name of the matrix kernel that runs on this processor.
pub fn kernel_name() -> String {
    format!("simd-{}-bit", 64 * lanes())
}

/// The columns of the widest register tile.
#[inline(always)]
pub fn tile_width<S: Simd>() -> usize {
    if S::REGISTER_COUNT >= 32 { 8 } else { 4 }
}

/// Asks for the values to be brought into the second cache.
#[inline(always)]
pub fn prefetch<T>(values: &[T]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse) = pulp::core_arch::x86::Sse::try_new() {
        for value in values.iter().step_by(64 / size_of::<T>()) {
            sse._mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(std::ptr::from_ref(value).cast());
        }
    }
    let _ = values;
}

/// The sizes and strides of `c[column][row] (+)= Σₖ a[k][row] · b[column][k]`.
#[derive(Clone, Copy)]
pub struct Shape {
    /// A multiple of the vector length, as are the strides of `a` and `c`.
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
    pub a_stride: usize,
    pub b_stride: usize,
    pub c_stride: usize,
    pub accumulate: bool,
}

/// The columns that [`multiply_strip`] takes best at a time.
#[inline(always)]
pub fn strip_columns<S: Simd, T: Real>() -> usize {
    #[cfg(target_arch = "x86_64")]
    if paired::applies::<T>().is_some() {
        return tile_width::<pulp::x86::V4>();
    }
    tile_width::<S>()
}

/// [`multiply`] for a strip of a table, which adds to `c`. Singles may then be summed in another order, but again in
/// one for all tiles.
#[inline(always)]
pub fn multiply_strip<S: Simd, T: Real>(simd: S, shape: Shape, a: &[T], b: &[T], c: &mut [T]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(wide) = paired::applies::<T>() {
        use bytemuck::{cast_slice, cast_slice_mut};
        return paired::add_product(wide, shape, cast_slice(a), cast_slice(b), cast_slice_mut(c));
    }
    multiply(simd, shape, a, b, c);
}

/// The product of [`Shape`]. Each entry is summed in the order of k, whatever tile it falls in.
#[inline(always)]
pub fn multiply<S: Simd, T: Real>(simd: S, shape: Shape, a: &[T], b: &[T], c: &mut [T]) {
    let mut row = 0;
    while row < shape.rows {
        let vectors = match (shape.rows - row) / T::lanes::<S>() {
            2 | 4 => 2,
            left => left.min(TILE_VECTORS),
        };
        let (a, c) = (&a[row..], &mut c[row..]);
        match vectors {
            3 => strip::<S, T, 3>(simd, shape, a, b, c),
            2 => strip::<S, T, 2>(simd, shape, a, b, c),
            _ => strip::<S, T, 1>(simd, shape, a, b, c),
        }
        row += vectors * T::lanes::<S>();
    }
}

#[inline(always)]
fn strip<S: Simd, T: Real, const HEIGHT: usize>(simd: S, shape: Shape, a: &[T], b: &[T], c: &mut [T]) {
    let mut column = 0;
    while column < shape.columns {
        let (b, c) = (&b[column * shape.b_stride..], &mut c[column * shape.c_stride..]);
        column += match shape.columns - column {
            8.. if tile_width::<S>() == 8 => tile::<S, T, HEIGHT, 8>(simd, shape, a, b, c),
            7 if tile_width::<S>() == 8 && HEIGHT < 3 => tile::<S, T, HEIGHT, 7>(simd, shape, a, b, c),
            5 if HEIGHT < 3 => tile::<S, T, HEIGHT, 5>(simd, shape, a, b, c),
            6 | 7 | 9.. if HEIGHT < 3 => tile::<S, T, HEIGHT, 6>(simd, shape, a, b, c),
            4.. => tile::<S, T, HEIGHT, 4>(simd, shape, a, b, c),
            3 => tile::<S, T, HEIGHT, 3>(simd, shape, a, b, c),
            _ => tile::<S, T, HEIGHT, 1>(simd, shape, a, b, c),
        };
    }
}

/// One register tile; returns its width. It indexes, since an iterator that is not inlined would spill the registers.
#[inline(always)]
fn tile<S: Simd, T: Real, const HEIGHT: usize, const WIDTH: usize>(
    simd: S,
    shape: Shape,
    a: &[T],
    b: &[T],
    c: &mut [T],
) -> usize {
    let mut columns = [&b[..shape.depth]; WIDTH];
    for (index, column) in columns.iter_mut().enumerate() {
        *column = &b[index * shape.b_stride..][..shape.depth];
    }
    let (a, step) = (T::vectors::<S>(a), shape.a_stride / T::lanes::<S>());
    let mut sums = [[T::ZERO.splat(simd); HEIGHT]; WIDTH];
    for k in 0..shape.depth {
        let line = &a[k * step..k * step + HEIGHT];
        for j in 0..WIDTH {
            let factor = columns[j][k].splat(simd);
            for i in 0..HEIGHT {
                sums[j][i] = T::mul_add(simd, line[i], factor, sums[j][i]);
            }
        }
    }
    for j in 0..WIDTH {
        let line = &mut T::vectors_mut::<S>(&mut c[j * shape.c_stride..])[..HEIGHT];
        for i in 0..HEIGHT {
            line[i] = if shape.accumulate { T::plus(simd, line[i], sums[j][i]) } else { sums[j][i] };
        }
    }
    WIDTH
}

/// The greatest absolute value, which is not finite if any value is not. The bits of such numbers
/// are in the numbers' order, and comparing them vectorises.
pub fn magnitude(values: &[f64]) -> f64 {
    widest(
        #[inline(always)]
        || {
            let mut most = 0;
            for value in values {
                most = most.max(value.abs().to_bits() as i64);
            }
            f64::from_bits(most as u64)
        },
    )
}
