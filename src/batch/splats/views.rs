//! Draws a splat's views, scores them, and carries their merit back.

use std::path::{Path, PathBuf};

use super::folder::Folder;
use super::scene::Scene;
use crate::batch::events::{Halt, Listener, Phase};
use crate::batch::pool;
use crate::batch::report::Layers;
use crate::batch::row::Row;
use crate::batch::scoring::describing::measures;
use crate::batch::scoring::references::Photos;
use crate::batch::scoring::worker::Worker;
use crate::batch::spelling::spelled;
use crate::engine::query::Query;
use crate::error::Result;
use crate::io::{Image, write_frame_png, write_map_png};
use crate::pixels::geometry::Depth;
use crate::splat::Splat;
use crate::splat::places::Merits;
use crate::splat::poses::Candidate;

/// The side of a map that only the report will read.
const MAP_SIDE: usize = 128;
/// The longer side at which a view's depth is kept. The pixel stage reads less.
const DEPTH_SIDE: usize = 192;

/// Below a splat's folder.
pub fn view_name(number: usize) -> PathBuf {
    format!("views/{number:04}.png").into()
}

/// The maps of the row at `index`.
pub fn layers(scratch: &Path, index: usize) -> Layers {
    let [quality, fidelity] = ["quality", "fidelity"].map(|kind| scratch.join(format!("{kind}-{index}.png")));
    Layers { quality, fidelity: Some(fidelity), mask: None, mask_is_alpha: false }
}

fn thinned(depth: &Depth) -> Result<Depth> {
    let step = depth.width().max(depth.height()).div_ceil(DEPTH_SIDE);
    let [width, height] = [depth.width(), depth.height()].map(|side| side.div_ceil(step));
    let nearest = |at: usize, from: usize, to: usize| (2 * at + 1) * to / (2 * from);
    let value = |at: usize| {
        depth.values()
            [nearest(at / width, height, depth.height()) * depth.width() + nearest(at % width, width, depth.width())]
    };
    Depth::new((0..width * height).map(value).collect(), width, height)
}

/// What the views of all splats are made with.
pub struct Studio<'a> {
    pub poses: &'a [Candidate],
    pub references: &'a Photos,
    pub workers: Vec<Worker>,
    pub folder: &'a Folder,
    /// For the maps of a report.
    pub scratch: Option<&'a Path>,
}

impl Studio<'_> {
    /// The rows of the splat at `index`, whose views go below `subfolder`, and what they say of its Gaussians.
    pub fn judge(
        &mut self,
        (scene, splat, index): (&Scene, &Splat, usize),
        subfolder: &Path,
        listener: &mut Listener,
    ) -> Result<(Vec<Row>, Merits), Halt> {
        let (&mut Studio { poses, references, folder, scratch, .. }, style) = (&mut *self, scene.style(index));
        let (numbers, name) = (Vec::from_iter(0..poses.len()), |number| subfolder.join(view_name(number)));
        let depths = scene.painter.each(&numbers, Phase::Drawing, listener, |&number| {
            let Candidate { camera, anchor } = &poses[number];
            let render = splat.draw(camera, style.shrunk(anchor, camera))?;
            folder.write(name(number), |file| write_frame_png(file, render.image.frame()))?;
            thinned(&render.depth)
        })?;
        let scored = pool::map(&mut self.workers, &numbers, Phase::Scoring, listener, |worker, &number| {
            let (image, place) = (Image::open(folder.path(name(number)))?, index * poses.len() + number);
            let query = Query::new(image.frame()).camera(poses[number].camera).depth(&depths[number]);
            let assessment = worker.scorer.assess(query, &references.references)?;
            if let Some(Layers { quality, fidelity, .. }) = scratch.map(|scratch| layers(scratch, place)) {
                let maps = [(quality, assessment.map())].into_iter().chain(fidelity.zip(assessment.fidelity_map()));
                maps.into_iter().try_for_each(|(file, map)| write_map_png(file, map, MAP_SIDE, MAP_SIDE))?;
            }
            let reference = Some(spelled(&references.each[assessment.reference()].file.path));
            // A view that we drew has its camera's pose.
            let row = Row {
                query: spelled(name(number)),
                reference,
                index: place,
                pose_error: None,
                wrong_pose: None,
                ..measures(&assessment)
            };
            Ok((row, assessment.merit_map().into_owned()))
        })?;
        let mut merits = Merits::new(splat);
        scene.painter.each(&numbers, Phase::Tracing, listener, |&number| {
            merits.add(splat, [&poses[number].camera, &poses[number].anchor], &scored[number].1, style)
        })?;
        Ok((scored.into_iter().map(|(row, _)| row).collect(), merits))
    }
}
