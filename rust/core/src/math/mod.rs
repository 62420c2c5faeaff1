//! Plain `f64` vectors, matrices and statistics.

mod matrix;
pub mod quantile;
mod vector;

pub use matrix::Matrix;
pub use vector::{dot, normalize, squared_distance, squared_norm};
pub(crate) use vector::{scaled_squared_distance, widen};
