use proptest::prelude::*;
use rand::RngExt;

use super::*;
use crate::Values;
use crate::data::sampling;
use crate::math::normalize;
use crate::nearest::{QuantizedCenters, decide, nearest};
use crate::runtime::simd::available_levels;
use crate::testing::{blobs, cases};

#[derive(Debug, Clone, Copy)]
enum Twist {
    Plain,
    Lattice,
    Duplicates,
    Offset,
    Outlier,
    Overflowing,
    FarStart,
    RepeatedStart,
}

fn twists() -> impl proptest::strategy::Strategy<Value = Twist> {
    use Twist::*;
    prop::sample::select(vec![
        Plain,
        Lattice,
        Duplicates,
        Offset,
        Outlier,
        Overflowing,
        FarStart,
        RepeatedStart,
    ])
}

fn generate(seed: u64, rows: usize, dims: usize, twist: Twist) -> Vec<f64> {
    let mut values = blobs(&mut sampling::rng(seed), rows, dims, 5, 6.0).into_values();
    for at in 0..values.len() {
        values[at] = match twist {
            Twist::Lattice => (values[at] / 2.0).round() + 0.5,
            Twist::Duplicates => values[at % (dims * (1 + rows / 8))],
            Twist::Offset => values[at] + 1e5,
            Twist::Outlier if at < dims => values[at] * 1e6,
            Twist::Overflowing if at < dims => values[at] * 1e25,
            _ => values[at],
        };
    }
    values
}

fn naive_labels(data: &Data, centers: &Matrix) -> Vec<u32> {
    (0..data.len()).map(|row| decide(data, row, centers, 0..centers.len()).label).collect()
}

fn assert_centers_are_means(data: &Data, labels: &[u32], centers: &Matrix) {
    let origin = vec![0.0; data.dims()];
    for (cluster, center) in centers.rows().enumerate() {
        let members: Vec<_> =
            (0..data.len()).filter(|&row| labels[row] == cluster as u32).collect();
        let weight: f64 = members.iter().map(|&row| data.weight(row)).sum();
        let mut mean = origin.clone();
        members
            .iter()
            .for_each(|&row| data.add_row(row, data.weight(row) / weight, &origin, &mut mean));
        if weight > 0.0 && (!data.is_spherical() || normalize(&mut mean)) {
            let close = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-7 * (1.0 + b.abs());
            assert!(center.iter().zip(&mean).all(close), "{center:?} is not the mean {mean:?}");
        }
    }
}

/// An engine that is held to the naive loop at every step.
struct Checked<'a>(Engine<'a>);

impl Source for Checked<'_> {
    fn assign(&mut self, ctx: &Context, centers: &Matrix, moves: Option<&[f64]>) -> Result<bool> {
        if moves.is_some() {
            assert_centers_are_means(self.0.data, &self.0.labels, centers);
        }
        let assigned = self.0.assign(ctx, centers, moves);
        assert_eq!(self.0.labels, naive_labels(self.0.data, centers));
        assigned
    }

    fn mean_variance(&self, ctx: &Context) -> Result<f64> {
        self.0.mean_variance(ctx)
    }

    fn is_settled(&self) -> bool {
        self.0.is_settled()
    }

    fn sums(&mut self, ctx: &Context, centers: &Matrix) -> Result<(Sums, f64)> {
        self.0.sums(ctx, centers)
    }

    fn take_worst(
        &mut self,
        ctx: &Context,
        centers: &Matrix,
        empty: &[usize],
    ) -> Result<WorstRows> {
        self.0.take_worst(ctx, centers, empty)
    }

    fn keep(
        &mut self,
        ctx: &Context,
        sums: Sums,
        means: &mut Means,
        centers: &mut Matrix,
    ) -> Result<()> {
        self.0.keep(ctx, sums, means, centers)
    }
}

proptest! {
    #![proptest_config(cases(300))]

    /// Checked step by step, so that a tie broken by rounding cannot excuse a later difference.
    #[test]
    fn every_plan_and_level_takes_the_naive_steps(
        seed: u64,
        rows in 1usize..500,
        dims in prop::sample::select(vec![1, 2, 3, 4, 5, 9, 16, 17, 40, 130]),
        k in 1usize..70,
        twist in twists(),
        (narrow, weighted, spherical) in any::<(bool, bool, bool)>(),
    ) {
        let rng = &mut sampling::rng(seed);
        let wide = generate(seed, rows, dims, twist);
        let narrowed: Vec<f32> = wide.iter().map(|&value| value as f32).collect();
        let weights: Vec<f64> = (0..rows).map(|_| rng.random_range(0.1..9.0)).collect();
        let data = Data::new(if narrow { Values::F32(&narrowed) } else { Values::F64(&wide) }, dims);
        let data = data.with_weights(weighted.then_some(&weights));
        let norms = crate::data::checks::inverse_norms(&Context::new(1, None), &data).unwrap();
        let data = if spherical && dims > 1 { data.with_unit_rows(&norms) } else { data };
        let mut start = data.gather((0..k.min(rows)).map(|_| rng.random_range(0..rows)));
        match twist {
            Twist::FarStart => start.row_mut(0).fill(1e40),
            Twist::RepeatedStart => start = start.select((0..start.len()).map(|c| c % 2)),
            _ => {}
        }
        for (_, level) in available_levels() {
            let ctx = Context::new(1, None).with_level(level);
            prop_assert_eq!(nearest(&ctx, &data, &start).unwrap().0, naive_labels(&data, &start));
            prop_assert_eq!(QuantizedCenters::new(level, &start).nearest(level, &data, &start), naive_labels(&data, &start));
            for plan in [Plan::Groups(1), Plan::Groups(3), Plan::Groups(32), Plan::Elkan, Plan::Plain] {
                let mut checked = Checked(Engine::new(&data, &start, plan));
                iterate(&ctx, &data, &mut checked, &mut start.clone(), Stop::after(8)).unwrap();
            }
        }
    }
}

#[test]
fn threads_and_shards_change_no_bit() {
    for (dims, k) in [(2, 40), (40, 150), (100, 12)] {
        let rows = blobs(&mut sampling::rng(3), 12_000, dims, 9, 2.0);
        let fit = |threads| {
            let ctx = Context::new(threads, None);
            lloyd(&ctx, &rows.as_data(), rows.select(0..k), Stop::after(12)).unwrap().partition
        };
        let (one, seven) = (fit(1), fit(7));
        assert_eq!(one.labels, naive_labels(&rows.as_data(), &one.centers));
        assert_eq!(
            (one.centers, one.labels, one.errors),
            (seven.centers, seven.labels, seven.errors)
        );
    }
}

#[test]
fn plans_stay_inside_the_budget() {
    for (rows, dims, k) in [(1_000_000, 2, 1000), (200_000, 128, 100), (200_000, 128, 5000)] {
        let values = vec![0.0; rows * dims];
        let data = Data::new(Values::F32(&values), dims);
        assert!(Plan::choose(&data, k, 300).bytes(&data, k) <= data.memory_budget());
    }
}
