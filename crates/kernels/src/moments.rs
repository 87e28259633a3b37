//! Local means of pixelwise formulas, from which SSIM and measures of sharpness are made.
//!
//! The window is a block of 2x2 followed by `[1 2 1] / 4` between blocks. Its standard deviation is 1.5 pixels,
//! as in SSIM, and the result has half the size.

use super::raster::{Cpu, Lattice, Raster, combine_rows, repeat_ends, rows_at};

/// The local mean of `formula` of the samples of rasters that share a lattice.
pub fn local_mean<const N: usize>(cpu: Cpu, inputs: [&Raster; N], formula: impl Fn([f32; N]) -> f32 + Sync) -> Raster {
    windowed(
        cpu,
        inputs[0].lattice(),
        #[inline(always)]
        |y, row, _| combine_rows(rows_at(inputs, y), row, &formula),
    )
}

/// The local mean of `formula([dx, dy, laplacian])`, by central differences.
pub fn local_mean_of_derivatives(cpu: Cpu, image: &Raster, formula: impl Fn([f32; 3]) -> f32 + Sync) -> Raster {
    windowed(
        cpu,
        image.lattice(),
        #[inline(always)]
        |y, row, line| {
            let [above, middle, below] = image.rows_around(y);
            line[1..=row.len()].copy_from_slice(middle);
            repeat_ends(line, row.len());
            combine_rows([middle, line, &line[2..], above, below], row, |[centre, left, right, up, down]| {
                formula([0.5 * (right - left), 0.5 * (down - up), ((left + right) + (up + down)) - 4.0 * centre])
            });
        },
    )
}

/// `fill(y, row, scratch)` computes a row at the full size, with two more values of scratch than that.
fn windowed(cpu: Cpu, lattice: Lattice, fill: impl Fn(usize, &mut [f32], &mut [f32]) + Sync) -> Raster {
    let (width, even) = (lattice.width, lattice.width.next_multiple_of(2));
    let blocks = Raster::from_rows(
        cpu,
        lattice.divided(2),
        2 * even + 2,
        #[inline(always)]
        |y, row, scratch| {
            let (line, scratch) = scratch.split_at_mut(even);
            row.fill(0.0);
            for y in 2 * y..2 * y + 2 {
                fill(y.min(lattice.height - 1), &mut line[..width], scratch);
                line[even - 1] = line[width - 1];
                row.iter_mut().zip(line.as_chunks::<2>().0).for_each(|(sum, [a, b])| *sum += 0.25 * (a + b));
            }
        },
    );
    blocks.smoothed(cpu)
}

/// `log2` of a positive, normal number, to within 0.008. Unlike libm's, it vectorises and is the same everywhere.
#[inline(always)]
pub fn rough_log2(value: f32) -> f32 {
    let exponent = (value.to_bits() >> 23) as i32 - 127;
    let fraction = f32::from_bits(value.to_bits() & 0x007f_ffff | 0x3f80_0000) - 1.0;
    exponent as f32 + fraction * (1.3466 - 0.3466 * fraction)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_close, plain_filter, plain_raster, raster_cases, sample};

    fn plain_window(raster: &Raster) -> Raster {
        plain_filter(&plain_filter(raster, &[0.0, 0.5, 0.5], 2), &[0.25, 0.5, 0.25], 1)
    }

    #[test]
    fn local_means_match_plain_ones() {
        raster_cases(24, |_, cpu, raster| {
            let at = |x, y| sample(&raster, x, y);
            let squares = plain_window(&plain_raster(raster.lattice(), |x, y| at(x, y).powi(2)));
            assert_close(local_mean(cpu, [&raster; 2], |[a, b]| a * b).values(), squares.values(), 1e-5, "squares");

            let formula = |[dx, dy, laplacian]: [f32; 3]| dx + 2.0 * dy + laplacian.abs();
            let expected = plain_window(&plain_raster(raster.lattice(), |x, y| {
                let [left, right, up, down] = [at(x - 1, y), at(x + 1, y), at(x, y - 1), at(x, y + 1)];
                formula([(right - left) / 2.0, (down - up) / 2.0, left + right + up + down - 4.0 * at(x, y)])
            }));
            assert_close(local_mean_of_derivatives(cpu, &raster, formula).values(), expected.values(), 1e-5, "slopes");
        });
    }

    #[test]
    fn the_rough_logarithm_is_within_its_bound() {
        for exponent in (-3000..3000).map(|step| step as f32 / 101.0) {
            assert_close(&[rough_log2(exponent.exp2())], &[exponent], 0.008, "log2");
        }
    }
}
