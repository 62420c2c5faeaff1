//! The rows that the valley test counts for a pair of groups.
//!
//! They are all the rows, of any group, in a corridor along the axis between the two centres. The
//! corridor is convex and has one cross-section throughout, so a log-concave density has no valley
//! along it. (The two groups' own rows alone would show a neck wherever the groups meet.)

use super::group::{Group, Role, centers};
use super::valley::Profile;
use crate::kernels::{BoundedDistances, Normalization, Squares};
use crate::math::quantile::quantile;
use crate::math::squared_distance;
use crate::{Context, Matrix, Result};

/// The corridor is as wide as this share of a group's core.
const COVERED: f64 = 0.8;
/// A wall stands this share of the way to each centre alongside. In many dimensions a radius alone
/// would let that centre's rows in, and they would fill the valley.
const WALL: f64 = 0.35;

/// The groups' centres and the squared distances between them.
pub struct Layout {
    centers: Matrix,
    gaps: Matrix,
}

impl Layout {
    pub fn of(ctx: &Context, groups: &[Group]) -> Result<Self> {
        let (centers, k) = (centers(groups), groups.len());
        let mut gaps = Matrix::zeros(k, k);
        ctx.fill_rows(gaps.values_mut(), k, k * centers.as_data().row_cost(), |rows, gaps| {
            for (a, gaps) in rows.zip(gaps.chunks_mut(k)) {
                let others = gaps.iter_mut().zip(centers.rows());
                others.for_each(|(gap, other)| *gap = squared_distance(centers.row(a), other));
            }
        })?;
        Ok(Self { centers, gaps })
    }

    /// The squared distance between two centres.
    pub fn gap(&self, a: usize, b: usize) -> f64 {
        self.gaps.row(a)[b]
    }

    /// Each centre paired with its nearest, once.
    pub fn nearest_pairs(&self) -> Vec<(usize, usize)> {
        let pair = |a: usize| self.neighbours(a, 1).first().map(|&b| (a.min(b), a.max(b)));
        let mut pairs: Vec<_> = (0..self.centers.len()).filter_map(pair).collect();
        pairs.sort_unstable();
        pairs.dedup();
        pairs
    }

    /// Up to `count` of the centres nearest to `a`, nearest first, but none that lies behind another.
    pub fn neighbours(&self, a: usize, count: usize) -> Vec<usize> {
        let mut nearest: Vec<usize> = Vec::with_capacity(count + 1);
        let gaps = self.gaps.row(a);
        for b in (0..gaps.len()).filter(|&b| b != a) {
            if nearest.len() < count || gaps[b] < gaps[nearest[count - 1]] {
                nearest.insert(nearest.partition_point(|&c| gaps[c] <= gaps[b]), b);
                nearest.truncate(count);
            }
        }
        let is_hidden = |b: usize| nearest.iter().any(|&c| gaps[c] + self.gap(c, b) < gaps[b]);
        nearest.iter().copied().filter(|&b| !is_hidden(b)).collect()
    }
}

/// A row's place along an axis, and its squared distance from it, from its squared distances to
/// the two ends.
#[inline(always)]
fn locate(to_a: f64, to_b: f64, gap: f64) -> (f64, f64) {
    let along = 0.5 + (to_a - to_b) * (0.5 / gap);
    (along, to_a - along * along * gap)
}

struct Wall {
    group: usize,
    /// Where that group's centre lies along the axis.
    along: f64,
    limit: f64,
}

struct Corridor {
    ends: [usize; 2],
    gap: f64,
    /// The groups that may have rows inside, the ends included.
    crossed: Vec<usize>,
    walls: Vec<Wall>,
}

/// The squared distances from one group's rows to the centres that some corridor needs.
struct Distances {
    slots: Vec<usize>,
    squares: Squares,
    unit: f64,
}

impl Distances {
    fn new(ctx: &Context, group: &Group, centers: &Matrix, needed: &[bool]) -> Self {
        let wanted: Vec<usize> = (0..needed.len()).filter(|&center| needed[center]).collect();
        let mut distances = Self { slots: Vec::new(), squares: Squares::default(), unit: 1.0 };
        if !wanted.is_empty() {
            distances.slots.resize(needed.len(), 0);
            wanted.iter().enumerate().for_each(|(slot, &center)| distances.slots[center] = slot);
            // A frame of the group's own keeps `f32` precise however far apart the groups are.
            let (data, rows) = (group.points.as_data(), Vec::from_iter(0..group.len() as u32));
            let normalization =
                Normalization::of(&Matrix::new(group.center.clone(), data.dims()).as_data());
            let screen =
                BoundedDistances::new(ctx.level(), &normalization, &centers.select(wanted));
            screen.squares(&data, 0, &rows, &mut distances.squares);
            distances.unit = normalization.scale().powi(-2);
        }
        distances
    }

    fn to(&self, center: usize) -> &[f32] {
        self.squares.to(self.slots[center])
    }
}

impl Corridor {
    fn new(groups: &[Group], layout: &Layout, (a, b): (usize, usize)) -> Self {
        let gap = layout.gap(a, b);
        let mut corridor = Self { ends: [a, b], gap, crossed: Vec::new(), walls: Vec::new() };
        if gap == 0.0 || groups[a].is_tiny() || groups[b].is_tiny() {
            return corridor;
        }
        let widest = (3.0 * groups[a].spread.max(groups[b].spread)).sqrt();
        for (c, group) in groups.iter().enumerate() {
            let (along, aside) = locate(layout.gap(a, c), layout.gap(b, c), gap);
            let beyond = ((along - 0.5).abs() - 0.5 - Profile::OVERHANG).max(0.0);
            let is_end = c == a || c == b;
            if !is_end && aside + beyond * beyond * gap > (widest + group.reach).powi(2) {
                continue;
            }
            corridor.crossed.push(c);
            if !is_end && beyond == 0.0 && !group.is_tiny() {
                corridor.walls.push(Wall {
                    group: c,
                    along,
                    limit: 2.0 * WALL * aside - layout.gap(a, c),
                });
            }
        }
        corridor
    }

