//! Images, maps and cameras in memory: no tract, no files.

pub mod color;
pub mod frame;
pub mod geometry;
pub mod ignore;
pub mod inpaint;
pub mod map;
pub mod resize;
pub mod warp;
