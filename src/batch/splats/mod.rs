//! The jobs that start from a splat.

mod folder;
pub mod inspect;
pub mod jobs;
mod plan_view;
pub mod render;
mod scene;
mod views;
