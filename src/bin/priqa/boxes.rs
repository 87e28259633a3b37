//! The user's boxes and masks, and boxes as they are printed.

use std::path::Path;

use anyhow::{Context, Result};
use clap::Args;
use priqa::io::Image;
use priqa::{Assessment, IgnoreMask, Region};
use serde::{Deserialize, Serialize};

use crate::console;

#[derive(Args, Clone)]
pub struct RoiOptions {
    /// Also score this box, in pixels from the top left corner; may be repeated
    #[arg(long, value_name = "X,Y,W,H", value_parser = roi)]
    pub roi: Vec<[usize; 4]>,
}

fn roi(text: &str) -> Result<[usize; 4], &'static str> {
    let numbers: Option<Vec<usize>> = text.split(',').map(|number| number.trim().parse().ok()).collect();
    let roi = numbers.and_then(|numbers| <[usize; 4]>::try_from(numbers).ok()).filter(|&[_, _, w, h]| w > 0 && h > 0);
    roi.ok_or("expected four whole numbers with a width and a height above 0, such as 40,0,320,200")
}

impl RoiOptions {
    pub fn score(&self, assessment: &Assessment) -> priqa::Result<Vec<Scored>> {
        self.roi.iter().map(|&[x, y, width, height]| Ok(Scored::from(&assessment.roi(x, y, width, height)?))).collect()
    }
}

pub fn read_mask(path: &Path) -> Result<IgnoreMask> {
    mask_of(&Image::open(path)?, path)
}

/// The one mask of a whole run, which is a mistake if it is empty.
pub fn read_shared_mask(path: &Path) -> Result<IgnoreMask> {
    let image = Image::open(path)?;
    if image.pixels().iter().all(|&value| value == 0) {
        let file = path.display();
        console::note(format_args!(
            "warning: {file} is black, so nothing is left out; paint what is to be ignored white"
        ));
    }
    mask_of(&image, path)
}

fn mask_of(image: &Image, path: &Path) -> Result<IgnoreMask> {
    IgnoreMask::new(image.frame()).with_context(|| path.display().to_string())
}

/// An entry of `regions` or `rois`. The field names are a stable interface.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize)]
pub struct Scored {
    pub x: usize,
    pub y: usize,
    pub width: usize,
    pub height: usize,
    pub score: f64,
}

impl From<&Region> for Scored {
    fn from(&Region { x, y, width, height, score, .. }: &Region) -> Self {
        Scored { x, y, width, height, score: rounded(score, 6) }
    }
}

impl std::fmt::Display for Scored {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{},{},{},{}: {:.3}", self.x, self.y, self.width, self.height, self.score)
    }
}

pub fn rounded(value: f32, decimals: i32) -> f64 {
    (value as f64 * 10f64.powi(decimals)).round() / 10f64.powi(decimals)
}
