//! What a data set is made from, beside its views.

use crate::batch::finished::Finished;
use crate::batch::input::own_masks::OwnMasks;
use crate::batch::settings::Settings;
use crate::io::Cameras;

pub struct Material<'a> {
    pub settings: &'a Settings,
    pub cameras: Option<&'a Cameras>,
    pub own_masks: &'a OwnMasks,
    /// Whether all images are resampled to pinhole cameras.
    pub undistorts: bool,
    /// Whether it holds the chosen views alone, even for a trainer that holds one out.
    pub is_exact: bool,
    pub threads: usize,
}

impl<'a> Material<'a> {
    pub fn of(run: &Finished<'a>) -> Material<'a> {
        let Finished { record, cameras, own_masks, products, threads, .. } = *run;
        Material {
            settings: &record.settings,
            cameras,
            own_masks,
            undistorts: products.undistort,
            is_exact: false,
            threads,
        }
    }
}
