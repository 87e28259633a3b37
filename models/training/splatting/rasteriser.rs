//! Draws flat Gaussians from front to back, and differentiates the picture's distance from a photo.
//!
//! A request holds, in native-endian f32: the width, the height, the number of splats, 1 if a photo
//! follows or else 0, the splats, and each pixel's RGB and weight. The answer is the gradient of the weighted
//! absolute error for each splat or, without a photo, the picture.

use std::io::{self, Read, Write};

/// `x` and `y`, the inverse covariance's `xx`, `xy` and `yy`, the opacity, and red, green and blue.
type Splat = [f32; 9];
type Colour = [f32; 3];

/// The squared distance, in standard deviations, at which a splat ends.
const REACH: f32 = 9.0;
/// Nothing is drawn behind a pixel that lets less light through.
const OPAQUE: f32 = 0.004;

/// Calls `visit(pixel, [dx, dy], root)` for each pixel of a splat, where `root` to the fourth power
/// stands for the Gaussian.
fn cover(&[x, y, xx, xy, yy, ..]: &Splat, [width, height]: [usize; 2], mut visit: impl FnMut(usize, [f32; 2], f32)) {
    let span =
        |middle: f32, half: f32, len: usize| (middle - half + 0.5) as usize..((middle + half + 0.5) as usize).min(len);
    let determinant = xx * yy - xy * xy;
    for row in span(y, (REACH * xx / determinant).sqrt(), height) {
        let dy = row as f32 + 0.5 - y;
        for column in span(x - xy * dy / xx, (REACH * xx - determinant * dy * dy).max(0.0).sqrt() / xx, width) {
            let dx = column as f32 + 0.5 - x;
            visit(
                row * width + column,
                [dx, dy],
                1.0 - (xx * dx * dx + 2.0 * xy * dx * dy + yy * dy * dy) * REACH.recip(),
            );
        }
    }
}

fn draw(splats: &[Splat], size: [usize; 2]) -> Vec<Colour> {
    let mut pixels = vec![[0.0, 0.0, 0.0, 1.0]; size[0] * size[1]];
    for splat @ &[.., opacity, red, green, blue] in splats {
        cover(splat, size, |pixel, _, root| {
            let [r, g, b, light] = pixels[pixel];
            let share = if light > OPAQUE { light * opacity * root.powi(4) } else { 0.0 };
            pixels[pixel] = [r + share * red, g + share * green, b + share * blue, light - share];
        });
    }
    pixels.into_iter().map(|[red, green, blue, _]| [red, green, blue]).collect()
}

fn dot(a: Colour, b: Colour) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn gradients(splats: &[Splat], size: [usize; 2], photo: &[[f32; 4]]) -> Vec<Splat> {
    // For each pixel: the error's slope, the light that is left, and the slope times the colour still to come.
    let start = |(drawn, wanted): (Colour, &[f32; 4])| {
        let slope = [0, 1, 2].map(|k| wanted[3] * (50.0 * (drawn[k] - wanted[k])).clamp(-1.0, 1.0));
        (slope, 1.0, dot(slope, drawn))
    };
    let mut pixels: Vec<(Colour, f32, f32)> = draw(splats, size).into_iter().zip(photo).map(start).collect();
    let gradient = |splat @ &[_, _, xx, xy, yy, opacity, red, green, blue]: &Splat| {
        let mut sums = [0.0; 9];
        cover(splat, size, |pixel, [dx, dy], root| {
            let (slope, light, behind) = &mut pixels[pixel];
            if *light <= OPAQUE {
                return;
            }
            let (alpha, own) = (opacity * root.powi(4), dot(*slope, [red, green, blue]));
            let share = *light * alpha;
            *behind -= share * own;
            let by_opacity = (*light * own - *behind / (1.0 - alpha)) * root.powi(3);
            *light -= share;
            let terms = [dx, dy, dx * dx, dx * dy, dy * dy, root].map(|term| term * by_opacity);
            let terms = terms.into_iter().chain(slope.map(|slope| slope * share));
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
        });
        let [dx, dy, dxx, dxy, dyy, rest @ ..] = sums;
        let shape = [-2.0 * (xx * dx + xy * dy), -2.0 * (xy * dx + yy * dy), dxx, 2.0 * dxy, dyy];
        std::array::from_fn(|k| if k < 5 { shape[k] * -4.0 * opacity / REACH } else { rest[k - 5] })
    };
    splats.iter().map(gradient).collect()
}

fn read_floats(count: usize) -> io::Result<Vec<f32>> {
    let mut words = vec![[0; 4]; count];
    io::stdin().read_exact(words.as_flattened_mut())?;
    Ok(words.into_iter().map(f32::from_ne_bytes).collect())
}

fn main() -> io::Result<()> {
    while let Ok(header) = read_floats(4) {
        let [width, height, count, photos] = [0, 1, 2, 3].map(|k| header[k] as usize);
        let (splats, photo) = (read_floats(9 * count)?, read_floats(4 * width * height * photos)?);
        let answer = match photos {
            0 => draw(splats.as_chunks().0, [width, height]).into_flattened(),
            _ => gradients(splats.as_chunks().0, [width, height], photo.as_chunks().0).into_flattened(),
        };
        io::stdout().write_all(&answer.into_iter().flat_map(f32::to_ne_bytes).collect::<Vec<_>>())?;
        io::stdout().flush()?;
    }
    Ok(())
}
