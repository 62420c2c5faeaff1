//! Measures of a finished clustering.
