//! PlayCanvas's SOG: each property as a lossless WebP picture with a pixel for each Gaussian, and a `meta.json`.

use std::array::from_fn;
use std::f32::consts::{FRAC_PI_2, SQRT_2};
use std::io::{Cursor, Read, Seek};
use std::path::Path;

use image::{ImageFormat, ImageReader, Limits};
use priqa_kernels::splatting::Gaussian;
use serde::Deserialize;
use serde_json::Value;

use super::compressed_ply::completed;
use super::table::cut_short;
use crate::error::{Error, ErrorKind, OrKind, Result, fail};
use crate::files;
use crate::splat::cloud::{BLUR, MAX_GAUSSIANS, Splat, colour_of, sigmoid};

const MAX_META_BYTES: u64 = 1 << 24;
/// A picture has four bytes for each Gaussian, and a little padding.
const MAX_PICTURE_BYTES: u64 = 5 * MAX_GAUSSIANS;
/// Sets of harmonics in a row of their palette.
const PALETTE_COLUMNS: usize = 64;

#[derive(Deserialize)]
struct Meta {
    /// Version 1 has neither.
    version: Option<u32>,
    count: Option<u64>,
    model: Option<String>,
    #[serde(default)]
    antialias: bool,
    means: Property,
    scales: Property,
    quats: Property,
    sh0: Property,
    #[serde(rename = "shN")]
    harmonics: Option<Property>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Property {
    files: Vec<String>,
    shape: Vec<u64>,
    /// One for all channels, or one for each.
    mins: Value,
    maxs: Value,
    /// JSON writes an unused entry as null.
    codebook: Vec<Option<f32>>,
}

impl Property {
    fn bounds(&self, channel: usize) -> [f32; 2] {
        [&self.mins, &self.maxs].map(|end| end.get(channel).unwrap_or(end).as_f64().unwrap_or(f64::NAN) as f32)
    }

    /// What each byte of each channel stands for: its entry of the codebook, or else a step between the bounds.
    fn values(&self) -> [[f32; 256]; 4] {
        from_fn(|channel| {
            let [least, most] = self.bounds(channel);
            from_fn(|byte| {
                self.codebook.get(byte).copied().flatten().unwrap_or(least + (most - least) * byte as f32 / 255.0)
            })
        })
    }
}

/// Reads one of its files, of up to so many bytes.
type Files<'a> = &'a mut dyn FnMut(&str, u64) -> Result<Vec<u8>>;

/// The width and the pixels of a property's picture, which must have `count` or more.
fn picture(files: Files, property: &Property, which: usize, count: usize) -> Result<(usize, Vec<[u8; 4]>)> {
    let Some(name) = property.files.get(which) else { fail!(Input, "its meta.json names too few files") };
    let mut reader = ImageReader::with_format(Cursor::new(files(name, MAX_PICTURE_BYTES)?), ImageFormat::WebP);
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_PICTURE_BYTES);
    reader.limits(limits);
    let picture = reader.decode().or_kind(ErrorKind::Input).map_err(|error| error.context(name))?.into_rgba8();
    if picture.pixels().len() < count {
        fail!(Input, "{name} is too small for the {count} Gaussians that meta.json counts");
    }
    Ok((picture.width() as usize, bytemuck::allocation::cast_vec(picture.into_raw())))
}

fn rotation([a, b, c, tag]: [u8; 4], version: u32) -> [f32; 4] {
    if version < 3 {
        return completed([a, b, c].map(|byte| (f32::from(byte) / 255.0 - 0.5) * SQRT_2), usize::from(tag % 4));
    }
    // The axis, times the angle over a half turn.
    let [x, y, z] = [a, b, c].map(|byte| (f32::from(byte) - 128.0) / 127.0);
    let length = (x * x + y * y + z * z).sqrt().max(1e-9);
    let (sine, cosine) = (FRAC_PI_2 * length).sin_cos();
    [cosine, x * sine / length, y * sine / length, z * sine / length]
}

