//! Centre-based clustering.
//!
//! Algorithms are free functions over a [`Data`] view and a [`Context`], which lends them threads
//! and carries cancellation and progress. Results never depend on the number of threads.

pub mod context;
pub mod data;
pub mod density;
pub mod error;
pub mod init;
pub mod kernels;
pub mod matrix;
pub mod metric;
pub mod nearest;
pub mod partition;
pub mod quality;
pub mod refine;
pub mod sampling;
pub mod scaling;
pub mod search;
pub mod seeding;
pub mod selection;
pub mod structure;
pub mod summary;
pub mod survey;

mod direction;
mod effort;
mod output;
mod pool;
mod quantile;
#[cfg(test)]
mod testing;
mod ward;

pub use context::Context;
pub use data::{Data, Values};
pub use effort::Effort;
pub use error::{Error, Result};
pub use matrix::Matrix;
pub use metric::Metric;
pub use output::Output;
pub use partition::Partition;
pub use sampling::Rng;
