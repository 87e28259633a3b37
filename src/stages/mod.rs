//! The steps of the pipeline, with plain data in and out. `engine` wires them together.

pub mod align;
pub mod appearance;
pub mod backbone;
pub mod capture;
pub mod completion;
pub mod correspondences;
pub mod cues;
pub mod flow;
pub mod likeness;
pub mod merit;
pub mod partial;
pub mod pose;
pub mod preprocess;
pub mod refinement;
pub mod regions;
pub mod truth;
pub mod vantage;
