//! `transforms.json`, as nerfstudio, Instant NGP and the Blender scenes write it.

use std::path::{Path, PathBuf};

use super::entry::FrameKeys;
use super::parsing::at;
use super::view::{Lens, View};
use crate::error::{Error, ErrorKind, OrKind, Result, fail};

/// The views, and the cloud of points that the file names. Its paths are relative to `folder`.
pub fn read(text: &str, folder: &Path) -> Result<(Vec<View>, Option<PathBuf>)> {
    let mut top: FrameKeys = json5::from_str(text)
        .or_kind(ErrorKind::Input)
        .map_err(at("it is not a valid transforms.json or cameras.json"))?;
    let path = |text: &String| folder.join(text.replace('\\', "/"));
    // A frame that was lost whole may be written as `null` or `{}`.
    let is_there =
        |(index, frame): (usize, Option<FrameKeys>)| Some((index, frame.filter(|own| *own != FrameKeys::default())?));
    let frames = Vec::from_iter(std::mem::take(&mut top.frames).into_iter().enumerate().filter_map(is_there));
    // instant-ngp sorts the frames by name, and keeps the first `n_frames`.
    let mut names = vec![];
    if top.n_frames.is_some() {
        names.extend(frames.iter().map(|(_, frame)| frame.file_path.clone()));
    }
    names.sort();
    let first_cut = top.n_frames.and_then(|count| names.get(count as usize));
    let views = frames.into_iter().map(|(index, mut frame)| {
        let is_cut = first_cut.is_some_and(|first| frame.file_path >= *first);
        let Some(name) = frame.file_path.take() else { fail!(Input, "frames[{index}] has no file_path") };
        frame.inherit(&top);
        let depth = frame.depth_file_path.take().or(frame.depth_path.take());
        let depth = depth.filter(|_| top.enable_depth_loading != Some(false));
        let [mask, depth] = [frame.mask_path.take(), depth].map(|text| text.as_ref().map(path));
        let integer_depth_scale = frame.integer_depth_scale.filter(|scale| scale.is_normal() && *scale > 0.0);
        let lens = if is_cut { Err(Error::new(ErrorKind::Input, "n_frames leaves it out")) } else { lens(frame) };
        let mut view = View::new(&name, lens).map_err(at(format_args!("frames[{index}]")))?;
        (view.mask, view.depth, view.integer_depth_scale) = (mask, depth, integer_depth_scale);
        view.unmet_key = top.unmet_key();
        Ok(view)
    });
    Ok((views.collect::<Result<_>>()?, top.ply_file_path.as_ref().map(path)))
}

fn lens(frame: FrameKeys) -> Result<Lens> {
    match frame.size() {
        Some(size) => frame.camera(size).map(Box::new).map(Lens::Sized),
        // Any size shows whether the other keys are valid.
        None => frame.camera([1, 1]).map(|_| Lens::Unsized(Box::new(frame))),
    }
}
