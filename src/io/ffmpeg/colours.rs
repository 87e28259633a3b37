//! Turns HDR and wide-gamut video into sRGB. Many builds of ffmpeg lack the filters for that.

use moxcms::TransferCharacteristics::{Smpte2084, Srgb};

/// In nits. ITU-R BT.2408 puts the white of an SDR picture at 203, and many converters leave it at 100.
const HDR_WHITE: f32 = 203.0;
const SDR_WHITE: f32 = 100.0;
/// Compression takes a few samples this far past white.
const OVERSHOOT: f32 = 1.15;
/// The share of white up to which light stays linear. The rest of the range holds the highlights.
const KNEE: f32 = 0.5;
/// As a share of white.
const MIDDLE_GREY: f32 = 0.18;
const PEAK_QUANTILE: f64 = 0.99;
const HLG_PEAK: f32 = 1000.0;
const PQ_PEAK: f32 = 10_000.0;
/// Of the tables for curves that are steep near 0, which are therefore indexed by a square root.
const STEPS: usize = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Transfer {
    #[default]
    Sdr,
    Hlg,
    Pq,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Primaries {
    Bt709,
    Bt2020,
    DisplayP3,
}

impl Primaries {
    /// For linear light.
    fn to_bt709(self) -> [[f32; 3]; 3] {
        match self {
            Primaries::Bt709 => [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]],
            Primaries::Bt2020 => [[1.6605, -0.5876, -0.0729], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1188]],
            Primaries::DisplayP3 => [[1.2249, -0.2249, 0.0], [-0.0421, 1.0421, 0.0], [-0.0196, -0.0786, 1.0982]],
        }
    }
}

/// What a frame's red, green and blue mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Colours {
    pub transfer: Transfer,
    pub primaries: Option<Primaries>,
}

impl Colours {
    pub fn is_hdr(self) -> bool {
        self.transfer != Transfer::Sdr
    }

    pub fn primaries(self) -> Primaries {
        self.primaries.unwrap_or(if self.is_hdr() { Primaries::Bt2020 } else { Primaries::Bt709 })
    }

    pub fn is_srgb(self) -> bool {
        !self.is_hdr() && self.primaries() == Primaries::Bt709
    }
}

/// The tone curve of a video.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ToneMapping {
    /// In nits.
    white: f32,
    /// What comes out as full brightness, as a multiple of white. At 1 the curve is a straight line.
    peak: f32,
}

impl ToneMapping {
    pub const SDR: ToneMapping = ToneMapping { white: SDR_WHITE, peak: 1.0 };

    /// What a pixel whose brightest channel has `nits` is multiplied by, which keeps its hue.
    fn gain(self, nits: f32) -> f32 {
        let level = nits / self.white;
        if level <= KNEE {
            return self.white.recip();
        }
        // Reinhard's curve with a white point, from the knee on.
        let [own, peak] = [level, self.peak].map(|level| (level - KNEE) / (1.0 - KNEE));
        (KNEE + (1.0 - KNEE) * own * (1.0 + own / (peak * peak)) / (1.0 + own)) / nits
    }
}

fn brightest([red, green, blue]: [f32; 3]) -> f32 {
    red.max(green).max(blue)
}

/// How many pixels have their brightest channel at each whole number of nits.
pub struct NitsHistogram(Vec<u64>);

impl NitsHistogram {
    pub fn new() -> NitsHistogram {
        NitsHistogram(vec![0; PQ_PEAK as usize + 1])
    }

    pub fn add(&mut self, pixels: impl Iterator<Item = [f32; 3]>) {
        for pixel in pixels {
            self.0[brightest(pixel).min(PQ_PEAK) as usize] += 1;
        }
    }

    fn quantile(&self, share: f64) -> f32 {
        let (wanted, mut below) = (share * self.0.iter().sum::<u64>() as f64, 0);
        let reaches = |count: &u64| {
            below += count;
            below as f64 >= wanted
        };
        self.0.iter().position(reaches).unwrap_or(0) as f32
    }

    /// An SDR picture that was put into HDR comes out as it went in. Real highlights are rolled off.
    pub fn exposure(&self) -> ToneMapping {
        let peak = self.quantile(PEAK_QUANTILE);
        if peak <= OVERSHOOT * SDR_WHITE {
            return ToneMapping::SDR;
        }
        // A bright video is turned down until its median is middle grey, or its peak is white.
        let white = (self.quantile(0.5) / MIDDLE_GREY).min(peak).max(HDR_WHITE);
        ToneMapping { white, peak: if peak <= OVERSHOOT * white { 1.0 } else { peak / white } }
    }
}

/// A function on 0 to 1.
struct Curve<T>(Vec<T>);

impl<T: Copy> Curve<T> {
    fn new(function: impl Fn(f32) -> T) -> Curve<T> {
        Curve((0..=STEPS).map(|step| function((step as f32 / STEPS as f32).powi(2))).collect())
    }

    fn at(&self, value: f32) -> T {
        self.0[((value.max(0.0).sqrt() * STEPS as f32 + 0.5) as usize).min(STEPS)]
    }
}

