//! What [`crate::color`] applies to each pixel.

#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::__m256i;

/// Turns a pixel's three channels into `M`, which is 1 or 3. It must be inlined to be vectorised.
pub trait PixelFunction<T, const M: usize>: Copy + Sync {
    /// Converts one pixel.
    fn pixel(self, pixel: [T; 3]) -> [T; M];

    /// The same for a vector of each channel, where that is written by hand.
    ///
    /// # Safety
    /// The CPU has AVX2.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn vectors(self, _channels: [__m256i; 3]) -> Option<[__m256i; M]> {
        None
    }
}

impl<T, const M: usize, F: Fn([T; 3]) -> [T; M] + Copy + Sync> PixelFunction<T, M> for F {
    #[inline(always)]
    fn pixel(self, pixel: [T; 3]) -> [T; M] {
        self(pixel)
    }
}
