//! The far links that ranks send one another. They mean the same on both sides, since all ranks hold the same tables.

use super::border::Link;
use super::links::link_lengths;
use super::steps::Builder;
use crate::engine::Pool;
use std::ops::Range;

/// For each rank, the parts of the pool of far links that go to it, and those that come from it.
pub struct LinkHalo {
    pub outgoing: Vec<Vec<Range<usize>>>,
    pub incoming: Vec<Vec<Range<usize>>>,
}

/// For each rank, those parts end to end: on their way out, and on their way in.
pub type Parcels = [Vec<Vec<f64>>; 2];

fn doubles(spans: &[Range<usize>]) -> usize {
    spans.iter().map(Range::len).sum()
}

impl LinkHalo {
    /// The builder must have made all its steps.
    pub fn new(builder: &Builder) -> Self {
        let (border, stride) = (&builder.boxes.border, builder.shapes[Pool::FarLinks].stride);
        let spans = |links: &Vec<Link>| {
            let mut spans = Vec::new();
            for &link @ (family, image) in links {
                let (level, deep) = (&builder.levels.far[&(family.depth + 1)], builder.tree.has_grandchildren(family));
                for (_, part, factored) in level.factors().filter(|(own, ..)| *own == deep) {
                    let length = link_lengths(&factored.send)[image];
                    let span = |vector: u32| vector as usize * stride..vector as usize * stride + length;
                    spans.extend(builder.vectors(border.slot(link, part).as_slice()).map(span));
                }
            }
            spans
        };
        let [outgoing, incoming] = [&border.outgoing, &border.incoming].map(|ranks| ranks.iter().map(spans).collect());
        Self { outgoing, incoming }
    }

    pub fn doubles_from(&self, rank: usize) -> usize {
        doubles(&self.incoming[rank])
    }

    pub fn parcels(&self) -> Parcels {
        [&self.outgoing, &self.incoming].map(|ranks| ranks.iter().map(|spans| vec![0.0; doubles(spans)]).collect())
    }

    pub fn pack(&self, links: &[f64], outbox: &mut [Vec<f64>]) {
        for (parcel, spans) in outbox.iter_mut().zip(&self.outgoing) {
            parcel.clear();
            spans.iter().for_each(|span| parcel.extend_from_slice(&links[span.clone()]));
        }
    }

    pub fn unpack(&self, inbox: &[Vec<f64>], links: &mut [f64]) {
        for (parcel, spans) in inbox.iter().zip(&self.incoming) {
            let mut start = 0;
            for span in spans {
                links[span.clone()].copy_from_slice(&parcel[start..][..span.len()]);
                start += span.len();
            }
        }
    }
}
