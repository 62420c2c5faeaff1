//! What every algorithm runs on: threads, cancellation, errors and the instruction set.

pub mod context;
pub mod effort;
pub mod error;
mod pool;
pub mod simd;
