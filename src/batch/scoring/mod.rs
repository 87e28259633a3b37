//! Makes the row of a query.

pub mod context;
mod defects;
pub mod photo;
mod reading;
pub mod references;
pub mod row_scorer;
mod sources;
pub mod tasks;
pub mod worker;
