//! One lower bound a row for each group of nearby centres (Yinyang k-means, Ding and others, 2015;
//! with one group, Hamerly's method). Rows in doubt are packed into tiles, group by group.

use std::cell::Cell;

use super::{Changes, Move, Pass, Strategy};
use crate::kernels::bounds::{Selection, look_up, loosen, motion, select_at_most};
use crate::kernels::{BoundedDistances, Scan, set_bits};
use crate::math::{dot, squared_distance};
use crate::nearest::{BATCH, decide};
use crate::runtime::simd::{Level, TILE_ROWS};
use crate::{Context, Matrix, Result, memory};

pub struct Groups {
    grouping: Grouping,
    shards: Vec<Bounds>,
}

struct Grouping {
    /// The centre in each slot, and the group of each centre.
    order: Vec<u32>,
    group_of: Vec<u32>,
    size: usize,
    count: usize,
}

impl Grouping {
    #[inline(always)]
    fn group(&self, center: u32) -> usize {
        self.group_of[center as usize] as usize
    }

    fn members(&self, group: usize) -> impl Iterator<Item = usize> {
        self.order[group * self.size..].iter().take(self.size).map(|&center| center as usize)
    }
}

/// Writes each value to its row. `rows` must rise.
#[inline(always)]
fn scatter<T: Copy>(values: &[T], rows: &[u32], output: &mut [T]) {
    let span = rows[0] as usize..rows[rows.len() - 1] as usize + 1;
    if span.len() == rows.len() {
        output[span].copy_from_slice(&values[..rows.len()]);
    } else {
        rows.iter().zip(values).for_each(|(&row, &value)| output[row as usize] = value);
    }
}

impl Groups {
    pub fn new(centers: &Matrix, max_groups: usize) -> Self {
        let k = centers.len();
        let size = k.div_ceil(max_groups).next_multiple_of(BoundedDistances::GROUP_STEP);
        let mut order: Vec<u32> = (0..k as u32).collect();
        order_by_proximity(centers, &mut order, size);
        let mut group_of = vec![0; k];
        order.iter().enumerate().for_each(|(slot, &c)| group_of[c as usize] = (slot / size) as u32);
        Self {
            grouping: Grouping { order, group_of, size, count: k.div_ceil(size) },
            shards: Vec::new(),
        }
    }
}

/// Orders centres so that each run of `size` lies close together, by halving along the line
/// between two that are far apart.
fn order_by_proximity(centers: &Matrix, order: &mut [u32], size: usize) {
    if order.len() <= size {
        return;
    }
    let farthest_from = |point: &[f64]| {
        let gaps = order.iter().map(|&c| (squared_distance(centers.row(c as usize), point), c));
        centers.row(gaps.max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, c)| c as usize))
    };
    let one_end = farthest_from(centers.row(order[0] as usize));
    let axis = memory::collect(farthest_from(one_end).iter().zip(one_end).map(|(a, b)| a - b));
    let mut along: Vec<_> =
        order.iter().map(|&c| (dot(centers.row(c as usize), &axis), c)).collect();
    along.sort_by(|a, b| a.0.total_cmp(&b.0));
    order.iter_mut().zip(along).for_each(|(slot, (_, center))| *slot = center);
    let (left, right) = order.split_at_mut(order.len().div_ceil(size) / 2 * size);
    order_by_proximity(centers, left, size);
    order_by_proximity(centers, right, size);
}

/// The [`motion`] of each centre. Gaps are left at zero unless they cost far less than the pass.
fn motions(pass: &Pass, kernel: &BoundedDistances, drift: &[f32]) -> Vec<f32> {
    let (k, mut scan) = (drift.len(), Scan::default());
    if 16 * (200 + k * BoundedDistances::row_cost(pass.data.dims(), k)) > pass.cost {
        return drift.iter().map(|&drift| motion(drift, 0.0)).collect();
    }
    let all: Vec<u32> = (0..k as u32).collect();
    kernel.scan(&pass.centers.as_data(), 0, &all, 0..kernel.groups(), &mut scan);
    drift.iter().zip(scan.rest).map(|(&drift, gap)| motion(drift, gap)).collect()
}

