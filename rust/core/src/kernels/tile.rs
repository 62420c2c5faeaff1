//! Two vectors of rows, transposed so that each lane holds one row.
//!
//! In this layout a distance to a broadcast centre needs no horizontal sum, and any choice of rows
//! fills the lanes, which is what lets pruning stay in SIMD.

use fearless_simd::prelude::*;

use super::Frame;
use crate::Data;

/// How many centres are measured against a tile at once.
pub const BLOCK: usize = 4;
/// Up to this many dimensions, differences are squared directly: it is about as fast as expanding
/// the square, and it stays accurate among the tightly packed centres of low-dimensional data.
pub const FEW_DIMS: usize = 4;

pub type Lanes<S> = [<S as Simd>::f32s; 2];

pub struct Tile<S: Simd, const FEW: bool> {
    simd: S,
    dims: usize,
    coordinates: Vec<Lanes<S>>,
    /// Each row's squared length in the frame.
    pub norms: Lanes<S>,
}

impl<S: Simd, const FEW: bool> Tile<S, FEW> {
    #[inline(always)]
    pub fn new(simd: S, dims: usize) -> Self {
        let zero = [S::f32s::splat(simd, 0.0); 2];
        let coordinates = vec![zero; dims.next_multiple_of(S::f32s::LEN)];
        Self { simd, dims, coordinates, norms: zero }
    }

    /// Loads the first rows `base + offset`, and starts fetching the next. Spare lanes repeat the
    /// last row.
    #[inline(always)]
    pub fn load(&mut self, data: &Data, frame: &Frame, base: usize, offsets: &[u32]) {
        let (simd, width) = (self.simd, S::f32s::LEN);
        let zero = S::f32s::splat(simd, 0.0);
        let mut padded = [offsets[offsets.len() - 1]; 64];
        let offsets = offsets.get(..4 * width).unwrap_or_else(|| {
            padded[..offsets.len()].copy_from_slice(offsets);
            &padded[..4 * width]
        });
        for half in 0..2 {
            let (rows, next) = (&offsets[half * width..], &offsets[(half + 2) * width..]);
            for (index, output) in self.coordinates.chunks_exact_mut(width).enumerate() {
                let mut square = [zero; 16];
                for lane in 0..width {
                    if !FEW {
                        data.prefetch(base + next[lane] as usize, index * width);
                    }
                    let row = base + rows[lane] as usize;
                    square[lane] = frame.load::<S, FEW>(simd, data, row, index * width);
                }
                let square = transpose::<S>(square);
                for dim in 0..if FEW { FEW_DIMS } else { width } {
                    output[dim][half] = square[dim];
                }
            }
        }
        self.norms = [zero; 2];
        for lanes in &self.coordinates[..self.dims] {
            self.norms[0] = lanes[0].mul_add(lanes[0], self.norms[0]);
            self.norms[1] = lanes[1].mul_add(lanes[1], self.norms[1]);
        }
    }

    /// Squared distances to a block of centres, packed as in `Screen`: their coordinates if
    /// `FEW`, otherwise their squared lengths followed by minus twice their coordinates.
    #[inline(always)]
    pub fn squares(&self, block: &[[f32; BLOCK]]) -> [Lanes<S>; BLOCK] {
        let simd = self.simd;
        let mut sums = [[S::f32s::splat(simd, 0.0); 2]; BLOCK];
        if !FEW {
            for (sum, &length) in sums.iter_mut().zip(&block[0]) {
                *sum = [self.norms[0] + length, self.norms[1] + length];
            }
        }
        for (lanes, centers) in self.coordinates.iter().zip(&block[usize::from(!FEW)..]) {
            for (sum, &coordinate) in sums.iter_mut().zip(centers) {
                let coordinate = S::f32s::splat(simd, coordinate);
                for half in 0..2 {
                    sum[half] = if FEW {
                        let difference = lanes[half] - coordinate;
                        difference.mul_add(difference, sum[half])
                    } else {
                        lanes[half].mul_add(coordinate, sum[half])
                    };
                }
            }
        }
        sums
    }
}

/// Transposes the leading square of vectors by one perfect shuffle for each bit of the width.
#[inline(always)]
pub fn transpose<S: Simd>(square: [S::f32s; 16]) -> [S::f32s; 16] {
    let mut square = shuffle::<S>(shuffle::<S>(square));
    if S::f32s::LEN >= 8 {
        square = shuffle::<S>(square);
    }
    if S::f32s::LEN >= 16 {
        square = shuffle::<S>(square);
    }
    square
}

#[inline(always)]
fn shuffle<S: Simd>(square: [S::f32s; 16]) -> [S::f32s; 16] {
    let half = S::f32s::LEN / 2;
    let mut next = square;
    for index in 0..half {
        (next[2 * index], next[2 * index + 1]) = square[index].interleave(square[index + half]);
    }
    next
}
