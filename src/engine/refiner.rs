//! An engine's pixel stage: flow, pixel cues and the refinement network.

use priqa_kernels::raster::Cpu;
use priqa_kernels::simd::Level;

use super::reprojection::Reprojection;
use super::search::Found;
use crate::error::Result;
use crate::pixels::frame::Frame;
use crate::pixels::map::Map;
use crate::runtime::model::Model;
use crate::runtime::network::observer::Observer;
use crate::runtime::network::{Parsed, threads};
use crate::stages::align::{Alignment, CELLS, SIDE};
use crate::stages::flow::field_of;
use crate::stages::flow::picture::Picture;
use crate::stages::pixel_cues::{Pairing, PixelCues};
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
        let network = Parsed::from_onnx(graph.into(), None).and_then(Refinement::new).map_err(blame)?;
        Ok(PixelStage::Loaded(Refiner(network)))
    }
}

pub struct Refiner(Refinement);

impl Refiner {
    pub fn picture(frame: Frame) -> Picture {
        Picture::new(cpu(), frame)
    }

    /// The fidelity map. `found` starts with the most useful reference.
    pub(super) fn run(
        &self,
        query: Frame,
        found: &[Found],
        geometry: Option<&Reprojection>,
        quality: &Map,
        observer: &mut Observer,
    ) -> Result<Map> {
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
        let cues = PixelCues::new(cpu(), &Refiner::picture(query), pairings);
        let highest = |best: [f32; CELLS], found: &Found| {
            let theirs = found.matches.best();
            std::array::from_fn(|cell| best[cell].max(theirs[cell]))
        };
        let best_match = Map::new(SIDE, found.iter().fold([-1.0; CELLS], highest).into());
        self.0.run(cpu(), &cues, [quality, &best_match], observer)
    }
}
