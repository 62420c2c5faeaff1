//! k-means: seeding, Lloyd's algorithm, and the searches that leave its local optima.

pub mod breathing;
pub mod coreset;
pub mod hartigan;
pub mod lloyd;
pub mod plus_plus;
pub mod population;
pub mod search;
pub(crate) mod ward;