impl Strategy for Groups {
    fn assign(&mut self, ctx: &Context, pass: &Pass, labels: &mut [u32]) -> Result<Vec<Changes>> {
        let (grouping, level) = (&self.grouping, ctx.level());
        let order = grouping.order.iter().map(|&center| center as usize);
        let Pass { normalization, centers, .. } = pass;
        let kernel =
            &BoundedDistances::grouped(level, normalization, centers, order, grouping.size);
        let group_drift: Vec<f32> = pass.drift.map_or_else(Vec::new, |drift| {
            let largest =
                |group: &[u32]| group.iter().map(|&c| drift[c as usize]).fold(0.0, f32::max);
            grouping.order.chunks(grouping.size).map(largest).collect()
        });
        let motions = pass.drift.map_or_else(Vec::new, |drift| motions(pass, kernel, drift));
        self.shards.resize_with(labels.len().div_ceil(pass.shard_rows), Bounds::default);
        let shards = self.shards.iter_mut().zip(labels.chunks_mut(pass.shard_rows)).enumerate();
        ctx.map(shards, pass.cost, |(index, (bounds, labels))| {
            let Scratch { scan, mut own, mut doubtful } = SCRATCH.take();
            let (base, changes) = (index * pass.shard_rows, Changes::default());
            let mut shard =
                Shard { pass, grouping, kernel, level, base, bounds, labels, scan, changes };
            if pass.drift.is_none() {
                shard.begin();
            } else {
                own.resize(shard.bounds.upper.len(), 0.0);
                look_up(level, &motions, shard.labels, &mut own);
                shard.follow(&own, &group_drift, &mut doubtful);
            }
            SCRATCH.set(Scratch { scan: shard.scan, own, doubtful });
            shard.changes
        })
    }

    fn forget(&mut self, shard: usize, offset: usize) {
        let bounds = &mut self.shards[shard];
        bounds.upper[offset] = f32::INFINITY;
        bounds.lower.iter_mut().skip(offset).step_by(bounds.upper.len()).for_each(|l| *l = 0.0);
    }
}

#[derive(Default)]
struct Bounds {
    /// An upper bound on each row's distance to its own centre. Padded to whole tiles.
    upper: Vec<f32>,
    /// For each group, a lower bound on each row's distances to its centres, except the row's own.
    lower: Vec<f32>,
}

/// Buffers that each thread keeps. In a late pass, allocating them would take much of the time.
#[derive(Default)]
struct Scratch {
    scan: Scan,
    own: Vec<f32>,
    doubtful: Selection,
}

thread_local! {
    static SCRATCH: Cell<Scratch> = Cell::default();
}

/// The best centre seen so far for a row in doubt.
#[derive(Clone, Copy)]
struct Best {
    label: u32,
    /// A lower bound on the distance to this centre.
    own: f32,
    /// A lower bound on the distance to every other centre scanned.
    rest: f32,
}

struct Shard<'a> {
    pass: &'a Pass<'a>,
    grouping: &'a Grouping,
    kernel: &'a BoundedDistances<'a>,
    level: Level,
    base: usize,
    bounds: &'a mut Bounds,
    labels: &'a mut [u32],
    scan: Scan,
    changes: Changes,
}

