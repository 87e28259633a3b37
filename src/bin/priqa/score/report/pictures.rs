//! Makes the report's pictures, each as large as its share of the page allows.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use image::codecs::jpeg::JpegEncoder;
use image::{ImageBuffer, Luma, Rgb, imageops};
use priqa::io::Image;
use serde_json::{Value, json};

use crate::score::finish::Finished;
use crate::score::pool;
use crate::score::progress::Progress;

const PHOTO_SIDES: [u32; 13] = [512, 384, 288, 216, 160, 120, 88, 64, 48, 40, 32, 24, 16];
const MAX_MAP_SIDE: u32 = 48;
const QUALITY: u8 = 60;
/// What a picture costs beside its own bytes.
const ENTRY_BYTES: usize = 10;

#[derive(Clone, Copy)]
pub enum Subject {
    Photo,
    Map,
}

pub struct Task {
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

fn map(image: &Image, bytes: usize) -> Option<Picture> {
    let (width, height) = (image.width() as u32, image.height() as u32);
    let side = Some((bytes.isqrt() as u32).min(MAX_MAP_SIDE).min(width).min(height)).filter(|&side| side > 0)?;
    let whole = ImageBuffer::<Luma<u8>, _>::from_raw(width, height, image.pixels())?;
    Some(Picture { header: vec![], body: imageops::thumbnail(&whole, side, side).into_raw() })
}

/// The pictures within `budget` bytes of JSON: for each, its header's place and its body, or null.
pub fn make(tasks: &[Task], budget: usize, run: &Finished) -> Result<Value> {
    let weights: u64 = tasks.iter().map(|task| task.weight as u64).sum();
    let progress = Progress::new("report", tasks.len(), run.options.quiet);
    let make_one = |_: &mut (), task: &Task| {
        let text = (budget as u64 * task.weight as u64 / weights) as usize;
        let bytes = text.saturating_sub(ENTRY_BYTES) * 3 / 4;
        let picture = match task.subject {
            Subject::Photo => Image::open(&task.file).map(|image| photo(&image, bytes)),
            Subject::Map => Image::open_gray(&task.file).map(|image| map(&image, bytes)),
        };
        progress.advance();
        Ok(picture)
    };
    let (mut headers, mut places, mut pictures, mut failures) = (vec![], HashMap::new(), vec![], vec![]);
    pool::in_order(&mut vec![(); run.threads], tasks, make_one, |picture| {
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
        Ok(())
    })
    .context("cannot make the report's pictures")?;
    progress.clear();
    if let Some(first) = failures.first() {
        crate::console::note(format_args!("the report lacks {} of its pictures; the first: {first}", failures.len()));
    }
    Ok(Value::Array(vec![headers.into(), pictures.into()]))
}
