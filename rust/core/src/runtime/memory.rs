//! Allocations that the system may refuse without ending the process.
//!
//! Use these for any buffer that grows with the rows or the columns. A refusal unwinds to
//! [`catch`] with [`Error::OutOfMemory`], so that kernels need not return a `Result` for it.

use std::cell::Cell;
use std::hint::black_box;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use bytemuck::Zeroable;

use crate::{Error, Result};

/// What must stay free for the small allocations elsewhere, which abort if they fail. It is over
/// 32 MiB because freeing a smaller block would change glibc's threshold for `mmap`.
pub(crate) const HEADROOM: usize = 33 << 20;
/// A thread checks the headroom whenever it has allocated this much.
const CHECK_INTERVAL: usize = HEADROOM / 8;

thread_local! {
    static UNCHECKED_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// Runs `work`, and returns a refused allocation or a panic in it as an error.
pub fn catch<R>(work: impl FnOnce() -> R) -> Result<R> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(payload.downcast_ref().copied()).unwrap_or("no message");
        payload.downcast_ref().cloned().unwrap_or_else(|| Error::Internal(cause.to_owned()))
    })
}

/// Whether the system would grant `bytes` now. They are not written, so this is quick.
pub fn has_room(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let granted = probe.try_reserve_exact(bytes).is_ok();
    // The optimizer may drop an allocation that nothing uses.
    black_box(probe);
    granted
}

/// Unwinds unless `bytes` were `granted` and left the headroom free.
#[inline]
fn account(bytes: usize, granted: bool) {
    let unchecked = UNCHECKED_BYTES.get().saturating_add(bytes);
    let is_due = unchecked >= CHECK_INTERVAL;
    UNCHECKED_BYTES.set(if is_due { 0 } else { unchecked });
    if !granted || (is_due && !has_room(HEADROOM)) {
        resume_unwind(Box::new(Error::OutOfMemory));
    }
}

/// Large blocks come zeroed from the system, and cost nothing until they are written.
#[inline]
pub fn zeros<T: Zeroable>(len: usize) -> Vec<T> {
    let values = bytemuck::try_zeroed_vec(len);
    account(len.saturating_mul(size_of::<T>()), values.is_ok());
    values.unwrap_or_default()
}

/// Makes room for `additional` more values.
#[inline]
pub fn reserve<T>(values: &mut Vec<T>, additional: usize) {
    let before = values.capacity();
    if additional > before - values.len() {
        let granted = values.try_reserve(additional).is_ok();
        account((values.capacity() - before) * size_of::<T>(), granted);
    }
}

#[inline]
pub fn with_capacity<T>(capacity: usize) -> Vec<T> {
    let mut values = Vec::new();
    let granted = values.try_reserve_exact(capacity).is_ok();
    account(capacity.saturating_mul(size_of::<T>()), granted);
    values
}

/// Lengthens `values` to at least `len`.
#[inline]
pub fn grow<T: Clone>(values: &mut Vec<T>, len: usize, value: T) {
    if len > values.len() {
        reserve(values, len - values.len());
        values.resize(len, value);
    }
}

#[inline]
pub fn filled<T: Clone>(value: T, len: usize) -> Vec<T> {
    let mut values = with_capacity(len);
    values.resize(len, value);
    values
}

#[inline]
pub fn concat<T: Copy>(parts: &[impl AsRef<[T]>]) -> Vec<T> {
    let mut values = with_capacity(parts.iter().map(|part| part.as_ref().len()).sum());
    parts.iter().for_each(|part| values.extend_from_slice(part.as_ref()));
    values
}

#[inline]
pub fn copy<T: Copy>(values: &[T]) -> Vec<T> {
    concat(&[values])
}

/// Collects an iterator that knows its length.
#[inline]
pub fn collect<T>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut values = with_capacity(items.size_hint().0);
    values.extend(items);
    values
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Context;

    #[test]
    fn a_refusal_on_any_thread_is_an_error() {
        for len in [1 << 58, usize::MAX] {
            assert_eq!(catch(|| filled(1.0, len)), Err(Error::OutOfMemory));
            for greedy in [0, 99] {
                let task = |item| zeros::<f64>(if item == greedy { len } else { 1 });
                let outcome = catch(|| Context::new(3, None).map(0..100, usize::MAX, task));
                assert_eq!(outcome, Err(Error::OutOfMemory));
            }
        }
    }

    #[test]
    fn a_panic_keeps_its_message() {
        assert_eq!(catch(|| panic!("lost")), Err(Error::Internal("lost".into())));
    }
}
