//! Worker threads that survive `fork`.
//!
//! Each calling thread owns its pool. That needs no lock (one held during a `fork` would hang the
//! child), and concurrent callers never queue behind one another.

use std::cell::RefCell;
use std::hint::black_box;
use std::rc::Rc;

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::memory;

/// The default size of a thread's stack.
const STACK_BYTES: usize = 2 << 20;

struct Owned {
    process: u32,
    float_mode: [bool; 2],
    pool: Rc<ThreadPool>,
}

impl Drop for Owned {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            // The workers stayed in the parent, so there is nobody to shut down.
            std::mem::forget(Rc::clone(&self.pool));
        }
    }
}

thread_local! {
    static POOL: RefCell<Option<Owned>> = const { RefCell::new(None) };
}

/// Whether this thread reads subnormals as zero, and whether it flushes subnormal results. Loading
/// a library linked with `-ffast-math` turns both on, and only threads started later inherit that.
fn float_mode() -> [bool; 2] {
    let normal = f32::MIN_POSITIVE;
    [black_box(normal / 2.0) == 0.0, black_box(black_box(1.5 * normal) - normal).to_bits() == 0]
}

/// A pool of at least `workers` threads that compute as the caller does, or `None` when the system
/// refuses to start them.
pub fn with_at_least(workers: usize) -> Option<Rc<ThreadPool>> {
    POOL.with_borrow_mut(|slot| {
        let (process, float_mode) = (std::process::id(), float_mode());
        let fits = |owned: &Owned| {
            (owned.process, owned.float_mode) == (process, float_mode)
                && owned.pool.current_num_threads() >= workers
        };
        if !slot.as_ref().is_some_and(fits) {
            // A thread that starts without memory for its own variables aborts the process.
            memory::has_room(memory::HEADROOM + workers * STACK_BYTES).then_some(())?;
            let builder = ThreadPoolBuilder::new().thread_name(|index| format!("qframe-{index}"));
            let pool = Rc::new(builder.num_threads(workers).build().ok()?);
            *slot = Some(Owned { process, float_mode, pool });
        }
        slot.as_ref().map(|owned| Rc::clone(&owned.pool))
    })
}
