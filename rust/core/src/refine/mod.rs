//! Ways to improve a set of centres.

pub mod breathing;
pub mod hartigan;
pub mod kmeans;
pub mod kmedoids;
pub mod population;
