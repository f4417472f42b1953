//! Streams through the public interface, without Python.

use proptest::prelude::*;
use shiftcps::{
    Adaptive, AdaptiveIntervals, AdaptiveQuantiles, Calibration, OnlinePredictiveSystem,
    PredictiveSystem, ReferenceSample, Row, Rows, ShiftMonitor,
};

fn tenths() -> impl Strategy<Value = f64> {
    (-99..99).prop_map(|tenths| f64::from(tenths) / 10.0)
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn an_online_system_answers_as_a_fixed_one_of_the_same_points(
        points in proptest::collection::vec((tenths(), 0.01..100.0), 1..600),
        window in proptest::option::of(1..200_usize),
        decay in prop_oneof![Just(1.0), 0.5..1.0],
        (y_hat, y, ratio, level) in (tenths(), tenths(), 0.0..10.0, 0.0..1.0),
    ) {
        let mut online = OnlinePredictiveSystem::new(window, decay)?;
        for &(residual, ratio) in &points {
            online.update(residual, Some(ratio))?;
        }
        let held = points.iter().rev().take(window.unwrap_or(usize::MAX)).zip(0..);
        let (residuals, ratios): (Vec<f64>, Vec<f64>) =
            held.map(|(point, age)| (point.0, point.1 * f64::powi(decay, age))).unzip();
        let fixed = PredictiveSystem::new(Calibration::new(&residuals).likelihood_ratios(&ratios))?;
        let row = Row::new(y_hat).likelihood_ratio(ratio);
        prop_assert_eq!(online.interval(row, level)?, fixed.interval(row, level)?);
        prop_assert_eq!(online.snapshot()?.interval(row, level)?, fixed.interval(row, level)?);
        prop_assert!((online.cdf(row, y, level)? - fixed.cdf(row, y, level)?).abs() < 1e-12);
    }

    #[test]
    fn aci_keeps_its_bound_and_quantiles_never_cross(
        y in proptest::collection::vec(tenths(), 200..400),
        (trend, gamma, delay) in (-1.0..1.0, 0.05..1.0, 0..10_usize),
    ) {
        let y: Vec<f64> = y.iter().zip(0..).map(|(y, t)| y + trend * f64::from(t)).collect();
        let (zeros, n) = (vec![0.0; y.len()], y.len() as f64);
        let mut system = OnlinePredictiveSystem::new(Some(50), 1.0)?;
        let mut aci = AdaptiveIntervals::aci(0.9, gamma)?;
        let ends = aci.replay(&mut system, Rows::new(&zeros), &y, delay)?;
        let missed = ends.chunks(2).zip(&y).filter(|(ends, y)| **y < ends[0] || **y > ends[1]);
        let bound = (0.9 + gamma * (delay + 1) as f64) / (gamma * n);
        prop_assert!((missed.count() as f64 / n - 0.1).abs() <= bound);

        let mut adaptive = AdaptiveQuantiles::new(&[0.1, 0.49, 0.5, 0.9], gamma)?;
        let quantiles = adaptive.replay(&mut system, Rows::new(&zeros), &y, delay)?;
        prop_assert!(quantiles.chunks(4).all(|row| row.is_sorted()));
    }
}

#[test]
fn a_bad_value_changes_nothing() -> Result<(), shiftcps::Error> {
    let mut system = OnlinePredictiveSystem::new(None, 1.0)?;
    let (mut adaptive, rows) = (AdaptiveIntervals::dtaci(0.9)?, Rows::new(&[0.0, 0.0]));
    assert!(system.extend(&[1.0, f64::NAN], None).is_err());
    assert!(system.extend(&[1.0, 2.0], Some(&[])).is_err());
    assert!(system.replay(rows, &[1.0, 2.0], &[0.5, 2.0], 0.9).is_err());
    assert!(adaptive.replay(&mut system, rows, &[1.0, f64::INFINITY], 0).is_err());
    assert!(adaptive.update(&mut system, Row::new(0.0), 1.0, Some(&[0.0])).is_err());
    assert!(system.is_empty());
    assert_eq!(adaptive, AdaptiveIntervals::dtaci(0.9)?);

    let (mut monitor, mut sample) = (ShiftMonitor::new(0.01)?, ReferenceSample::new(9)?);
    assert!(monitor.update(&[0.5, f64::NAN]).is_err());
    assert!(sample.p_values(&[1.0, 2.0], &[[0.5, 0.5]]).is_err());
    assert_eq!((monitor, sample.residuals()), (ShiftMonitor::new(0.01)?, vec![]));
    Ok(())
}