    /// The squared radius that holds most of the core of one end.
    fn radius(&self, group: &Group, distances: &Distances) -> f64 {
        let ([to_a, to_b], unit) = (self.ends.map(|end| distances.to(end)), distances.unit);
        let aside = |row: usize| {
            let (to_a, to_b) = (f64::from(to_a[row]) * unit, f64::from(to_b[row]) * unit);
            (locate(to_a, to_b, self.gap).1, group.weights[row])
        };
        // The addend covers rounding, for rows that lie on the axis.
        quantile(&mut group.core().map(aside).collect::<Vec<_>>(), COVERED) + 1e-5 * self.gap
    }

    fn strength(&self, groups: &[Group], distances: &[Distances]) -> f64 {
        if self.crossed.is_empty() {
            return 0.0;
        }
        let radii = self.ends.map(|end| self.radius(&groups[end], &distances[end]));
        let (narrow, wide) = (radii[0].min(radii[1]), radii[0].max(radii[1]));
        let (mut inner, mut outer) = (Profile::default(), Profile::default());
        for &c in &self.crossed {
            self.visit(c, &groups[c], &distances[c], wide, |along, aside, weight| {
                outer.add(along, weight);
                if aside <= narrow {
                    inner.add(along, weight);
                }
            });
        }
        // A wide corridor would drown a tight cluster in the flank of a broad one.
        outer.strength().max(if wide > 2.0 * narrow { inner.strength() } else { 0.0 })
    }

    /// Calls `count` with the place, the squared offset and the weight of each row of group `c` that is inside.
    fn visit(
        &self,
        c: usize,
        group: &Group,
        distances: &Distances,
        radius: f64,
        mut count: impl FnMut(f64, f64, f64),
    ) {
        let ([to_a, to_b], unit) = (self.ends.map(|end| distances.to(end)), distances.unit);
        // These loops write every row and count only those kept, which spares them their branches.
        let (mut inside, mut kept) = (vec![(0, 0.0, 0.0, 0.0); group.len()], 0);
        for (row, (&to_a, &to_b)) in to_a.iter().zip(to_b).enumerate().take(group.len()) {
            let (to_a, to_b) = (f64::from(to_a) * unit, f64::from(to_b) * unit);
            let (along, aside) = locate(to_a, to_b, self.gap);
            inside[kept] = (row, to_a, along, aside);
            kept += usize::from((aside <= radius) & ((along - 0.5).abs() < 1.0));
        }
        inside.truncate(kept);
        // A group's own wall stops most of its rows, so it goes first.
        let own = self.walls.iter().filter(|wall| wall.group == c);
        for wall in own.chain(self.walls.iter().filter(|wall| wall.group != c)) {
            if inside.is_empty() {
                return;
            }
            let (to_wall, slope) = (distances.to(wall.group), 2.0 * wall.along * self.gap);
            kept = 0;
            for at in 0..inside.len() {
                let (row, to_a, along, _) = inside[at];
                inside[kept] = inside[at];
                kept += usize::from(
                    to_a - f64::from(to_wall[row]) * unit - slope * along <= wall.limit,
                );
            }
            inside.truncate(kept);
        }
        for (row, _, mut along, aside) in inside {
            let weight = group.weights[row];
            if group.roles[row] == Role::Core {
                let pull = weight / (group.core_weight - weight).max(weight);
                if c == self.ends[0] {
                    along = left_out(along, aside / self.gap, pull);
                } else if c == self.ends[1] {
                    along = 1.0 - left_out(1.0 - along, aside / self.gap, pull);
                }
            }
            count(along, aside, weight);
        }
    }
}

/// Where a row would lie along the axis had it not pulled on the centre at 0. In many dimensions
/// that pull alone opens a gap between any two sets of rows.
#[inline(always)]
fn left_out(along: f64, aside: f64, pull: f64) -> f64 {
    let square = along * along + aside;
    (1.0 + pull) * (along + pull * square) / (1.0 + pull * (2.0 * along + pull * square))
}

/// The strength of the valley between each of the `pairs` of groups.
pub fn strengths(
    ctx: &Context,
    groups: &[Group],
    layout: &Layout,
    pairs: &[(usize, usize)],
) -> Result<Vec<f64>> {
    let k = groups.len();
    let corridors: Vec<_> = pairs.iter().map(|&pair| Corridor::new(groups, layout, pair)).collect();
    let (mut needed, mut visits) = (vec![false; k * k], 0);
    for corridor in &corridors {
        for &c in &corridor.crossed {
            visits += groups[c].len();
            let walls = corridor.walls.iter().map(|wall| wall.group);
            walls.chain(corridor.ends).for_each(|center| needed[c * k + center] = true);
        }
    }
    let cost = visits * layout.centers.as_data().row_cost();
    let distances = ctx.map(groups.iter().zip(needed.chunks(k)), cost, |(group, needed)| {
        Distances::new(ctx, group, &layout.centers, needed)
    })?;
    let cost = 5 * visits + 4000 * pairs.len();
    ctx.map(&corridors, cost, |corridor| corridor.strength(groups, &distances))
}
