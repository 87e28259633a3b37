//! `transforms.json`, as nerfstudio, Instant NGP and the Blender scenes write it.

use std::io::Read;

use super::entry::Entry;
use super::parsing::{at, check_count};
use super::view::{Lens, View};
use crate::error::{ErrorKind, OrKind, Result, fail};

pub fn views(mut reader: impl Read) -> Result<Vec<View>> {
    let mut bytes = vec![];
    reader.read_to_end(&mut bytes).or_kind(ErrorKind::Input)?;
    let Ok(text) = str::from_utf8(&bytes) else { fail!(Input, "it is not UTF-8 text; a transforms.json must be") };
    // An object takes hundreds of bytes once parsed, however short it is here.
    check_count(bytes.iter().filter(|&&byte| byte == b'{').skip(1).count() as u64)?;
    let top = serde_json::from_str(text.trim_start_matches('\u{feff}')).or_kind(ErrorKind::Input);
    let mut top: Entry = top.map_err(at("it is not a valid transforms.json"))?;
    let views = std::mem::take(&mut top.frames).into_iter().enumerate().map(|(index, mut frame)| {
        let Some(name) = frame.file_path.take() else { fail!(Input, "frames[{index}] has no file_path") };
        frame.inherit(&top);
        lens(frame).and_then(|lens| View::new(&name, lens)).map_err(at(format_args!("frames[{index}] ({name:.200})")))
    });
    views.collect()
}

fn lens(frame: Entry) -> Result<Lens> {
    match frame.size() {
        Some(size) => frame.camera(size).map(Box::new).map(Lens::Sized),
        // Any size shows whether the other keys are valid.
        None => frame.camera([1, 1]).map(|_| Lens::Unsized(Box::new(frame))),
    }
}
