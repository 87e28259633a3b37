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
use crate::stages::align::{CELLS, SIDE};
use crate::stages::flow::field_of;
use crate::stages::flow::picture::Picture;
use crate::stages::pixel_cues::{Pairing, PixelCues};
use crate::stages::refinement::Refinement;

pub(super) fn cpu() -> Cpu {
    Cpu { level: Level::chosen(), threads: threads::available() }
}

pub struct Refiner(Refinement);

impl Refiner {
    /// `None` for a model that has no refinement network.
    pub fn of_model(model: &Model) -> Result<Option<Refiner>> {
        let load = |bytes: &[u8]| Parsed::from_onnx(bytes.into(), None).and_then(Refinement::new).map(Refiner);
        let blame = |error| model.blame(error).advise("if a newer priqa packed it, pack it again with this one");
        model.refinement_graph().map(load).transpose().map_err(blame)
    }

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
        let pairings = found.iter().filter_map(|found| {
            let (reference, grid) = (found.reference.picture.as_ref()?, &found.alignment.grid);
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
