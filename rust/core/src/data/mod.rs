//! The rows to cluster: a view of them, checks, statistics, and ways to pick some.

pub mod axes;
pub mod checks;
pub mod columns;
pub mod extreme_values;
pub mod sampling;
pub mod selection;
mod view;

pub(crate) use view::with_values;
pub use view::{Data, Values, fit_center};
