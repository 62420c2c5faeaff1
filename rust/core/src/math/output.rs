//! The float widths in which distances are handed out. They are worked out in `f64` for both.

use crate::memory;

pub trait Output: Copy + Send {
    fn of(value: f64) -> Self;

    /// Fills `output` with what `write` writes, by way of `scratch` if it must be narrowed.
    fn fill(output: &mut [Self], scratch: &mut Vec<f64>, write: impl FnOnce(&mut [f64]));
}

impl Output for f64 {
    fn of(value: f64) -> Self {
        value
    }

    fn fill(output: &mut [Self], _: &mut Vec<f64>, write: impl FnOnce(&mut [f64])) {
        write(output);
    }
}

impl Output for f32 {
    fn of(value: f64) -> Self {
        value as f32
    }

    fn fill(output: &mut [Self], scratch: &mut Vec<f64>, write: impl FnOnce(&mut [f64])) {
        memory::grow(scratch, output.len(), 0.0);
        write(&mut scratch[..output.len()]);
        output.iter_mut().zip(scratch).for_each(|(slot, value)| *slot = Self::of(*value));
    }
}