/// The inverse of ITU-R BT.2100's curves: nits, or for HLG the scene's light from 0 to 1.
fn linear(transfer: Transfer, signal: f32) -> f32 {
    match transfer {
        Transfer::Sdr => SDR_WHITE * Srgb.linearize(signal.into()) as f32,
        Transfer::Hlg if signal <= 0.5 => signal * signal / 3.0,
        Transfer::Hlg => (((signal - 0.559_910_7) / 0.178_832_77).exp() + 0.284_668_92) / 12.0,
        Transfer::Pq => PQ_PEAK * Smpte2084.linearize(signal.into()) as f32,
    }
}

/// The tables for one kind of colours. Frames are planes of green, blue and red, in 16 bits with the low byte first.
pub struct Light {
    linear: Vec<f32>,
    /// HLG's system gamma of 1.2, as a gain for each luminance.
    display_gain: Option<Curve<f32>>,
    to_bt709: [[f32; 3]; 3],
    encoded: Curve<u8>,
}

impl Light {
    pub fn new(colours: Colours) -> Light {
        let signals = (0..=u16::MAX).map(|sample| f32::from(sample) / f32::from(u16::MAX));
        let is_hlg = colours.transfer == Transfer::Hlg;
        Light {
            linear: signals.map(|signal| linear(colours.transfer, signal)).collect(),
            display_gain: is_hlg.then(|| Curve::new(|luminance| HLG_PEAK * luminance.powf(0.2))),
            to_bt709: colours.primaries().to_bt709(),
            encoded: Curve::new(|level| (255.0 * Srgb.gamma(level.into())).round() as u8),
        }
    }

    /// Each pixel's red, green and blue on a display with BT.709's primaries.
    pub fn nits(&self, planes: &[u8]) -> impl Iterator<Item = [f32; 3]> {
        let samples = planes.as_chunks::<2>().0;
        let plane_len = samples.len() / 3;
        (0..plane_len).map(move |index| {
            let sample = |plane: usize| u16::from_le_bytes(samples[plane * plane_len + index]);
            let [red, green, blue] = [2, 0, 1].map(|plane| self.linear[usize::from(sample(plane))]);
            let luminance = 0.2627 * red + 0.678 * green + 0.0593 * blue;
            let gain = self.display_gain.as_ref().map_or(1.0, |gain| gain.at(luminance));
            self.to_bt709.map(|row| gain * (row[0] * red + row[1] * green + row[2] * blue))
        })
    }

    /// Three bytes a pixel.
    pub fn to_srgb(&self, planes: &[u8], exposure: ToneMapping) -> Vec<u8> {
        let encode = |pixel: [f32; 3]| {
            let gain = exposure.gain(brightest(pixel));
            pixel.map(|nits| self.encoded.at(gain * nits))
        };
        Vec::from_iter(self.nits(planes).map(encode)).into_flattened()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn planes(signals: &[[f32; 3]]) -> Vec<u8> {
        let plane = |channel: usize| signals.iter().map(move |pixel| (pixel[channel] * 65_535.0).round() as u16);
        [1, 2, 0].into_iter().flat_map(plane).flat_map(u16::to_le_bytes).collect()
    }

    /// The picture as it is shown, by an exposure that was measured on it.
    fn shown(transfer: Transfer, signals: &[[f32; 3]]) -> Vec<[u8; 3]> {
        let (light, planes) = (Light::new(Colours { transfer, primaries: None }), planes(signals));
        let mut histogram = NitsHistogram::new();
        histogram.add(light.nits(&planes));
        light.to_srgb(&planes, histogram.exposure()).as_chunks().0.into()
    }

    fn greys(transfer: Transfer, signals: &[f32]) -> Vec<u8> {
        shown(transfer, &Vec::from_iter(signals.iter().map(|&grey| [grey; 3]))).iter().map(|pixel| pixel[1]).collect()
    }

    #[test]
    fn the_levels_of_bt2408_come_out_as_black_grey_and_white() {
        // Its grey card has 26 nits, and 26 / 203 is 100 / 255 in sRGB.
        assert_eq!(greys(Transfer::Hlg, &[0.0, 0.3786, 0.75]), [0, 100, 255]);
        assert_eq!(greys(Transfer::Pq, &[0.0, 0.3800, 0.5807]), [0, 100, 255]);
        // White at 100 nits, and 10 nits.
        assert_eq!(greys(Transfer::Pq, &[0.0, 0.2997, 0.5081]), [0, 89, 255]);
    }

    #[test]
    fn highlights_stay_apart_and_leave_the_middle_tones_alone() {
        let levels = greys(Transfer::Hlg, &[0.0, 0.0, 0.3786, 0.3786, 0.75, 0.9, 1.0]);
        assert!(levels[3] == 100 && (215..245).contains(&levels[4]) && levels[6] == 255, "{levels:?}");
        assert!(levels[4] + 5 < levels[5] && levels[5] + 5 < levels[6], "{levels:?}");
    }

    #[test]
    fn the_red_of_bt709_is_found_within_bt2020() {
        // 100 nits of it are 62.74, 6.91 and 1.64 nits of BT.2020's primaries.
        let [red, green, blue] = shown(Transfer::Pq, &[[0.4619, 0.2717, 0.1768]])[0];
        assert!(red > 252 && green < 20 && blue < 20, "{red} {green} {blue}");
    }
}
