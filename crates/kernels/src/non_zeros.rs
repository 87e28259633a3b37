//! Finds the bytes of a block that are not zero.

/// A bit for each byte that is not zero, from the lowest.
#[inline(always)]
pub fn non_zeros(block: &[u8; 64]) -> u64 {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::*;
        // SAFETY: every x86-64 CPU has SSE2.
        let zeros = |piece| unsafe { _mm_movemask_epi8(_mm_cmpeq_epi8(piece, _mm_setzero_si128())) } as u64;
        let [a, b, c, d]: [__m128i; 4] = bytemuck::cast(*block);
        !(zeros(a) | zeros(b) << 16 | zeros(c) << 32 | zeros(d) << 48)
    }
    #[cfg(not(target_arch = "x86_64"))]
    non_zeros_by_words(block)
}

#[cfg(any(test, not(target_arch = "x86_64")))]
#[inline(always)]
fn non_zeros_by_words(block: &[u8; 64]) -> u64 {
    const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    block.as_chunks().0.iter().enumerate().fold(0, |all, (index, &word)| {
        let word = u64::from_le_bytes(word);
        let high_bits = (((word & LOW) + LOW) | word) & !LOW;
        // The product lines the eight high bits up in its top byte.
        all | (high_bits.wrapping_mul(0x0002_0408_1020_4081) >> 56) << (8 * index)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::cases;

    #[test]
    fn each_byte_has_its_bit() {
        cases(100, |rng, _| {
            let block = std::array::from_fn(|_| rng.choice([0, 0, 0, 1, 127, 128, 255]).unwrap());
            let expected: u64 = (0..64).map(|at| u64::from(block[at] != 0) << at).sum();
            assert_eq!([non_zeros(&block), non_zeros_by_words(&block)], [expected; 2]);
        });
    }
}
