//! The `qho` initializer.
