//! The publisher's weights in int8, kept among the Hugging Face assets. Making them takes time, and four times their memory.

use std::path::PathBuf;

use super::{hub, packed};
use crate::error::Result;
use crate::files;
use crate::runtime::network::weights::Weights;

/// It changes with the way of rounding.
const NAME: &str = "dinov2-small-int8-1.priqa";

fn path() -> Option<PathBuf> {
    Some(hub::variable("HF_ASSETS_CACHE").or_else(|| Some(hub::home()?.join("assets")))?.join("priqa").join(NAME))
}

/// A copy that is damaged is made again, and one that cannot be written is done without.
pub fn get_or_make(make: impl FnOnce() -> Result<Weights>) -> Result<Weights> {
    let Some(path) = path() else { return make() };
    if let Ok(Ok((weights, _))) = files::open(&path).map(|(file, len)| packed::read(file, len)) {
        return Ok(weights);
    }
    let weights = make()?;
    files::write_whole(&path, |writer| packed::write(&weights, writer)).ok();
    Ok(weights)
}
