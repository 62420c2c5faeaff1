//! Plain `f64` vectors, matrices and statistics.

mod matrix;
mod output;
pub mod quantile;
mod vector;

pub use matrix::Matrix;
pub use output::Output;
pub use vector::{dot, normalize, squared_distance, squared_norm};
pub(crate) use vector::{scaled_squared_distance, widen};
