//! From the alignments to the refinement network's inputs.

use priqa_kernels::raster::Cpu;
use priqa_kernels::simd::Level;

use super::disagreement::distance;
use super::query::Query;
use super::reprojection::Reprojection;
use super::search::Aligned;
use crate::error::Result;
use crate::pixels::map::Map;
use crate::runtime::network::threads;
use crate::stages::align::{Alignment, CELLS, SIDE};
use crate::stages::correspondences::{Correspondence, Correspondences, Guess, MOST_REFERENCES};
use crate::stages::cues::PixelCues;
use crate::stages::flow::working_image::{Pyramid, WorkingImage};
use crate::stages::flow::{Grid, field_of};
use crate::stages::pose::{PoseCheck, PoseVerdict};
use crate::stages::refinement::Inputs;

/// The flow finds a place that is up to this many cells from its guess.
const REACH: f32 = 1.5;

pub fn cpu() -> Cpu {
    Cpu { level: Level::chosen(), threads: threads::available() }
}

/// With cameras, there is also what the pose check measured. `found` starts with the most useful reference.
pub fn inputs(
    query: &Query,
    found: &[Aligned],
    geometry: Option<&Reprojection>,
    quality: &Map,
) -> Result<(Inputs, Option<PoseVerdict>)> {
    let (cpu, chosen) = (cpu(), &found[..found.len().min(MOST_REFERENCES)]);
    let pixels = WorkingImage::with_side(cpu, query.frame, query.judged_side).pyramid(cpu);
    let correspondences = Correspondences::new(cpu, &pixels, &guesses(chosen, geometry)?);
    let pose = check_pose(cpu, query, &pixels, chosen, &correspondences);
    let cues = PixelCues::new(cpu, &pixels, correspondences);
    Ok((Inputs::new(&cues, pose.as_ref(), [quality, &best_match(found)])?, pose.map(|check| check.verdict)))
}

/// The cameras' grid, unless the features plainly put the query elsewhere: the pose check needs the true matches.
fn first_grid(found: &Aligned) -> Grid {
    let Alignment { grid, mask, confidence } = &found.alignment;
    // Flow would follow a mirrored alignment, and find every pixel sound.
    if found.alignment.is_mirrored() {
        return found.by_cameras.unwrap_or_else(Alignment::unmoved_grid);
    }
    let Some(by_cameras) = found.by_cameras else { return *grid };
    let vote = |cell: usize| mask[cell] * confidence[cell] * (distance(grid[cell], by_cameras[cell]) - REACH).signum();
    if found.believed && (0..CELLS).map(vote).sum::<f32>() > 0.0 { *grid } else { by_cameras }
}

fn guess<'a>(found: &Aligned<'a>, grid: Grid) -> Guess<'a> {
    let image = found.reference.image.as_ref().expect("an engine with a pixel stage keeps each reference's image");
    Guess { camera: found.reference.camera, ..Guess::new(image, grid) }
}

fn guesses<'a>(chosen: &[Aligned<'a>], geometry: Option<&Reprojection>) -> Result<Vec<Guess<'a>>> {
    let surface = geometry.map(Reprojection::fine_surface).transpose()?;
    let guesses = chosen.iter().map(|found| {
        let grid = first_grid(found);
        let by_depth = geometry.zip(surface.as_ref());
        let field = by_depth.map(|(geometry, surface)| geometry.field(surface, found.index, &field_of(&grid)));
        Guess { field, ..guess(found, grid) }
    });
    Ok(guesses.collect())
}

/// Each cell's highest cosine with any cell of any reference.
fn best_match(found: &[Aligned]) -> Map {
    let mut best = [-1.0f32; CELLS];
    for found in found {
        best.iter_mut().zip(found.matches.best()).for_each(|(best, own)| *best = best.max(own));
    }
    Map::new(SIDE, best.into())
}

/// `None` without cameras.
fn check_pose(
    cpu: Cpu,
    query: &Query,
    pixels: &Pyramid,
    chosen: &[Aligned],
    correspondences: &Correspondences,
) -> Option<PoseCheck> {
    let (camera, side) = (query.camera?, query.frame.width().max(query.frame.height()));
    let check = |each: &[&Correspondence]| PoseCheck::new(cpu, &camera, each, side, query.ignore);
    // Matches that follow a mirrored grid prove the mirror.
    let in_mirror = |found, grid| Correspondence::new(cpu, pixels, &Guess { is_mirrored: true, ..guess(found, grid) });
    let mirrors =
        chosen.iter().map(|found| found.alignment.is_mirrored().then(|| in_mirror(found, found.alignment.grid)));
    let mirrors = Vec::from_iter(mirrors);
    let each = mirrors.iter().zip(&correspondences.0).map(|(mirror, plain)| mirror.as_ref().unwrap_or(plain));
    check(&Vec::from_iter(each)).or_else(|| {
        // The features of a nearly symmetric scene align its mirror image as if it were none.
        let first =
            chosen.first().filter(|first| !first.alignment.is_mirrored() && first.reference.camera.is_some())?;
        let flipped = std::array::from_fn(|cell| first.alignment.grid[cell - cell % SIDE + (SIDE - 1 - cell % SIDE)]);
        check(&[&in_mirror(first, flipped)])
    })
}
