//! Worker threads that survive `fork`.
//!
//! Each calling thread owns its pool. That needs no lock (one held during a `fork` would hang the
//! child), and concurrent callers never queue behind one another.

use std::cell::RefCell;
use std::rc::Rc;

use rayon::{ThreadPool, ThreadPoolBuilder};

struct Owned {
    process: u32,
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

/// A pool of at least `workers` threads, or `None` when the system refuses to start them.
pub fn with_at_least(workers: usize) -> Option<Rc<ThreadPool>> {
    POOL.with_borrow_mut(|slot| {
        let process = std::process::id();
        let fits =
            |owned: &Owned| owned.process == process && owned.pool.current_num_threads() >= workers;
        if !slot.as_ref().is_some_and(fits) {
            let builder = ThreadPoolBuilder::new().thread_name(|index| format!("qframe-{index}"));
            let pool = Rc::new(builder.num_threads(workers).build().ok()?);
            *slot = Some(Owned { process, pool });
        }
        slot.as_ref().map(|owned| Rc::clone(&owned.pool))
    })
}
