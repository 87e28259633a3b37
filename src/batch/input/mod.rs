//! Finds the queries, and the files that go with them.

mod companions;
pub mod depth;
pub mod files;
pub mod folders;
pub mod frames;
pub mod listing;
pub mod own_masks;
mod pairs;
pub mod photos;
pub mod viewpoints;
