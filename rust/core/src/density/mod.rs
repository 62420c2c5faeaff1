//! Gaussian kernel sums over the rows, and the peaks that they form.
//!
//! Large data is sampled, and a tree leaves out the pairs that are too far apart to count, so the
//! cost is never quadratic in the number of rows.

mod field;
mod modes;
mod near;
mod peaks;
#[cfg(test)]
mod tests;
mod tree;

pub use field::{Field, Sums};
pub use modes::shift_to_modes;
pub use near::Near;
pub use peaks::{Standing, affordable_strays, standings};
