//! Makes the report's pictures, each as large as its share of the page allows.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::codecs::jpeg::JpegEncoder;
use image::{GrayImage, ImageBuffer, Rgb, imageops};
use serde_json::{Value, json};

use crate::batch::events::{Halt, Listener, Phase};
use crate::batch::pool;
use crate::batch::row::rounded;
use crate::error::{Error, ErrorKind, Result};
use crate::io::Image;
use crate::io::loss_mask::read_loss_mask;
use crate::stages::merit::merit;

const PHOTO_SIDES: [u32; 16] = [1440, 1024, 720, 512, 384, 288, 216, 160, 120, 88, 64, 48, 40, 32, 24, 16];
const MAX_MAP_SIDE: u32 = 128;
const QUALITY: u8 = 70;
/// What a request costs beside the bytes of its pictures.
const ENTRY_BYTES: usize = 40;
/// Each layer gets one part in this many of a request's bytes, and the photo the rest.
const PARTS: usize = 9;

/// The files that are drawn over a query.
pub struct Layers {
    pub quality: PathBuf,
    pub fidelity: Option<PathBuf>,
    pub mask: Option<PathBuf>,
    pub mask_is_alpha: bool,
}

pub struct PictureRequest {
    pub photo: PathBuf,
    pub layers: Option<Layers>,
    /// Its share of the bytes.
    pub weight: usize,
}

/// A JPEG file's 600 bytes of tables would outweigh a small picture, so pictures share them.
struct Jpeg {
    header: Vec<u8>,
    body: Vec<u8>,
}

/// What could be made for a request. Each layer is a square of bytes, or empty.
#[derive(Default)]
struct RowPictures {
    photo: Option<Jpeg>,
    size: [usize; 2],
    /// The merit, the quality, the fidelity and the mask.
    layers: [Vec<u8>; 4],
    /// The share of pixels that the mask keeps.
    kept: Option<f64>,
    faults: Vec<Error>,
}

fn photo(image: &Image, bytes: usize) -> Option<Jpeg> {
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
        (body.len() <= bytes).then_some(Jpeg { header, body })
    })
}

fn small_square(image: &GrayImage, bytes: usize) -> Vec<u8> {
    let side = (bytes.isqrt() as u32).min(MAX_MAP_SIDE).min(image.width()).min(image.height());
    if side > 0 { imageops::thumbnail(image, side, side).into_raw() } else { vec![] }
}

/// Each pixel's merit, at the size of the quality map.
fn merit_map(quality: &GrayImage, fidelity: &GrayImage) -> GrayImage {
    let mut merits = imageops::thumbnail(fidelity, quality.width(), quality.height());
    let share = |level: u8| f32::from(level) / 255.0;
    for (level, &quality) in merits.iter_mut().zip(quality.iter()) {
        *level = (255.0 * merit(share(quality), Some(share(*level)))).round() as u8;
    }
    merits
}

impl RowPictures {
    fn new(request: &PictureRequest, bytes: usize) -> RowPictures {
        let mut made = RowPictures::default();
        let Some(image) = made.keep_fault(Image::open(&request.photo)) else { return made };
        if let Some(Layers { quality, fidelity, mask, mask_is_alpha }) = &request.layers {
            let mut open = |file: Option<&Path>| {
                made.keep_fault(Image::open_gray(file?)).map(|map| map.plane(|at| map.pixels()[at]))
            };
            let (quality, fidelity) = (open(Some(quality)), open(fidelity.as_deref()));
            let mask = mask.as_ref().and_then(|file| made.keep_fault(read_loss_mask(file, *mask_is_alpha, &image)));
            made.kept = mask.as_ref().map(|mask| {
                rounded(mask.iter().map(|&value| f64::from(value)).sum::<f64>() / (255 * mask.len()) as f64, 3)
            });
            let (merits, quality) = match (quality, &fidelity) {
                (Some(quality), Some(fidelity)) => (Some(merit_map(&quality, fidelity)), Some(quality)),
                // The quality is then the merit, and the page needs it once.
                (quality, _) => (quality, None),
            };
            made.layers = [merits, quality, fidelity, mask]
                .map(|layer| layer.map_or(vec![], |layer| small_square(&layer, bytes / PARTS)));
        }
        let photo = photo(&image, bytes - made.layers.iter().map(Vec::len).sum::<usize>());
        RowPictures { photo, size: [image.width(), image.height()], ..made }
    }

    fn keep_fault<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|fault| self.faults.push(fault)).ok()
    }
}

/// The JPEG headers, and the pictures of each request as `pictures.js` unpacks them, within `budget` bytes of JSON.
pub fn make(
    requests: &[PictureRequest],
    budget: usize,
    threads: usize,
    listener: &mut Listener,
) -> Result<Value, Halt> {
    let weights: u64 = requests.iter().map(|request| request.weight as u64).sum();
    let make_one = |_: &mut (), request: &PictureRequest| {
        let text = (budget as u64 * request.weight as u64 / weights) as usize;
        Ok(RowPictures::new(request, text.saturating_sub(ENTRY_BYTES) * 3 / 4))
    };
    let (mut headers, mut places, mut pictures, mut failures) = (vec![], HashMap::new(), vec![], vec![]);
    for made in pool::map(&mut vec![(); threads], requests, Phase::Report, listener, make_one)? {
        let photo = made.photo.map(|Jpeg { header, body }| {
            let place = places.entry(header).or_insert_with_key(|header| {
                headers.push(BASE64_STANDARD.encode(header));
                headers.len() - 1
            });
            json!([place, BASE64_STANDARD.encode(body)])
        });
        pictures.push(json!([photo, made.size, made.layers.map(|layer| BASE64_STANDARD.encode(layer)), made.kept]));
        failures.extend(made.faults);
    }
    if let Some(first) = failures.first() {
        let cause = format!("the report lacks {} of its pictures; the first: {first}", failures.len());
        listener.warn(Error::new(ErrorKind::Input, cause))?;
    }
    Ok(Value::Array(vec![headers.into(), pictures.into()]))
}
