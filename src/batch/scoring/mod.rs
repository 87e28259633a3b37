//! Makes the row of a query.

mod near_copy;
pub mod references;
pub mod row_scorer;
mod sources;
pub mod tasks;
pub mod worker;
