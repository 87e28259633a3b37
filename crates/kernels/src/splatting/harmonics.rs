//! A Gaussian's colour from one direction.

use half::f16;
use half::slice::HalfFloatSliceExt;

/// The real spherical harmonics of the first three orders, in 3DGS's order and signs, at a unit direction.
#[inline(always)]
pub fn basis([x, y, z]: [f32; 3]) -> [f32; 15] {
    let [xx, yy, zz] = [x * x, y * y, z * z];
    [
        -0.488_602_5 * y,
        0.488_602_5 * z,
        -0.488_602_5 * x,
        1.092_548_4 * x * y,
        -1.092_548_4 * y * z,
        0.315_391_57 * (3.0 * zz - 1.0),
        -1.092_548_4 * x * z,
        0.546_274_2 * (xx - yy),
        -0.590_043_6 * y * (3.0 * xx - yy),
        2.890_611_4 * x * y * z,
        -0.457_045_8 * y * (5.0 * zz - 1.0),
        0.373_176_33 * z * (5.0 * zz - 3.0),
        -0.457_045_8 * x * (5.0 * zz - 1.0),
        1.445_305_7 * z * (xx - yy),
        -0.590_043_6 * x * (xx - 3.0 * yy),
    ]
}

/// `harmonics` are those of one Gaussian, and `offset` leads from the viewer to it.
#[inline(always)]
pub fn colour(mut mean: [f32; 3], harmonics: &[f16], offset: [f32; 3]) -> [f32; 3] {
    if !harmonics.is_empty() {
        let (count, inverse) =
            (harmonics.len() / 3, offset.iter().map(|along| along * along).sum::<f32>().sqrt().recip());
        // Sixteen terms make whole vectors. Those past `count` meet a basis of 0.
        let (mut terms, mut directions) = ([0.0; 48], [0.0; 16]);
        harmonics.convert_to_f32_slice(&mut terms[..harmonics.len()]);
        directions[..15].copy_from_slice(&basis(offset.map(|along| along * inverse)));
        let directions: [f32; 16] = std::array::from_fn(|k| if k < count { directions[k] } else { 0.0 });
        for (channel, mean) in mean.iter_mut().enumerate() {
            let terms = &terms[channel * count..][..16];
            let eight: [f32; 8] = std::array::from_fn(|k| terms[k] * directions[k] + terms[k + 8] * directions[k + 8]);
            let four: [f32; 4] = std::array::from_fn(|k| eight[k] + eight[k + 4]);
            *mean += (four[0] + four[2]) + (four[1] + four[3]);
        }
    }
    mean.map(|value| value.max(0.0))
}
