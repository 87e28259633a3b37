//! An engine's pixel stage: flow, pixel cues, the refinement network and the pose check.

use priqa_kernels::raster::Cpu;
use priqa_kernels::simd::Level;

use super::query::Query;
use super::reprojection::Reprojection;
use super::search::Found;
use crate::error::Result;
use crate::pixels::frame::Frame;
use crate::pixels::map::Map;
use crate::runtime::model::Model;
use crate::runtime::network::observer::Observer;
use crate::runtime::network::{Parsed, threads};
use crate::stages::align::{Alignment, CELLS, SIDE};
use crate::stages::flow::picture::Picture;
use crate::stages::flow::{Flow, Places, field_of};
use crate::stages::pixel_cues::{Pairing, PixelCues};
use crate::stages::pose::{PoseCheck, PoseVerdict, Witness};
use crate::stages::refinement::Refinement;

pub(super) fn cpu() -> Cpu {
    Cpu { level: Level::chosen(), threads: threads::available() }
}

pub enum PixelStage {
    Loaded(Refiner),
    /// The engine is fast.
    LeftOut,
    /// The model is of version 1.
    Absent,
}

impl PixelStage {
    pub fn of_model(model: &Model, fast: bool) -> Result<PixelStage> {
        let Some(graph) = model.refinement_graph() else { return Ok(PixelStage::Absent) };
        if fast {
            return Ok(PixelStage::LeftOut);
        }
        let blame = |error| model.blame(error).advise("if a newer priqa packed it, pack it again with this one");
        let network = Parsed::from_model(graph).and_then(Refinement::new).map_err(blame)?;
        Ok(PixelStage::Loaded(Refiner(network)))
    }
}

pub struct Refiner(Refinement);

pub(super) struct Refined {
    pub fidelity: Map,
    pub pose: Option<PoseVerdict>,
}

impl Refiner {
    pub fn picture(frame: Frame) -> Picture {
        Picture::new(cpu(), frame)
    }

    /// `found` starts with the most useful reference.
    pub(super) fn run(
        &self,
        query: &Query,
        found: &[Found],
        geometry: Option<&Reprojection>,
        quality: &Map,
        observer: &mut Observer,
    ) -> Result<Refined> {
        let surface = geometry.map(Reprojection::fine_surface).transpose()?;
        let unmoved = Alignment::unmoved_grid();
        let pairings = found.iter().filter_map(|found| {
            let reference = found.reference.picture.as_ref()?;
            // Flow would follow a mirrored alignment, and find every pixel sound.
            let grid = if found.alignment.is_mirrored() { &unmoved } else { &found.alignment.grid };
            let guess = geometry.zip(surface.as_ref());
            let guess = guess.map(|(geometry, surface)| geometry.field(surface, found.index, &field_of(grid)));
            Some(Pairing { reference, grid, guess })
        });
        let picture = Picture::with_side(cpu(), query.frame, query.judged_side);
        let cues = PixelCues::new(cpu(), &picture, pairings);
        let highest = |best: [f32; CELLS], found: &Found| {
            let theirs = found.matches.best();
            std::array::from_fn(|cell| best[cell].max(theirs[cell]))
        };
        let best_match = Map::new(SIDE, found.iter().fold([-1.0; CELLS], highest).into());
        let fidelity = self.0.run(cpu(), &cues, [quality, &best_match], observer)?;
        Ok(match check_pose(query, &picture, found, cues.flows) {
            Some(check) => Refined { fidelity: check.mark(&fidelity), pose: Some(check.verdict) },
            None => Refined { fidelity, pose: None },
        })
    }
}

/// `None` without cameras. `flows` are those to the first of `found`.
fn check_pose(query: &Query, picture: &Picture, found: &[Found], flows: Vec<Flow>) -> Option<PoseCheck> {
    let (width, height) = (query.frame.width(), query.frame.height());
    let camera = query.camera?;
    let check = |witnesses: &[Witness]| PoseCheck::new(cpu(), &camera, witnesses, width.max(height), query.ignore);
    // Matches that follow a mirrored grid prove the mirror.
    let in_mirror = |Found { reference, .. }: &Found, grid: &Places| {
        let (camera, own) = (reference.camera?, picture.pyramid(cpu()));
        let theirs = reference.picture.as_ref()?.pyramid_like(cpu(), own.lattice());
        Some(Witness { camera, flow: Flow::new(cpu(), &own, &theirs, grid, None), mirrored: true })
    };
    let witness = |(found, flow): (&Found, Flow)| match found.alignment.is_mirrored() {
        true => in_mirror(found, &found.alignment.grid),
        false => Some(Witness { camera: found.reference.camera?, flow, mirrored: false }),
    };
    check(&Vec::from_iter(found.iter().zip(flows).filter_map(witness))).or_else(|| {
        // The features of a nearly symmetric scene align its mirror image as if it were none.
        let first = found.first().filter(|first| !first.alignment.is_mirrored())?;
        let flipped = std::array::from_fn(|cell| first.alignment.grid[cell - cell % SIDE + (SIDE - 1 - cell % SIDE)]);
        check(&[in_mirror(first, &flipped)?])
    })
}
