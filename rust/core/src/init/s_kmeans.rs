//! The `s_kmeans` initializer.
