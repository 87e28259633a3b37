//! The steps of the pipeline, with plain data in and out. `engine` wires them together.

pub mod align;
pub mod appearance;
pub mod backbone;
pub mod completion;
pub mod partial;
pub mod preprocess;
pub mod regions;
