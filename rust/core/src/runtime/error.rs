//! What can go wrong.

/// The result of any fallible operation in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// The most memory that an option may ask for. Larger requests are refused before any work.
const MEMORY_LIMIT: f64 = (4u64 << 30) as f64;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the run was cancelled")]
    Cancelled,
    #[error("X holds {value} at row {row}, column {column}; every value must be finite")]
    NotFinite { row: usize, column: usize, value: f64 },
    #[error(
        "X holds {value:e} at row {row}, column {column}, outside the supported range of \
         -1e140 to 1e140; rescale the data"
    )]
    TooLarge { row: usize, column: usize, value: f64 },
    #[error(
        "the rows of X differ by less than 1e-140, below the range in which squared distances \
         can be held; rescale the data"
    )]
    TooSmall,
    #[error("row {0} of X is all zeros, so it has no direction for the cosine metric")]
    ZeroRow(usize),
    #[error("{what} would need about {gigabytes:.3e} GiB of memory; the limit is 4 GiB")]
    TooMuchMemory { what: String, gigabytes: f64 },
    #[error("{0}")]
    Invalid(String),
}

/// Refuses an allocation of `bytes` on behalf of `what` when it is past `MEMORY_LIMIT`.
pub fn check_memory(what: &str, bytes: f64) -> Result<()> {
    if bytes <= MEMORY_LIMIT {
        return Ok(());
    }
    Err(Error::TooMuchMemory { what: what.to_owned(), gigabytes: bytes / (1u64 << 30) as f64 })
}

/// Fails with [`Error::Invalid`] unless `condition` holds.
pub fn require(condition: bool, message: impl FnOnce() -> String) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Invalid(message())) }
}
