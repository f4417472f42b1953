//! The crate's public interface against naive sums.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use shiftcps::{Calibration, Error, PredictiveSystem, Row, Rows, Side};

/// Whole weights, whose sums are exact, on scores that tie, cluster and span all magnitudes.
fn points(most: usize) -> impl Strategy<Value = Vec<(f64, f64, u32)>> {
    let score = prop_oneof![
        (-3..3).prop_map(f64::from),
        -1.0..1.0,
        (0.0..1e-12).prop_map(|offset| 5.0 + offset),
        prop::num::f64::NORMAL | prop::num::f64::NEGATIVE | prop::num::f64::POSITIVE,
    ];
    prop::collection::vec((score, (0..4).prop_map(f64::from), 0..3_u32), 1..most)
        .prop_filter("some weight", |points| points.iter().any(|point| point.1 > 0.0))
}

fn weight_where(points: &[(f64, f64, u32)], bin: u32, holds: impl Fn(f64) -> bool) -> f64 {
    points.iter().filter(|point| point.2 == bin && holds(point.0)).map(|point| point.1).sum()
}

fn system_of(points: &[(f64, f64, u32)]) -> PredictiveSystem {
    let (scores, ratios, bins): (Vec<_>, Vec<_>, Vec<_>) = points.iter().copied().collect();
    PredictiveSystem::new(Calibration::new(&scores).likelihood_ratios(&ratios).bins(&bins)).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(0), ..ProptestConfig::default() })]

    #[test]
    fn cdf_and_bounds_match_their_definitions(points in points(300), percent in 1..100_u32, tau in 0.0..1.0) {
        let (system, level) = (system_of(&points), f64::from(percent) / 100.0);
        for &(y, _, bin) in &points {
            let (row, total) = (Row::new(0.0).likelihood_ratio(2.0).bin(bin), weight_where(&points, bin, |_| true) + 2.0);
            let (below, tied) = (weight_where(&points, bin, |z| z < y), weight_where(&points, bin, |z| z == y));
            prop_assert!((system.cdf(row, y, tau)? - (below + tau * (tied + 2.0)) / total).abs() < 1e-14);
            let wanted = f64::from(percent) * total;
            prop_assert_eq!(system.quantile(row, level, Side::Upper)? <= y, 100.0 * (below + tied) >= wanted);
            prop_assert_eq!(system.quantile(row, level, Side::Lower)? <= y, 100.0 * (below + tied + 2.0) > wanted);
        }
    }

    #[test]
    fn batches_equal_single_rows(points in points(2_000), confidence in 0.0..1.0) {
        let system = system_of(&points);
        let (y, ratios, mut bins): (Vec<_>, Vec<_>, Vec<_>) = points.iter().copied().collect();
        bins[0] = 9;
        let y_hat = vec![0.0; y.len()];
        let batch = system.predict(Rows::new(&y_hat).likelihood_ratios(&ratios).bins(&bins))?;
        let (cdf, intervals, crps) = (batch.cdf(&y, &[0.25])?, batch.interval(confidence)?, batch.crps(&y)?);
        for at in 0..y.len() {
            let row = Row::new(0.0).likelihood_ratio(ratios[at]).bin(bins[at]);
            prop_assert_eq!(cdf[at], system.cdf(row, y[at], 0.25)?);
            prop_assert_eq!(<(f64, f64)>::from(intervals[at]), system.interval(row, confidence)?);
            prop_assert_eq!(crps[at].to_bits(), system.crps(row, y[at])?.to_bits());
        }
    }

    #[test]
    fn any_numbers_give_an_error_or_a_probability(numbers in prop::collection::vec(prop::num::f64::ANY, 7)) {
        let calibration = Calibration::new(&numbers[..2]).likelihood_ratios(&numbers[2..4]);
        let row = Row::new(numbers[4]).likelihood_ratio(numbers[5]);
        if let Ok(q) = PredictiveSystem::new(calibration).and_then(|system| system.cdf(row, numbers[6], 0.5)) {
            prop_assert!((0.0..=1.0).contains(&q));
        }
    }
}

#[test]
fn errors_name_the_argument_and_position() {
    let error =
        PredictiveSystem::new(Calibration::new(&[1.0, 2.0]).sigmas(&[1.0, 0.0])).unwrap_err();
    assert_eq!(error.to_string(), "sigmas must be finite and above zero, but position 1 is 0");
    assert_eq!(PredictiveSystem::new(Calibration::new(&[])).unwrap_err(), Error::Size(0));
    assert!(PredictiveSystem::new(Calibration::new(&[1.0]).bins(&[u32::MAX])).is_err());
    let system = PredictiveSystem::new(Calibration::new(&[1.0])).unwrap();
    assert_eq!(system.interval(Row::new(0.0).sigma(1.0), 0.9), Err(Error::Unmatched("sigmas")));
}

#[test]
fn single_queries_do_not_allocate() {
    let system = system_of(&(0..1000).map(|at| (f64::from(at), 1.0, at % 2)).collect::<Vec<_>>());
    let row = Row::new(0.0).likelihood_ratio(1.0).bin(1);
    let counted = allocation_counter::measure(|| {
        system.cdf(row, 3.0, 0.5).unwrap();
        system.quantile(row, 0.3, Side::Outer).unwrap();
        system.interval(row, 0.9).unwrap();
    });
    assert_eq!(counted.count_total, 0);
    assert!(allocation_counter::measure(|| drop(system.crps(row, 3.0))).count_total > 0);
}
