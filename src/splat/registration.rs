//! Finds whether a splat lies where its cameras are, by drawing some of the photos' own views.

use std::path::Path;

use image::imageops;

use super::cloud::Splat;
use super::drawing::Style;
use super::photo::{DepthSketch, PosedPhoto, median};
use super::placement::{DATAPARSER_FILE, Placement};
use crate::error::{Error, ErrorKind, Result};

/// How many photos are drawn, and at what longer side.
pub const PHOTOS: usize = 8;
const SIDE: usize = 96;
/// The edges of a view and of its photo correlate at least this well.
const LEAST_MATCH: f32 = 0.3;

/// How a splat fits its photos.
#[derive(Clone, Copy)]
pub struct Registration {
    pub placement: Placement,
    /// The correlation of the edges, in the better views: the splat may have been trained on only some.
    pub likeness: f32,
    /// Black or white: what the photos show where the splat is empty.
    pub background: [f32; 3],
    /// The median depth of the views, in the cameras' unit.
    pub depth: f64,
}

impl Registration {
    pub fn is_sound(&self) -> bool {
        self.likeness >= LEAST_MATCH && self.depth > 0.0
    }

    pub fn fault(&self, splat: &Path) -> Option<Error> {
        let cause = format!(
            "drawn from the photos' own cameras, it does not match them (a likeness of {:.2}): its coordinates are not the \
             cameras', or it is of another scene",
            self.likeness.max(0.0)
        );
        let advice = format!(
            "nerfstudio and gsplat move and scale a scene, so give nerfstudio's {DATAPARSER_FILE} as `transform`, or train with \
             gsplat's --no-normalize-world-space"
        );
        (!self.is_sound()).then(|| Error::at(ErrorKind::Input, splat, cause).advise(advice))
    }
}

/// The correlation of two pictures' gradients. A square root keeps a few floaters' edges from deciding it.
fn edge_correlation(pictures: [&[f32]; 2], kept: &[u8], width: usize) -> f32 {
    let pairs = (0..kept.len()).flat_map(|at| [(at, at + 1), (at, at + width)]);
    let is_known =
        |&(at, next): &(usize, usize)| next % width >= at % width && kept[at] > 0 && kept.get(next) > Some(&0);
    let [both, first, second] = pairs.filter(is_known).fold([0.0; 3], |[both, first, second], (at, next)| {
        let [a, b] = pictures.map(|luma| luma[next] - luma[at]).map(|step| step / (step.abs() + 0.02).sqrt());
        [both + a * b, first + a * a, second + b * b]
    });
    both / (first * second).sqrt().max(1e-6)
}

fn try_placement(splat: &Splat, photos: &[&PosedPhoto], threads: usize) -> Result<Registration> {
    let (mut likenesses, mut depths, mut whiteness) = (vec![], vec![], 0.0);
    for photo in photos {
        let camera = photo.camera.shrunk_to(SIDE)?;
        let (width, height) = (camera.width() as u32, camera.height() as u32);
        let style = Style { background: [0.0; 3], shrinkage: 1.0, threads }.shrunk(&photo.camera, &camera);
        let drawn = splat.seen_by(&camera, style, |sorted| sorted.draw(0..camera.height(), &[]));
        let real = imageops::resize(&photo.pixels, width, height, imageops::Triangle);
        let real =
            Vec::from_iter(real.pixels().map(|pixel| pixel.0.iter().map(|&own| f32::from(own)).sum::<f32>() / 765.0));
        let kept = imageops::resize(&photo.kept, width, height, imageops::Nearest);
        let over = |level: f32| {
            Vec::from_iter(drawn.iter().map(|own| own.colour.iter().sum::<f32>() / 3.0 + level * (1.0 - own.coverage)))
        };
        let [black, white] = [0.0, 1.0].map(over);
        likenesses.push(f32::max(
            edge_correlation([&black, &real], &kept, width as usize),
            edge_correlation([&white, &real], &kept, width as usize),
        ));
        let known = (0..real.len()).filter(|&at| kept.as_raw()[at] > 0);
        whiteness += known.map(|at| (black[at] - real[at]).powi(2) - (white[at] - real[at]).powi(2)).sum::<f32>();
        depths.push(DepthSketch::new(&camera, &drawn, |pixel| splat.depth_of(pixel))?.median as f32);
    }
    likenesses.sort_by(|a, b| b.total_cmp(a));
    depths.retain(|&depth| depth > 0.0);
    Ok(Registration {
        placement: splat.placement,
        likeness: likenesses.get(photos.len() / 4).copied().unwrap_or(0.0),
        background: [f32::from(whiteness > 0.0); 3],
        depth: median(depths).unwrap_or(0.0).into(),
    })
}

/// Gives the splat the one of the `candidates` that fits best, or the first if none does.
pub fn register(
    splat: &mut Splat,
    candidates: &[Placement],
    photos: &[&PosedPhoto],
    threads: usize,
) -> Result<Registration> {
    let mut best: Option<Registration> = None;
    for &placement in candidates {
        splat.placement = placement;
        let own = try_placement(splat, photos, threads)?;
        best = best.filter(|best| best.likeness >= own.likeness).or(Some(own));
    }
    let best = best.expect("there is a candidate");
    splat.placement = if best.is_sound() { best.placement } else { candidates[0] };
    Ok(best)
}
