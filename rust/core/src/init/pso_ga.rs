//! The `pso_ga` initializer.
