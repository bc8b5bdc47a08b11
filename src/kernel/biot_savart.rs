//! u = ∇ × (Laplace's G ∗ f). In 2D, f is the vector's z component.

use super::{Green, Profile, Term};

pub fn green(dim: usize) -> Green {
    let sources = if dim == 3 { 0..3 } else { 2..3 };
    let mut terms = Vec::new();
    for (input, source) in sources.clone().enumerate() {
        let (next, last) = ((source + 1) % 3, (source + 2) % 3);
        let term = Term { input, ..Term::scalar(Profile::FLAT) };
        terms.push(Term { output: next, ..term }.along(last));
        terms.push(Term { output: last, factor: -1.0, ..term }.along(next));
    }
    // f is a pseudovector: the mirrors of the other two axes flip a component.
    let inputs = sources.map(|source| 0b111 ^ (1 << source)).collect();
    Green::new(dim, inputs, Green::vector(dim), terms)
}
