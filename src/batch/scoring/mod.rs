//! Makes the row of a query.

mod assessing;
pub mod context;
mod defects;
pub mod describing;
pub mod photo;
mod reading;
pub mod references;
pub mod row_scorer;
mod sources;
pub mod tasks;
pub mod worker;
