//! Kernel sums.
