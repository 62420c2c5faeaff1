//! The nearest centre of each row, exactly.

mod sparse;

pub(crate) use self::sparse::SparseDistances;
use crate::data::checks;
use crate::kernels::{
    BoundedDistances, Normalization, QuantizedDistances, QuantizedRows, Scan, Squares,
};
use crate::runtime::simd::Level;
use crate::{Context, Data, Matrix, Result};

/// Rows are screened this many at a time, so that the results stay in the first-level cache.
pub(crate) const BATCH: usize = 256;
/// Small groups leave few centres to recheck when a row is too close to call.
const GROUP_SIZE: usize = 64;
/// With fewer rows than this, packing the centres costs more than screening saves.
const WORTH_SCREENING: usize = 8;
/// From this many centres, the faster products of codes repay coding a row for one use.
const WORTH_CODING: usize = 48;
const CODED_BATCH: usize = 64;

/// The exact answer for one row.
pub struct Verdict {
    /// The nearest centre; of several, the one with the lowest index.
    pub label: u32,
    pub tied: bool,
}

impl Verdict {
    /// The least of some `(centre, distance)` pairs.
    #[inline]
    pub fn among(distances: impl Iterator<Item = (usize, f64)>) -> Self {
        let (mut least, mut verdict) = (f64::INFINITY, Self { label: 0, tied: false });
        distances.for_each(|(center, distance)| {
            if distance < least {
                (least, verdict) = (distance, Self { label: center as u32, tied: false });
            } else if distance == least {
                verdict = Self { label: verdict.label.min(center as u32), tied: true };
            }
        });
        verdict
    }
}

/// Decides among `candidates` in `f64`.
pub fn decide(
    data: &Data,
    row: usize,
    centers: &Matrix,
    candidates: impl Iterator<Item = usize>,
) -> Verdict {
    Verdict::among(candidates.map(|c| (c, data.squared_distance(row, centers.row(c)))))
}

/// Labels rows from their screened `squares` to `k` centres, which are off by at most their slack
/// and the share `relative`. Close calls go by `exact(position, centre)`. Returns whether any tied.
pub(crate) fn settle(
    (squares, relative): (&Squares, f32),
    k: usize,
    labels: &mut [u32],
    mut exact: impl FnMut(usize, usize) -> f64,
) -> bool {
    let (leaders, mut tied) = (squares.leaders(k), false);
    for (at, label) in labels.iter_mut().enumerate() {
        let above = leaders.least[at].abs() * (1.0 + 2.0 * relative) + 2.5 * squares.slack[at];
        let reach = above / (1.0 - relative);
        if leaders.second[at] > reach {
            *label = leaders.slot[at];
            continue;
        }
        let close = (0..k).filter(|&c| !reach.is_finite() || squares.to(c)[at] <= reach);
        let verdict = Verdict::among(close.map(|c| (c, exact(at, c))));
        (*label, tied) = (verdict.label, tied | verdict.tied);
    }
    tied
}

/// Each row's nearest centre, and whether any row was exactly between two.
pub fn nearest(ctx: &Context, data: &Data, centers: &Matrix) -> Result<(Vec<u32>, bool)> {
    find(ctx, data, centers, false)
}

/// [`nearest`] for rows that have not passed [`checks::check_values`], and fails as that would.
///
/// No screen can decide a row that holds a bad value, so only the close calls need checking, and
/// the rows are read once.
pub fn nearest_unchecked(ctx: &Context, data: &Data, centers: &Matrix) -> Result<Vec<u32>> {
    Ok(find(ctx, data, centers, true)?.0)
}

fn find(ctx: &Context, data: &Data, centers: &Matrix, check: bool) -> Result<(Vec<u32>, bool)> {
    let k = centers.len();
    let normalization =
        (!data.is_sparse() && data.len() >= WORTH_SCREENING).then(|| Normalization::of(data));
    if check
        && !normalization
            .as_ref()
            .is_some_and(|normalization| normalization.stays_below(checks::LARGEST))
    {
        checks::check_values(ctx, data)?;
    }
    if data.is_sparse() {
        return SparseDistances::new(ctx, data, centers)?.nearest(ctx);
    }
    let Some(normalization) = normalization else {
        let verdicts: Vec<_> =
            (0..data.len()).map(|row| decide(data, row, centers, 0..k)).collect();
        let tied = verdicts.iter().any(|verdict| verdict.tied);
        return Ok((verdicts.iter().map(|verdict| verdict.label).collect(), tied));
    };
    let finder = Finder { data, centers, check, offsets: (0..BATCH as u32).collect() };
    let (level, row_cost) = (ctx.level(), BoundedDistances::row_cost(data.dims(), k));
    let mut labels = vec![0; data.len()];
    let ties = if QuantizedRows::suit(data.dims()) && k >= WORTH_CODING {
        let screen = QuantizedDistances::new(
            level,
            &QuantizedRows::of_centers(level, &normalization, centers),
        );
        ctx.fill_rows(&mut labels, 1, row_cost / 2, |rows, labels| {
            finder.by_codes((level, &normalization), &screen, rows.start, labels)
        })
    } else {
        let screen =
            BoundedDistances::grouped(level, &normalization, centers, 0..k, GROUP_SIZE.min(k));
        ctx.fill_rows(&mut labels, 1, row_cost, |rows, labels| {
            finder.by_scan(&screen, rows.start, labels)
        })
    };
    let tied = ties?.into_iter().try_fold(false, |any, tied| Ok(any | tied?))?;
    Ok((labels, tied))
}

