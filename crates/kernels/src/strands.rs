//! Sixteen running values, whatever the vector width, so that a sum has one order on every CPU.

use crate::simd::Simd;

pub const STRANDS: usize = 16;

/// The first `STRANDS / S::LANES` vectors are in use.
#[derive(Clone, Copy)]
pub struct Strands<S: Simd>(S, [S::Vector; 4]);

impl<S: Simd> Strands<S> {
    #[inline(always)]
    pub fn new(simd: S, start: f32) -> Self {
        Strands(simd, [simd.splat(start); 4])
    }

    /// Takes each whole run of 16 `values` in by `step(running, new)`.
    #[inline(always)]
    pub fn fold(mut self, values: &[f32], step: impl Fn(S::Vector, S::Vector) -> S::Vector) -> Self {
        for run in values.as_chunks::<STRANDS>().0 {
            for v in 0..STRANDS / S::LANES {
                self.1[v] = step(self.1[v], self.0.load(&run[v * S::LANES..]));
            }
        }
        self
    }

    /// For each `i` of four, the sum of the strands whose position is `i` modulo four.
    #[inline(always)]
    pub fn quarters(self) -> [f32; 4] {
        self.0.quarters(self.1)
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        let [a, b, c, d] = self.quarters();
        (a + c) + (b + d)
    }

    #[inline(always)]
    pub fn highest(self) -> f32 {
        let Strands(simd, vectors) = self;
        let mut highest = vectors[0];
        for &vector in &vectors[1..STRANDS / S::LANES] {
            highest = simd.max(highest, vector);
        }
        simd.highest(highest)
    }
}

#[inline(always)]
pub fn sum<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let runs = Strands::new(simd, 0.0)
        .fold(
            values,
            #[inline(always)]
            |sum, value| simd.add(sum, value),
        )
        .sum();
    values.as_chunks::<STRANDS>().1.iter().fold(runs, |sum, value| sum + value)
}

/// The sum of the values' squared distances from `centre`.
#[inline(always)]
pub fn sum_of_squares<S: Simd>(simd: S, values: &[f32], centre: f32) -> f32 {
    let runs = Strands::new(simd, 0.0).fold(
        values,
        #[inline(always)]
        |sum, value| {
            let distance = simd.sub(value, simd.splat(centre));
            simd.mul_add(distance, distance, sum)
        },
    );
    values.as_chunks::<STRANDS>().1.iter().fold(runs.sum(), |sum, value| sum + (value - centre) * (value - centre))
}
