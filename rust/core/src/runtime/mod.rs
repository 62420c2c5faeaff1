//! What every algorithm runs on: threads, cancellation, memory, errors and the instruction set.

pub mod context;
pub mod effort;
pub mod error;
pub mod memory;
mod pool;
pub mod simd;