/// Labels the rows from `first` on. Each way returns whether any was tied.
struct Finder<'a> {
    data: &'a Data<'a>,
    centers: &'a Matrix,
    check: bool,
    offsets: Vec<u32>,
}

impl Finder<'_> {
    fn by_scan(&self, screen: &BoundedDistances, first: usize, labels: &mut [u32]) -> Result<bool> {
        let (mut scan, mut tied, groups) = (Scan::default(), false, screen.groups());
        for (base, labels) in (first..).step_by(BATCH).zip(labels.chunks_mut(BATCH)) {
            screen.scan(self.data, base, &self.offsets[..labels.len()], 0..groups, &mut scan);
            labels.copy_from_slice(&scan.slot[..labels.len()]);
            for at in scan.close_calls(labels.len()) {
                self.check(base + at, scan.upper[at])?;
                let open = scan.open_groups(at, groups);
                let slots = open.flat_map(|group| screen.slots_of(group, self.centers.len()));
                let verdict = decide(self.data, base + at, self.centers, slots);
                labels[at] = verdict.label;
                tied |= verdict.tied;
            }
        }
        Ok(tied)
    }

    fn by_codes(
        &self,
        (level, normalization): (Level, &Normalization),
        screen: &QuantizedDistances,
        first: usize,
        labels: &mut [u32],
    ) -> Result<bool> {
        let (mut squares, mut tied) = (Squares::default(), false);
        for (base, labels) in (first..).step_by(CODED_BATCH).zip(labels.chunks_mut(CODED_BATCH)) {
            let codes =
                QuantizedRows::encode(level, normalization, self.data, base..base + labels.len());
            screen.squares(&codes, &self.offsets[..labels.len()], &mut squares);
            (0..labels.len()).try_for_each(|at| self.check(base + at, squares.slack[at]))?;
            let exact =
                |at, center| self.data.squared_distance(base + at, self.centers.row(center));
            let found = (&squares, screen.rounding().relative);
            tied |= settle(found, self.centers.len(), labels, exact);
        }
        Ok(tied)
    }

    /// Checks a row's values if the screen put no finite `bound` on it.
    fn check(&self, row: usize, bound: f32) -> Result<()> {
        if self.check && !bound.is_finite() { checks::check_row(self.data, row) } else { Ok(()) }
    }
}

/// Many long centres, coded once, for callers that ask about a row or two at a time.
pub struct Codebook {
    normalization: Normalization,
    codes: QuantizedRows,
    all: Vec<u32>,
}

impl Codebook {
    /// Whether reading codes would beat reading the centres themselves for these rows.
    pub fn suits(data: &Data, centers: &Matrix) -> bool {
        data.len() < WORTH_SCREENING
            && !data.is_sparse()
            && QuantizedRows::suit(data.dims())
            && centers.len() >= 32
    }

    pub fn new(level: Level, centers: &Matrix) -> Self {
        let normalization = Normalization::of(&centers.as_data());
        Self {
            codes: QuantizedRows::of_centers(level, &normalization, centers),
            normalization,
            all: (0..centers.len() as u32).collect(),
        }
    }

    /// Each row's nearest of `centers`, which must be those that this was made from.
    pub fn nearest(&self, level: Level, data: &Data, centers: &Matrix) -> Vec<u32> {
        // The frame's origin need not fit an `f32`, so the rows are widened first.
        let rows =
            QuantizedRows::of_centers(level, &self.normalization, &data.gather(0..data.len()));
        let label = |row: usize| {
            let mut bounds = Vec::with_capacity(self.all.len());
            rows.measure(level, row, &self.codes, &self.all, &mut bounds);
            let reach =
                bounds.iter().fold(
                    f32::INFINITY,
                    |least, &(_, upper)| if upper < least { upper } else { least },
                );
            decide(
                data,
                row,
                centers,
                (0..bounds.len()).filter(|&center| bounds[center].0 <= reach),
            )
            .label
        };
        (0..data.len()).map(label).collect()
    }
}
