//! The nearest centre of each row, exactly.

use crate::kernels::{Codes, Frame, Level, Scan, Screen};
use crate::sparse::SparseRuler;
use crate::{Context, Data, Matrix, Result};

/// Rows are screened this many at a time, so that the results stay in the first-level cache.
pub(crate) const BATCH: usize = 256;
/// Small groups leave few centres to recheck when a row is too close to call.
const GROUP_SIZE: usize = 64;
/// With fewer rows than this, packing the centres costs more than screening saves.
const WORTH_SCREENING: usize = 8;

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

/// Each row's nearest centre, and whether any row was exactly between two.
pub fn nearest(ctx: &Context, data: &Data, centers: &Matrix) -> Result<(Vec<u32>, bool)> {
    if data.is_sparse() {
        return SparseRuler::new(ctx, data, centers)?.nearest(ctx);
    }
    let k = centers.len();
    if data.len() < WORTH_SCREENING {
        let verdicts: Vec<_> =
            (0..data.len()).map(|row| decide(data, row, centers, 0..k)).collect();
        let tied = verdicts.iter().any(|verdict| verdict.tied);
        return Ok((verdicts.iter().map(|verdict| verdict.label).collect(), tied));
    }
    let frame = Frame::of(data);
    let screen = Screen::grouped(ctx.level(), &frame, centers, 0..k, GROUP_SIZE.min(k));
    let offsets: Vec<u32> = (0..BATCH as u32).collect();
    let mut labels = vec![0; data.len()];
    let row_cost = Screen::row_cost(data.dims(), k);
    let ties = ctx.fill_rows(&mut labels, 1, row_cost, |rows, labels| {
        let (mut scan, mut tied) = (Scan::default(), false);
        for (base, labels) in rows.step_by(BATCH).zip(labels.chunks_mut(BATCH)) {
            screen.scan(data, base, &offsets[..labels.len()], 0..screen.groups(), &mut scan);
            labels.copy_from_slice(&scan.slot[..labels.len()]);
            for at in scan.close_calls(labels.len()) {
                let open = scan.open_groups(at, screen.groups());
                let slots = open.flat_map(|group| screen.slots_of(group, k));
                let verdict = decide(data, base + at, centers, slots);
                labels[at] = verdict.label;
                tied |= verdict.tied;
            }
        }
        tied
    })?;
    Ok((labels, ties.contains(&true)))
}

/// Many long centres, coded once, for callers that ask about a row or two at a time.
pub struct Codebook {
    frame: Frame,
    codes: Codes,
    all: Vec<u32>,
}

impl Codebook {
    /// Whether reading codes would beat reading the centres themselves for these rows.
    pub fn suits(data: &Data, centers: &Matrix) -> bool {
        data.len() < WORTH_SCREENING
            && !data.is_sparse()
            && Codes::suit(data.dims())
            && centers.len() >= 32
    }

    pub fn new(level: Level, centers: &Matrix) -> Self {
        let frame = Frame::of(&centers.as_data());
        Self {
            codes: Codes::of_centers(level, &frame, centers),
            frame,
            all: (0..centers.len() as u32).collect(),
        }
    }

    /// Each row's nearest of `centers`, which must be those that this was made from.
    pub fn nearest(&self, level: Level, data: &Data, centers: &Matrix) -> Vec<u32> {
        // The frame's origin need not fit an `f32`, so the rows are widened first.
        let rows = Codes::of_centers(level, &self.frame, &data.gather(0..data.len()));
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