fn read(meta: &[u8], files: Files) -> Result<Splat> {
    let meta: Meta =
        serde_json::from_slice(meta).or_kind(ErrorKind::Input).map_err(|error| error.context("it is no SOG"))?;
    let (version, count) = (meta.version.unwrap_or(1), meta.count.or(meta.means.shape.first().copied()).unwrap_or(0));
    if version > 3 {
        fail!(Input, "it is SOG of version {version}; versions 1 to 3 are read");
    }
    let palette = meta.harmonics.as_ref().map(|harmonics| picture(files, harmonics, 0, 0)).transpose()?;
    let coefficients = palette.as_ref().map_or(0, |(width, _)| width / PALETTE_COLUMNS);
    if palette.as_ref().is_some_and(|(width, _)| ![3, 8, 15, 24].map(|own| own * PALETTE_COLUMNS).contains(width)) {
        fail!(Input, "its palette of harmonics has the width of no order");
    }
    let (mut splat, count) = (Splat::with_room(count, coefficients)?, count as usize);
    splat.antialiasing = (meta.antialias || meta.model.as_deref() == Some("antialiased")).then_some(BLUR);

    let bounds = [0, 1, 2].map(|axis| meta.means.bounds(axis));
    let (low, high) = (picture(files, &meta.means, 0, count)?.1, picture(files, &meta.means, 1, count)?.1);
    splat.gaussians.extend(low.into_iter().zip(high).take(count).map(|(low, high)| {
        let share = |k: usize| f32::from(u16::from_le_bytes([low[k], high[k]])) / 65_535.0;
        let logarithms = from_fn(|k| bounds[k][0] + share(k) * (bounds[k][1] - bounds[k][0]));
        Gaussian { position: logarithms.map(|own: f32| own.abs().exp_m1().copysign(own)), ..Gaussian::default() }
    }));
    for (gaussian, pixel) in splat.gaussians.iter_mut().zip(picture(files, &meta.quats, 0, count)?.1) {
        gaussian.rotation = rotation(pixel, version);
    }
    let (scales, colours) = (meta.scales.values(), meta.sh0.values());
    for (gaussian, pixel) in splat.gaussians.iter_mut().zip(picture(files, &meta.scales, 0, count)?.1) {
        gaussian.scale = from_fn(|k| scales[k][usize::from(pixel[k])].exp());
    }
    for (gaussian, pixel) in splat.gaussians.iter_mut().zip(picture(files, &meta.sh0, 0, count)?.1) {
        gaussian.colour = from_fn(|k| colour_of(colours[k][usize::from(pixel[k])]));
        gaussian.opacity = match version {
            1 => sigmoid(colours[3][usize::from(pixel[3])]),
            2 => f32::from(pixel[3]) / 255.0,
            _ => (f32::from(pixel[3]) / 204.0).powi(2),
        };
    }
    if let Some((harmonics, (_, palette))) = meta.harmonics.as_ref().zip(palette) {
        let values = harmonics.values();
        for [low, middle, high, _] in picture(files, harmonics, 1, count)?.1.into_iter().take(count) {
            let label = u32::from_le_bytes([low, middle, if version < 3 { 0 } else { high }, 0]) as usize;
            let entry = |at: usize| palette.get(label * coefficients + at);
            splat.push_harmonics(|channel, at| {
                entry(at).map_or(0.0, |pixel| values[channel][usize::from(pixel[channel])])
            });
        }
    }
    Ok(splat)
}

pub fn read_bundle(reader: impl Read + Seek) -> Result<Splat> {
    let mut archive = zip::ZipArchive::new(reader).map_err(|cause| cut_short(cause.into()))?;
    let mut files = |name: &str, most: u64| {
        let lacks = |cause| Error::new(ErrorKind::Input, format_args!("it is no SOG: {name:.80}: {cause}"));
        let mut bytes = vec![];
        archive.by_name(name).map_err(lacks)?.take(most).read_to_end(&mut bytes).map_err(cut_short)?;
        Ok(bytes)
    };
    read(&files("meta.json", MAX_META_BYTES)?, &mut files)
}

/// The pictures lie beside `meta`.
pub fn read_folder(meta: &Path) -> Result<Splat> {
    let mut files = |name: &str, most: u64| {
        let file = meta.with_file_name(Path::new(name).file_name().unwrap_or_default());
        files::read(&file, most).or_kind_at(ErrorKind::Input, &file)
    };
    read(&files::read(meta, MAX_META_BYTES).or_kind(ErrorKind::Input)?, &mut files)
}
