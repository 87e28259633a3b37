//! Without cameras, picks the few references that are worth aligning with a query, from summaries of the images.

use priqa_kernels::dense::{Dense, DenseMode};
use priqa_kernels::layer_norm::unit_length;
use priqa_kernels::parallel;
use priqa_kernels::simd::Level;

use crate::runtime::model::dinov2::WIDTH;
use crate::stages::align::{CELLS, SIDE};

/// More references add little cover, and each costs an alignment and a run of the network.
const LENGTH: usize = 3;
/// Cells along each side of a region, and regions in an image.
const REGION_SIDE: usize = 4;
const REGIONS: usize = CELLS / (REGION_SIDE * REGION_SIDE);
/// A reference is worth `sum(max(fit, covered) + LIKENESS_WEIGHT * fit)` over the regions. Without the second
/// term, the later picks are often other scenes that happen to fit one region.
const LIKENESS_WEIGHT: f32 = 0.15;

/// How well one reference shows each region of the query.
type Fit = [f32; REGIONS];

fn region_of(cell: usize) -> usize {
    cell / SIDE / REGION_SIDE * (SIDE / REGION_SIDE) + cell % SIDE / REGION_SIDE
}

/// `[region][channel]`: the mean feature of each region, at unit length.
pub fn summarise(features: &[f32]) -> Vec<f32> {
    let mut summary = vec![0.0; REGIONS * WIDTH];
    for (cell, feature) in features.chunks_exact(WIDTH).enumerate() {
        summary[region_of(cell) * WIDTH..].iter_mut().zip(feature).for_each(|(sum, value)| *sum += value);
    }
    unit_length(Level::chosen(), &mut summary, WIDTH);
    summary
}

/// The positions of the most useful references, in order of position.
pub fn shortlist(query: &[f32], references: &[&[f32]], threads: usize) -> Vec<usize> {
    let all: Vec<_> = (0..references.len()).collect();
    if all.len() <= LENGTH {
        return all;
    }
    let products = Dense::dot_products(Level::chosen(), query, WIDTH);
    let fits = parallel::map(&all, threads, |&reference| {
        let mut cosines = [[0.0; REGIONS]; REGIONS];
        products.run(DenseMode::Replace(references[reference]), cosines.as_flattened_mut(), 1);
        std::array::from_fn(|region| cosines.iter().fold(-1.0, |best, row| row[region].max(best)))
    });
    let mut chosen = cover(&fits);
    chosen.sort_unstable();
    chosen
}

/// Greedy set cover: each pick is the reference that most improves on those picked so far.
fn cover(fits: &[Fit]) -> Vec<usize> {
    let (mut chosen, mut covered) = (vec![], [f32::MIN; REGIONS]);
    for _ in 0..LENGTH {
        let worth =
            |fit: &Fit| fit.iter().zip(covered).map(|(own, best)| own.max(best) + LIKENESS_WEIGHT * own).sum::<f32>();
        let rest = fits.iter().map(worth).enumerate().filter(|(index, _)| !chosen.contains(index));
        let Some((next, _)) = rest.min_by(|(_, a), (_, b)| b.total_cmp(a)) else { break };
        covered.iter_mut().zip(fits[next]).for_each(|(best, own)| *best = own.max(*best));
        chosen.push(next);
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An image whose rows of cells show the given things, each a channel of its own.
    fn summary(thing: impl Fn(usize) -> usize) -> Vec<f32> {
        let features = (0..CELLS * WIDTH).map(|at| f32::from(at % WIDTH == thing(at / WIDTH / SIDE)));
        summarise(&features.collect::<Vec<_>>())
    }

    #[test]
    fn a_view_of_the_rest_beats_copies_of_the_best() {
        let (other, most, rest) = (summary(|_| 9), summary(|row| (row / 4).min(2)), summary(|_| 3));
        let mut references = [&other[..]; 30];
        references[10..20].fill(&most);
        references[25] = &rest;
        let chosen = shortlist(&summary(|row| row / 4), &references, 1);
        assert_eq!(chosen, [10, 11, 25]);
    }
}
