//! Finds the queries, and the files that go with them.

mod companions;
pub mod depth;
pub mod files;
mod folders;
pub mod frames;
mod ignore;
pub mod listing;
mod pairs;
pub mod viewpoints;
