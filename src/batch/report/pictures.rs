//! Makes the report's pictures, each as large as its share of the page allows.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::codecs::jpeg::JpegEncoder;
use image::{ImageBuffer, Luma, Rgb, imageops};
use serde_json::{Value, json};

use crate::batch::events::{Halt, Listener, Phase};
use crate::batch::pool;
use crate::engine::assessment::combined;
use crate::error::{Error, ErrorKind};
use crate::io::Image;

const PHOTO_SIDES: [u32; 13] = [512, 384, 288, 216, 160, 120, 88, 64, 48, 40, 32, 24, 16];
const MAX_MAP_SIDE: u32 = 48;
const QUALITY: u8 = 60;
/// What a picture costs beside its own bytes.
const ENTRY_BYTES: usize = 10;

pub enum Subject {
    Photo,
    /// A quality map, to be combined with the fidelity map in this file.
    Quality {
        fidelity: Option<PathBuf>,
    },
}

pub struct PictureRequest {
    pub file: PathBuf,
    pub subject: Subject,
    /// Its share of the bytes.
    pub weight: usize,
}

/// A JPEG file's 600 bytes of tables would outweigh a small picture, so pictures share them.
/// A map has no header: it is a square of bytes.
struct Picture {
    header: Vec<u8>,
    body: Vec<u8>,
}

fn photo(image: &Image, bytes: usize) -> Option<Picture> {
    let size = [image.width(), image.height()].map(|side| side as u32);
    let (whole, longest) =
        (ImageBuffer::<Rgb<u8>, _>::from_raw(size[0], size[1], image.pixels())?, size[0].max(size[1]));
    let fitted = |side: u32| size.map(|own| (own * side.min(longest) / longest).max(1));
    // Hardly any photo takes less than a byte for ten pixels.
    let mut sizes =
        PHOTO_SIDES.map(fitted).into_iter().filter(|[width, height]| (width * height) as usize <= 10 * bytes);
    let [width, height] = sizes.clone().next()?;
    let largest = imageops::thumbnail(&whole, width, height);
    sizes.find_map(|[width, height]| {
        let mut header = vec![];
        JpegEncoder::new_with_quality(&mut header, QUALITY)
            .encode_image(&imageops::thumbnail(&largest, width, height))
            .ok()?;
        let body = header.split_off(header.windows(2).rposition(|marker| marker == b"\xff\xda")?);
        (body.len() <= bytes).then_some(Picture { header, body })
    })
}

fn small_map(image: &Image, bytes: usize) -> Option<Vec<u8>> {
    let (width, height) = (image.width() as u32, image.height() as u32);
    let side = Some((bytes.isqrt() as u32).min(MAX_MAP_SIDE).min(width).min(height)).filter(|&side| side > 0)?;
    let whole = ImageBuffer::<Luma<u8>, _>::from_raw(width, height, image.pixels())?;
    Some(imageops::thumbnail(&whole, side, side).into_raw())
}

fn map(quality: &Path, fidelity: Option<&Path>, bytes: usize) -> Result<Option<Picture>, Error> {
    let mut levels = small_map(&Image::open_gray(quality)?, bytes);
    if let (Some(levels), Some(file)) = (&mut levels, fidelity) {
        for (level, other) in levels.iter_mut().zip(small_map(&Image::open_gray(file)?, bytes).unwrap_or_default()) {
            *level = combined((*level).into(), other.into()).round() as u8;
        }
    }
    Ok(levels.map(|body| Picture { header: vec![], body }))
}

/// The pictures within `budget` bytes of JSON: for each, the index of its header and its body, or null.
pub fn make(
    requests: &[PictureRequest],
    budget: usize,
    threads: usize,
    listener: &mut Listener,
) -> Result<Value, Halt> {
    let weights: u64 = requests.iter().map(|request| request.weight as u64).sum();
    let make_one = |_: &mut (), request: &PictureRequest| {
        let text = (budget as u64 * request.weight as u64 / weights) as usize;
        let bytes = text.saturating_sub(ENTRY_BYTES) * 3 / 4;
        Ok(match &request.subject {
            Subject::Photo => Image::open(&request.file).map(|image| photo(&image, bytes)),
            Subject::Quality { fidelity } => map(&request.file, fidelity.as_deref(), bytes),
        })
    };
    let (mut headers, mut places, mut pictures, mut failures) = (vec![], HashMap::new(), vec![], vec![]);
    for picture in pool::map(&mut vec![(); threads], requests, Phase::Report, listener, make_one)? {
        let picture = picture.unwrap_or_else(|error| {
            failures.push(error);
            None
        });
        pictures.push(picture.map_or(Value::Null, |Picture { header, body }| {
            let place = places.entry(header).or_insert_with_key(|header| {
                headers.push(BASE64_STANDARD.encode(header));
                headers.len() - 1
            });
            json!([place, BASE64_STANDARD.encode(body)])
        }));
    }
    if let Some(first) = failures.first() {
        let cause = format!("the report lacks {} of its pictures; the first: {first}", failures.len());
        listener.warn(Error::new(ErrorKind::Input, cause))?;
    }
    Ok(Value::Array(vec![headers.into(), pictures.into()]))
}
