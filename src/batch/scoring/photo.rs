//! Reads and prepares one reference.

use std::sync::Arc;

use crate::batch::input::files::InputFiles;
use crate::batch::input::own_masks;
use crate::batch::settings::Background;
use crate::engine::references::References;
use crate::engine::scorer::Scorer;
use crate::error::{Error, Result};
use crate::files::seen::Seen;
use crate::io::Image;
use crate::pixels::geometry::Camera;
use crate::pixels::ignore::IgnoreMask;
use crate::stages::likeness::Sketch;

/// What lies around a cut-out object.
#[derive(Clone, Copy, PartialEq)]
pub enum Backdrop {
    Black,
    White,
    /// The query shows its surroundings, which the reference says nothing of.
    Unknown,
}

impl Backdrop {
    /// What references are first prepared with.
    pub fn usual(background: Background) -> Backdrop {
        if background == Background::White { Backdrop::White } else { Backdrop::Black }
    }

    pub fn lay(self, image: Image) -> Image {
        if self == Backdrop::White { image.over_white() } else { image }
    }
}

/// Equal only for images with the same pixels.
#[derive(PartialEq)]
pub struct Checksum([usize; 2], u128);

impl Checksum {
    pub fn of(image: &Image) -> Checksum {
        Checksum([image.width(), image.height()], twox_hash::XxHash3_128::oneshot(image.pixels()))
    }
}

/// One prepared reference, and what a run knows about it.
pub struct Photo {
    pub prepared: References,
    pub file: Arc<Seen>,
    pub masks: Vec<Seen>,
    pub size: [usize; 2],
    pub checksum: Checksum,
    pub sketch: Arc<Sketch>,
    /// What its masks and its alpha hide.
    pub hidden: Option<IgnoreMask>,
    /// With cameras: its own, or why the one of its name does not fit it.
    pub camera: Option<Result<Camera>>,
    pub has_alpha: bool,
    pub is_on_white: bool,
    /// Whether another [`Backdrop`] would change it.
    pub shows_backdrop: bool,
}

/// A file that was only touched or copied anew is still the same photo.
fn read_again(file: &Seen, backdrop: Backdrop) -> Result<Vec<u8>> {
    let (now, image) = (Seen::image(&file.path), Image::open(&file.path)?);
    now.check()?;
    if now.digest() == file.digest() { Ok(backdrop.lay(image).frame().to_rgb()) } else { Err(file.changed()) }
}

impl Photo {
    pub fn prepare(scorer: &mut Scorer, file: Arc<Seen>, inputs: &InputFiles, backdrop: Backdrop) -> Result<Photo> {
        let mask_files = inputs.masks_of(&file.path);
        let masks = Vec::from_iter(mask_files.iter().map(|mask| Seen::image(&mask.path)));
        let image = Image::open(&file.path)?;
        let size = [image.width(), image.height()];
        let kept = own_masks::kept(&mask_files, &image).map_err(|error| error.within(&file.path))?;
        let kept = kept.map(|kept| own_masks::resized(kept, (size[0] as u32, size[1] as u32)));
        masks.iter().chain([&*file]).try_for_each(Seen::check)?;

        let (checksum, has_alpha, is_on_white) = (Checksum::of(&image), image.has_alpha(), image.is_on_white());
        let shows_backdrop = has_alpha || kept.as_ref().is_some_and(|kept| image.is_cut_out_by(kept));
        let hidden = image.hidden_with(kept.as_ref(), backdrop != Backdrop::Unknown);
        let image = backdrop.lay(image);
        let camera = match inputs.cameras.as_ref().map(|cameras| cameras.find(&file.path)) {
            Some(Ok(view)) => Some(view.camera_of(&image).map_err(|error| error.within(&file.path))),
            // Only depth needs every reference to have a camera, and the plan has warned of the others.
            Some(Err(error)) if inputs.depths.is_some() => Some(Err(error)),
            _ => None,
        };
        if let Some(Err(error)) = camera.as_ref().filter(|_| inputs.depths.is_some()) {
            return Err(Error::clone(error));
        }
        let prepared = match camera.clone().and_then(Result::ok) {
            Some(camera) if inputs.defers_references => {
                let file = file.clone();
                scorer.prepare_later(image.frame(), camera, hidden.clone(), move || read_again(&file, backdrop))
            }
            camera => scorer.prepare_masked(image.frame(), camera, hidden.as_ref())?,
        };
        Ok(Photo {
            sketch: prepared.sketch(),
            prepared,
            file,
            masks,
            size,
            checksum,
            hidden,
            camera,
            has_alpha,
            is_on_white,
            shows_backdrop,
        })
    }

    pub fn camera(&self) -> Option<Camera> {
        self.camera.as_ref()?.as_ref().ok().copied()
    }

    pub fn longer_side(&self) -> usize {
        self.size[0].max(self.size[1])
    }
}
