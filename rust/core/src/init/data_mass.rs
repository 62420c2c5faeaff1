//! The `data_mass` initializer.
