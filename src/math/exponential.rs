//! The exponential, for loops that vectorise.

/// eˣ without branches or calls; zero where eˣ is subnormal.
/// With x = k ln 2 + r and |r| ≤ ½ ln 2, eˣ is 2ᵏ times a Taylor polynomial in r.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    const LEAST: f64 = -708.0;
    /// Adding this rounds to an integer, and leaves that integer in the low bits.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    const LN_2_HEAD: f64 = 0.693145751953125;
    const LN_2_TAIL: f64 = 1.4286068203094173e-6;
    const TAYLOR: [f64; 14] = {
        let (mut terms, mut n) = ([1.0; 14], 1);
        while n < terms.len() {
            terms[n] = terms[n - 1] / n as f64;
            n += 1;
        }
        terms
    };
    let bounded = x.clamp(LEAST, 710.0);
    let rounded = bounded * std::f64::consts::LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    let r = bounded - k * LN_2_HEAD - k * LN_2_TAIL;
    let (r2, c) = (r * r, TAYLOR);
    let r4 = r2 * r2;
    let four = |n: usize| (c[n] + c[n + 1] * r) + (c[n + 2] + c[n + 3] * r) * r2;
    let series = 1.0 + (r + r2 * (four(2) + r4 * (four(6) + r4 * four(10))));
    // 2ᵏ⁻¹, because 2ᵏ overflows a little before eˣ does.
    let half_power = f64::from_bits(rounded.to_bits().wrapping_add(1022) << 52);
    if x < LEAST { 0.0 } else { 2.0 * series * half_power }
}

#[cfg(test)]
mod tests {
    use super::exp;

    #[test]
    fn the_vector_exponential_matches_the_library() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let x = random.f64() * 1417.7 - 708.0;
            assert!((exp(x) / x.exp() - 1.0).abs() <= 2.0 * f64::EPSILON, "{x}");
        }
        assert_eq!([0.0, -800.0, f64::NEG_INFINITY].map(exp), [1.0, 0.0, 0.0]);
        assert_eq!([709.8, f64::INFINITY].map(exp), [f64::INFINITY; 2]);
        assert!(exp(f64::NAN).is_nan());
    }
}
