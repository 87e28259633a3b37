//! Makes the report's pictures, each as large as its share of the page allows.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::codecs::jpeg::JpegEncoder;
use image::{ExtendedColorType, GrayImage};
use priqa_kernels::simd::Level;
use serde_json::{Value, json};

use crate::batch::events::{Halt, Listener, Phase};
use crate::batch::pool;
use crate::batch::row::rounded;
use crate::error::{Error, ErrorKind, Result};
use crate::io::Image;
use crate::io::loss_mask::read_loss_mask;
use crate::pixels::frame::{Frame, PixelFormat};
use crate::pixels::resize::Resizer;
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

fn resized(frame: Frame, [width, height]: [u32; 2]) -> Vec<[u8; 4]> {
    let size = [width as usize, height as usize];
    Resizer::with_limit(Level::chosen(), size, [frame.width(), frame.height()], 1).resize(frame).into()
}

fn photo(image: &Image, bytes: usize) -> Option<Jpeg> {
    let size = [image.width(), image.height()].map(|side| side as u32);
    let longest = size[0].max(size[1]);
    let fitted = |side: u32| size.map(|own| (own * side.min(longest) / longest).max(1));
    // Hardly any photo takes less than a byte for ten pixels.
    let mut sizes = Vec::from_iter(
        PHOTO_SIDES.map(fitted).into_iter().filter(|[width, height]| (width * height) as usize <= 10 * bytes),
    );
    sizes.dedup();
    sizes.into_iter().find_map(|size @ [width, height]| {
        let (rgb, mut header) =
            (Vec::from_iter(resized(image.frame(), size).into_iter().map(|[r, g, b, _]| [r, g, b])), vec![]);
        JpegEncoder::new_with_quality(&mut header, QUALITY)
            .encode(rgb.as_flattened(), width, height, ExtendedColorType::Rgb8)
            .ok()?;
        let body = header.split_off(header.windows(2).rposition(|marker| marker == b"\xff\xda")?);
        (body.len() <= bytes).then_some(Jpeg { header, body })
    })
}

fn square(image: &GrayImage, side: u32) -> Vec<u8> {
    let frame =
        Frame::new(image, image.width() as usize, image.height() as usize, PixelFormat::Gray).ok().filter(|_| side > 0);
    frame.map_or(vec![], |frame| resized(frame, [side; 2]).into_iter().map(|pixel| pixel[0]).collect())
}

fn merits(quality: &[u8], fidelity: &[u8]) -> Vec<u8> {
    let share = |level: &u8| f32::from(*level) / 255.0;
    quality
        .iter()
        .zip(fidelity)
        .map(|(quality, fidelity)| (255.0 * merit(share(quality), Some(share(fidelity))) + 0.5) as u8)
        .collect()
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
            let layers = [quality, fidelity, mask];
            let sides = layers.iter().flatten().map(|layer| layer.width().min(layer.height()));
            let side = sides.fold(((bytes / PARTS).isqrt() as u32).min(MAX_MAP_SIDE), u32::min);
            let [quality, fidelity, mask] = layers.map(|layer| layer.map_or(vec![], |layer| square(&layer, side)));
            made.layers = match fidelity.is_empty() {
                // The quality is then the merit, and the page needs it once.
                true => [quality, vec![], fidelity, mask],
                false => [merits(&quality, &fidelity), quality, fidelity, mask],
            };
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
