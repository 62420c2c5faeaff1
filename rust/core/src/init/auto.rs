//! The `auto` initializer.
