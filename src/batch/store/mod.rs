//! The output folder: maps, masks, rows and the record of a run.

pub mod disk;
pub mod downscaled;
pub mod earlier;
pub mod inheritance;
pub mod journal;
pub mod ledger;
pub mod masks;
mod migration;
pub mod outputs;
pub mod page;
pub mod results;
pub mod scene_masks;
pub mod survey;
pub mod tensors;
