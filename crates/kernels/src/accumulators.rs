//! Reductions with 16 accumulators at every vector width, so that floats are added in one order on all CPUs.

use crate::simd::Simd;

const COUNT: usize = 16;

/// The first `COUNT / S::LANES` vectors are in use.
#[derive(Clone, Copy)]
pub struct Accumulators<S: Simd>(S, [S::Vector; 4]);

impl<S: Simd> Accumulators<S> {
    #[inline(always)]
    pub fn new(simd: S, start: f32) -> Self {
        Accumulators(simd, [simd.splat(start); 4])
    }

    /// `accumulator[i % 16] = combine(accumulator[i % 16], values[i])`, leaving out the last `len % 16` values.
    #[inline(always)]
    pub fn fold(mut self, values: &[f32], combine: impl Fn(S::Vector, S::Vector) -> S::Vector) -> Self {
        for chunk in values.as_chunks::<COUNT>().0 {
            for v in 0..COUNT / S::LANES {
                self.1[v] = combine(self.1[v], self.0.load(&chunk[v * S::LANES..]));
            }
        }
        self
    }

    /// Element `i` is the sum of the accumulators `i`, `i + 4`, `i + 8` and `i + 12`.
    #[inline(always)]
    pub fn sums_modulo_4(self) -> [f32; 4] {
        self.0.sums_modulo_4(self.1)
    }

    #[inline(always)]
    pub fn sum(self) -> f32 {
        let [a, b, c, d] = self.sums_modulo_4();
        (a + c) + (b + d)
    }

    #[inline(always)]
    pub fn max(self) -> f32 {
        let Accumulators(simd, vectors) = self;
        let mut max = vectors[0];
        for &vector in &vectors[1..COUNT / S::LANES] {
            max = simd.max(max, vector);
        }
        simd.reduce_max(max)
    }
}

#[inline(always)]
pub fn sum<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let partial = Accumulators::new(simd, 0.0)
        .fold(
            values,
            #[inline(always)]
            |sum, value| simd.add(sum, value),
        )
        .sum();
    values.as_chunks::<COUNT>().1.iter().fold(partial, |sum, value| sum + value)
}

/// The sum of the values' squared distances from `centre`.
#[inline(always)]
pub fn sum_of_squares<S: Simd>(simd: S, values: &[f32], centre: f32) -> f32 {
    let partial = Accumulators::new(simd, 0.0).fold(
        values,
        #[inline(always)]
        |sum, value| {
            let distance = simd.sub(value, simd.splat(centre));
            simd.mul_add(distance, distance, sum)
        },
    );
    values.as_chunks::<COUNT>().1.iter().fold(partial.sum(), |sum, value| sum + (value - centre) * (value - centre))
}
