//! Ways to choose starting centres.

pub mod auto;
pub mod data_mass;
pub mod pso_ga;
pub mod qho;
pub mod s_kmeans;
