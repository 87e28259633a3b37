//! Four vectors as one. A polynomial on one vector is a chain in which each step waits for the last; four such
//! chains, interleaved, fill the pipelines.

use crate::simd::Arithmetic;

#[derive(Clone, Copy)]
pub struct Four<A>(pub A);

macro_rules! on_each {
    ($($method:ident($($argument:ident),*)),*) => {$(
        #[inline(always)]
        fn $method(self, $($argument: Self::Vector),*) -> Self::Vector {
            [
                self.0.$method($($argument[0]),*),
                self.0.$method($($argument[1]),*),
                self.0.$method($($argument[2]),*),
                self.0.$method($($argument[3]),*),
            ]
        }
    )*};
}

impl<A: Arithmetic> Arithmetic for Four<A> {
    type Vector = [A::Vector; 4];
    const LANES: usize = 4 * A::LANES;

    #[inline(always)]
    fn splat(self, value: f32) -> Self::Vector {
        [self.0.splat(value); 4]
    }

    on_each!(add(a, b), sub(a, b), mul(a, b), max(a, b), abs(a), mul_add(a, b, c));
    on_each!(div(a, b), zero_below(a, least), low_bits_to_exponent(a), convert_integers(a));
}

/// Evaluates `$body` until `$len` values are covered, with `$at` the first that is left and `$lanes` the widest
/// arithmetic that fits: four vectors of `$simd`, one, or a single value.
macro_rules! cover {
    ($simd:expr, $len:expr, |$lanes:ident, $at:ident| $body:expr) => {{
        let mut $at = 0;
        cover!(@with $crate::unrolled::Four($simd), $len, $lanes, $at, $body);
        cover!(@with $simd, $len, $lanes, $at, $body);
        cover!(@with $crate::simd::Plain::<1>, $len, $lanes, $at, $body);
    }};
    (@with $arithmetic:expr, $len:expr, $lanes:ident, $at:ident, $body:expr) => {{
        let $lanes = $arithmetic;
        while $at + $lanes.count() <= $len {
            $body;
            $at += $lanes.count();
        }
    }};
}
pub(crate) use cover;
