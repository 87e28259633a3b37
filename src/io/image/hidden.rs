//! What a photo's alpha or mask hides. Around a cut-out object that is empty space; elsewhere it is unknown.

use std::path::Path;

use image::GrayImage;

use super::{Image, is_black, is_white};
use crate::error::{Error, ErrorKind, Result};
use crate::pixels::frame::{Frame, PixelFormat};
use crate::pixels::ignore::IgnoreMask;

/// A mask whose white is left out. `warn` hears of one that has none.
pub fn read_ignore_mask(file: &Path, warn: impl FnOnce(Error)) -> Result<IgnoreMask> {
    let image = Image::open(file)?;
    if image.pixels().iter().all(|&value| value == 0) {
        let warning = Error::new(ErrorKind::Input, format!("{} is black, so nothing is left out", file.display()));
        warn(warning.advise("paint what is to be ignored white"));
    }
    IgnoreMask::new(image.frame()).map_err(|error| error.in_file(file))
}

impl Image {
    /// Whether half of its border is transparent.
    pub(crate) fn is_cut_out(&self) -> bool {
        self.border_quarters_where(|at| !self.is_opaque(at)) >= 2
    }

    /// Whether `kept`, a mask of its size, hides half of its border, and that is black or white.
    pub(crate) fn is_cut_out_by(&self, kept: &GrayImage) -> bool {
        let is_plain = |at: usize| is_black(self.colour(at)) || is_white(self.colour(at));
        self.border_quarters_where(|at| kept.as_raw()[at] == 0 && is_plain(at)) >= 2
    }

    /// What its alpha hides, for [`Scorer::prepare_masked`](crate::Scorer::prepare_masked). Nothing is hidden around a
    /// cut-out object, where half of the border is transparent: that is empty space.
    pub fn hidden(&self) -> Option<IgnoreMask> {
        self.hidden_with(None, true)
    }

    /// What its alpha hides together with `kept`, a mask of its size. `None` if that is nothing, or everything.
    pub(crate) fn hidden_with(&self, kept: Option<&GrayImage>, cut_outs_are_empty: bool) -> Option<IgnoreMask> {
        let alpha_hides = self.has_alpha() && !(cut_outs_are_empty && self.is_cut_out());
        let kept = kept.filter(|kept| !(cut_outs_are_empty && self.is_cut_out_by(kept)));
        if !alpha_hides && kept.is_none() {
            return None;
        }
        let is_hidden = |at| (alpha_hides && !self.is_opaque(at)) || kept.is_some_and(|kept| kept.as_raw()[at] == 0);
        let hidden = Some(self.plane(|at| u8::from(is_hidden(at)))).filter(|hidden| hidden.contains(&1))?;
        IgnoreMask::new(Frame::new(&hidden, self.width, self.height, PixelFormat::Gray).ok()?).ok()
    }
}
