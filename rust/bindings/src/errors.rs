//! Errors as Python exceptions. Those about the input keep their fields.

use pyo3::exceptions::{PyMemoryError, PyRuntimeError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use qframe_core::{Error, memory};

/// An `InputError` from a template and its fields. The template must be a literal, because other
/// text may hold braces.
macro_rules! input_error {
    ($template:literal $(, $name:ident = $value:expr)* $(,)?) => {
        $crate::errors::from_template($template, |_fields| {
            $(pyo3::types::PyDictMethods::set_item(_fields, stringify!($name), $value)?;)*
            Ok(())
        })
    };
}
pub(crate) use input_error;

#[cold]
pub fn from_template(template: &str, fill: impl FnOnce(&Bound<PyDict>) -> PyResult<()>) -> PyErr {
    let made = Python::attach(|py| {
        let fields = PyDict::new(py);
        fill(&fields)?;
        let class = py.import("qframe._util.errors")?.getattr("InputError")?;
        class.call_method("of", (template,), Some(&fields)).map(PyErr::from_value)
    });
    made.unwrap_or_else(|failure| failure)
}

pub fn needs_dense() -> PyErr {
    input_error!("this needs dense input, but {X} is sparse")
}

/// Runs code that allocates while the GIL is held, so that a refusal raises `MemoryError`.
pub fn guarded<R>(work: impl FnOnce() -> R) -> PyResult<R> {
    memory::catch(work).map_err(to_python)
}

pub fn to_python(error: Error) -> PyErr {
    match error {
        Error::Cancelled => PyRuntimeError::new_err("the run was cancelled"),
        Error::OutOfMemory => PyMemoryError::new_err("there is not enough memory for this run"),
        Error::NotFinite { row, column, value } => input_error!(
            "{X} holds {value} at {row}, column {column}; every value must be finite",
            row = row,
            column = column,
            value = value.to_string(),
        ),
        Error::TooLarge { row, column, value } => input_error!(
            "{X} holds {value} at {row}, column {column}, outside the supported range of \
             -1e140 to 1e140; rescale the data",
            row = row,
            column = column,
            value = format!("{value:e}"),
        ),
        Error::TooSmall => input_error!(
            "the rows of {X} differ by less than 1e-140, below the range in which squared \
             distances can be held; rescale the data"
        ),
        Error::RowsChanged => input_error!(
            "{X} was changed during the run, and now holds NaN, infinity or too large a value"
        ),
        Error::ZeroRow(row) => input_error!(
            "{row} of {X} is all zeros, so it has no direction for the cosine metric",
            row = row,
        ),
        Error::TooMuchMemory { what, gibibytes } => input_error!(
            "{what} would need about {gibibytes} GiB of memory; the limit is 4 GiB",
            what = what,
            gibibytes = format!("{gibibytes:.3e}"),
        ),
        Error::TooWide { columns, gibibytes } => input_error!(
            "dense centres in {count} columns need about {gibibytes} GiB of memory, which is not \
             available; drop the unused columns of {X}, or hash into fewer",
            count = columns,
            gibibytes = format!("{gibibytes:.1}"),
        ),
        Error::Invalid(text) => input_error!("{text}", text = text),
        // PyO3's own `PanicException` is no `Exception`, so it would pass a caller's handlers.
        Error::Internal(cause) => {
            PyRuntimeError::new_err(format!("internal error in qframe ({cause}); please report it"))
        }
    }
}
