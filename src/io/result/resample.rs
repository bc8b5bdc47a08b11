//! A stored leaf's polynomial, on another tensor grid.

/// From `[x][y][z][rest]` at the tensor `nodes` to the same at `places[axis]`, all on [0, 1].
pub fn resample(values: &[f64], nodes: &[f64], places: &[Vec<f64>]) -> Vec<f64> {
    // A leaf that reaches outside a region has no polynomial, so each place takes its nearest node's value.
    let is_masked = values.iter().any(|value| value.is_nan());
    let (mut values, mut outer) = (values.to_vec(), 1);
    for places in places {
        if places.is_empty() {
            return Vec::new();
        }
        let weights: Vec<Vec<f64>> =
            places.iter().map(|&x| if is_masked { nearest(nodes, x) } else { lagrange(nodes, x) }).collect();
        let inner = values.len() / (outer * nodes.len());
        let mut next = vec![0.0; outer * places.len() * inner];
        let slabs = next.chunks_mut(places.len() * inner).zip(values.chunks(nodes.len() * inner));
        for (new_slab, old_slab) in slabs {
            for (sums, weights) in new_slab.chunks_mut(inner).zip(&weights) {
                for (row, weight) in old_slab.chunks(inner).zip(weights).filter(|(_, weight)| **weight != 0.0) {
                    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += weight * value);
                }
            }
        }
        (values, outer) = (next, outer * places.len());
    }
    values
}

fn nearest(nodes: &[f64], x: f64) -> Vec<f64> {
    let nearest = nodes.windows(2).take_while(|pair| pair[0] + pair[1] < 2.0 * x).count();
    (0..nodes.len()).map(|node| f64::from(node == nearest)).collect()
}

/// ℓⱼ(x) = ∏ (x − xₖ)/(xⱼ − xₖ) over k ≠ j, for each j.
fn lagrange(nodes: &[f64], x: f64) -> Vec<f64> {
    let basis = |(j, node): (usize, &f64)| {
        let others = nodes.iter().enumerate().filter(|&(k, _)| k != j);
        others.map(|(_, other)| (x - other) / (node - other)).product()
    };
    nodes.iter().enumerate().map(basis).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::legendre::GaussRule;

    #[test]
    fn a_polynomial_is_reproduced() {
        let sample = |places: &[Vec<f64>]| {
            let mut values = Vec::new();
            for x in &places[0] {
                for y in &places[1] {
                    values.extend(places[2].iter().flat_map(|z| [x * x * y + z, x - y * z * z * z]));
                }
            }
            values
        };
        let nodes = GaussRule::new(4).nodes;
        let places = [vec![0.0, 0.3, 1.0], vec![0.9], vec![0.1, 0.5]];
        let got = resample(&sample(&vec![nodes.clone(); 3]), &nodes, &places);
        assert_eq!(got.len(), 12);
        assert!(got.iter().zip(sample(&places)).all(|(got, want)| (got - want).abs() < 1e-14));
    }
}
