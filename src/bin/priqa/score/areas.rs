//! `--roi` and `--ignore`: the parts of a query that the user singles out.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use priqa::IgnoreMask;

use super::companions::Companions;
use super::jobs::Job;
use crate::boxes::{RoiOptions, read_mask, read_shared_mask};

#[derive(Args)]
pub struct AreaOptions {
    #[command(flatten)]
    pub rois: RoiOptions,
    /// Leave out what is white in this image, or in a folder of them named as the queries are
    #[arg(long, value_name = "MASK")]
    pub ignore: Option<PathBuf>,
}

pub struct Areas {
    pub rois: RoiOptions,
    masks: Option<Companions>,
    /// The mask of all queries, read once.
    only: Option<IgnoreMask>,
}

impl Areas {
    pub fn new(options: &AreaOptions) -> Result<Areas> {
        let path = options.ignore.as_deref();
        let masks = path.map(Companions::new).transpose()?;
        let only = path.filter(|path| !path.is_dir()).map(read_shared_mask).transpose()?;
        Ok(Areas { rois: options.rois.clone(), masks, only })
    }

    pub fn mask_file(&self, job: &Job) -> Option<&Path> {
        self.masks.as_ref()?.of(job).ok()
    }

    pub fn mask(&self, job: &Job) -> Result<Option<IgnoreMask>> {
        match (&self.only, &self.masks) {
            (None, Some(masks)) => read_mask(masks.of(job)?).map(Some),
            (only, _) => Ok(only.clone()),
        }
    }
}
