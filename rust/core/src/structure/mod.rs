//! Evidence for and against clusters being separate.
