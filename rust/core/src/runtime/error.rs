//! What can go wrong. Errors hold fields, and the bindings put them into words.

/// The result of any fallible operation in this crate.
pub type Result<T> = std::result::Result<T, Error>;

/// The most memory that an option may ask for. Larger requests are refused before any work.
const MAX_GIBIBYTES: f64 = 4.0;

#[derive(Debug, Clone, PartialEq)]
pub enum Error {
    /// The watcher or a callback ended the run, and knows why.
    Cancelled,
    NotFinite {
        row: usize,
        column: usize,
        value: f64,
    },
    /// A value is too large to square.
    TooLarge {
        row: usize,
        column: usize,
        value: f64,
    },
    /// The rows differ by so little that their squared distances would vanish.
    TooSmall,
    /// The caller wrote a value out of range into the rows after they were checked.
    RowsChanged,
    /// This row has no direction.
    ZeroRow(usize),
    /// An option asks for more than `MAX_GIBIBYTES`.
    TooMuchMemory {
        what: String,
        gibibytes: f64,
    },
    /// The system refused an allocation.
    OutOfMemory,
    /// Dense centres for sparse rows would need more memory than the system grants.
    TooWide {
        columns: usize,
        gibibytes: f64,
    },
    Invalid(String),
    /// The message of a panic.
    Internal(String),
}

/// Refuses an allocation of `bytes` on behalf of `what` when it is past `MAX_GIBIBYTES`.
pub fn check_memory(what: &str, bytes: f64) -> Result<()> {
    let gibibytes = bytes / (1u64 << 30) as f64;
    if gibibytes <= MAX_GIBIBYTES {
        return Ok(());
    }
    Err(Error::TooMuchMemory { what: what.to_owned(), gibibytes })
}

/// Fails with [`Error::Invalid`] unless `condition` holds.
pub fn require(condition: bool, message: impl FnOnce() -> String) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::Invalid(message())) }
}
