//! Judges a frame of a capture by its *witnesses*: other frames that show the same things.

pub mod cues;
pub mod sample;
pub mod subject;
pub mod verdict;
