//! How good a clustering is. Rows of weight zero are allowed here, and count for nothing.

mod silhouette;
mod spread;

pub use silhouette::silhouette;
pub use spread::{Spread, spreads};