impl Shard<'_> {
    fn begin(&mut self) {
        let (rows, stride) = (self.labels.len(), self.labels.len().next_multiple_of(TILE_ROWS));
        self.bounds.lower = memory::zeros(stride * self.grouping.count);
        // The padding must never look doubtful, however far its bounds are loosened.
        self.bounds.upper = memory::filled(f32::NAN, stride);
        self.scan_all(&(0..rows as u32).collect::<Vec<_>>());
        self.changes.cost = rows * self.row_cost(self.grouping.order.len());
    }

    /// Brings the labels up to date, given the [`motion`] of each row's centre.
    fn follow(&mut self, motions: &[f32], group_drift: &[f32], doubtful: &mut Selection) {
        let bounds = (&mut self.bounds.upper[..], &mut self.bounds.lower[..]);
        let pairs = loosen(self.level, bounds, motions, group_drift, doubtful);
        let (doubtful, groups) = (doubtful.offsets(), self.grouping.count);
        let all_cost = doubtful.len() * (self.row_cost(self.grouping.order.len()) + groups);
        let group_cost = (doubtful.len() + pairs) / 2 * (4 + self.row_cost(self.grouping.size));
        if groups == 1 || all_cost <= group_cost {
            self.scan_all(doubtful);
        } else {
            self.scan_by_group(doubtful);
        }
        self.changes.cost = self.labels.len() * (4 + groups) / 8 + all_cost.min(group_cost);
    }

    fn row_cost(&self, centers: usize) -> usize {
        BoundedDistances::row_cost(self.pass.data.dims(), centers)
    }

    /// Measures the rows against every centre.
    fn scan_all(&mut self, rows: &[u32]) {
        let (grouping, stride, first_pass) =
            (self.grouping, self.bounds.upper.len(), self.pass.drift.is_none());
        for batch in rows.chunks(BATCH) {
            self.kernel.scan(self.pass.data, self.base, batch, 0..grouping.count, &mut self.scan);
            let (scan, len) = (&mut self.scan, batch.len());
            if grouping.count > 1 {
                scan.slot[..len].iter_mut().for_each(|slot| *slot = grouping.order[*slot as usize]);
            }
            for at in scan.ambiguous_rows(len) {
                let groups = scan.candidate_groups(at, grouping.count);
                let candidates = groups.flat_map(|group| grouping.members(group));
                let row = self.base + batch[at] as usize;
                let nearest = decide(self.pass.data, row, self.pass.centers, candidates);
                self.changes.tied |= nearest.tied;
                scan.next[at] = scan.lower(grouping.group(nearest.label))[at];
                scan.slot[at] = nearest.label;
            }

            let (found, Bounds { upper, lower }) = (&scan.slot[..len], &mut *self.bounds);
            scatter(&scan.upper, batch, upper);
            if grouping.count == 1 {
                scatter(&scan.next, batch, lower);
            } else {
                for (group, column) in lower.chunks_exact_mut(stride).enumerate() {
                    scatter(scan.lower(group), batch, column);
                }
                for ((&row, &label), &next) in batch.iter().zip(found).zip(&scan.next) {
                    lower[grouping.group(label) * stride + row as usize] = next;
                }
            }
            if first_pass {
                scatter(found, batch, self.labels);
                continue;
            }
            // Comparing a run of rows at a time leaves few branches to mispredict.
            for (offsets, found) in batch.chunks(TILE_ROWS).zip(found.chunks(TILE_ROWS)) {
                let differs =
                    |(&row, &label): (&u32, &u32)| u32::from(self.labels[row as usize] != label);
                let flags = offsets.iter().zip(found).rev().map(differs);
                let moved = flags.fold(0, |bits, bit| 2 * bits + bit);
                for lane in set_bits(moved) {
                    let from =
                        std::mem::replace(&mut self.labels[offsets[lane] as usize], found[lane]);
                    self.changes.moves.push(Move { offset: offsets[lane], from });
                }
            }
        }
    }

    /// Measures each row against its own group, which tightens its upper bound, and then against
    /// only the groups that this leaves in doubt.
    fn scan_by_group(&mut self, rows: &[u32]) {
        let (stride, grouping) = (self.bounds.upper.len(), self.grouping);
        let own_group = |labels: &[u32], offset: u32| grouping.group(labels[offset as usize]);
        let mut bests = memory::filled(Best { label: 0, own: 0.0, rest: 0.0 }, self.labels.len());
        let mut members = vec![Vec::new(); grouping.count];
        rows.iter().for_each(|&offset| members[own_group(self.labels, offset)].push(offset));
        for (group, members) in members.iter().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            self.kernel.scan(self.pass.data, self.base, members, group..group + 1, &mut self.scan);
            let scan = &self.scan;
            for (at, &offset) in members.iter().enumerate() {
                let (row, label) = (offset as usize, grouping.order[scan.slot[at] as usize]);
                bests[row] = Best { label, own: scan.lower(0)[at], rest: scan.next[at] };
                self.bounds.upper[row] = scan.upper[at];
                self.bounds.lower[group * stride + row] = scan.next[at];
            }
        }

        let (mut candidates, mut others) = (Selection::default(), Vec::new());
        for group in 0..grouping.count {
            let Bounds { upper, lower } = &mut *self.bounds;
            select_at_most(self.level, &lower[group * stride..][..stride], upper, &mut candidates);
            others.clear();
            others.extend(
                candidates.offsets().iter().filter(|&&row| own_group(self.labels, row) != group),
            );
            if others.is_empty() {
                continue;
            }
            self.kernel.scan(self.pass.data, self.base, &others, group..group + 1, &mut self.scan);
            let scan = &self.scan;
            for (at, &offset) in others.iter().enumerate() {
                let (row, nearest) = (offset as usize, scan.lower(0)[at]);
                let best = &mut bests[row];
                if scan.upper[at] < upper[row] {
                    let previous = &mut lower[grouping.group(best.label) * stride + row];
                    *previous = previous.min(best.own);
                    let label = grouping.order[scan.slot[at] as usize];
                    let rest = best.rest.min(best.own).min(scan.next[at]);
                    *best = Best { label, own: nearest, rest };
                    (upper[row], lower[group * stride + row]) = (scan.upper[at], scan.next[at]);
                } else {
                    best.rest = best.rest.min(nearest);
                    lower[group * stride + row] = nearest;
                }
            }
        }

        for &offset in rows {
            let (row, best) = (offset as usize, bests[offset as usize]);
            if best.rest > self.bounds.upper[row] {
                self.relabel(offset, best.label);
            } else {
                let own = &mut self.bounds.lower[grouping.group(best.label) * stride + row];
                *own = own.min(best.own);
                self.decide(offset);
            }
        }
    }

    /// Labels an ambiguous row in `f64`. Its lower bounds must cover every centre, so they hold
    /// whichever wins.
    fn decide(&mut self, offset: u32) {
        let (row, Bounds { upper, lower }) = (offset as usize, &*self.bounds);
        let candidates =
            (0..self.grouping.count).filter(|group| lower[group * upper.len() + row] <= upper[row]);
        let candidates = candidates.flat_map(|group| self.grouping.members(group));
        let nearest = decide(self.pass.data, self.base + row, self.pass.centers, candidates);
        self.changes.tied |= nearest.tied;
        self.relabel(offset, nearest.label);
    }

    fn relabel(&mut self, offset: u32, label: u32) {
        let from = std::mem::replace(&mut self.labels[offset as usize], label);
        if from != label {
            self.changes.moves.push(Move { offset, from });
        }
    }
}
