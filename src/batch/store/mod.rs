//! The output folder: maps, masks, rows and the record of a run.

pub mod disk;
pub mod downscaled;
mod earlier;
pub mod journal;
pub mod masks;
pub mod outputs;
pub mod results;
