//! Reports the latency of one row: for the model of `examples/serving.py`, and for a system alone.
//!
//! `cargo run --release --features npz --example latency -- model.npz`

use std::hint::black_box;
use std::time::Instant;

use shiftcps::{Calibration, Error, Features, Model, PredictiveSystem, Row};

const QUERIES: usize = 200_000;

/// Steps of the golden ratio scatter the queries over `[0, 1)`, as live traffic would.
fn scattered(step: usize) -> f64 {
    (step as f64 * 0.618_033_988_749_895).fract()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::load(std::env::args().nth(1).ok_or("usage: latency MODEL.npz")?)?;
    let mut workspace = model.workspace();
    let residuals: Vec<f64> = (0..10_000).map(scattered).collect();
    let ratios: Vec<f64> = (0..10_000).map(|row| 0.1 + scattered(7 * row)).collect();
    let system = PredictiveSystem::new(Calibration::new(&residuals).likelihood_ratios(&ratios))?;
    let row = |share: f64| Row::new(0.0).likelihood_ratio(0.1 + 3.0 * share);

    report("clock alone", Ok)?;
    report("model's interval", |shares| {
        let cells = shares.map(|share| 4.0 * share - 2.0);
        model.predict(Features::new(&cells), &mut workspace)?.interval(0.9)
    })?;
    report("system's cdf", |[y, share]| system.cdf(row(share), y, 0.5))?;
    report("system's interval", |[_, share]| system.interval(row(share), 0.9))?;
    Ok(())
}

fn report<T>(name: &str, mut ask: impl FnMut([f64; 2]) -> Result<T, Error>) -> Result<(), Error> {
    let mut nanoseconds = Vec::with_capacity(QUERIES);
    for query in 0..QUERIES {
        let shares = black_box([scattered(query), scattered(query * query)]);
        let started = Instant::now();
        black_box(ask(shares)?);
        nanoseconds.push(started.elapsed().as_nanos());
    }
    nanoseconds.sort_unstable();
    let percentile = |percent: usize| nanoseconds[nanoseconds.len() * percent / 100];
    println!("{name}: median {} ns, 99th percentile {} ns", percentile(50), percentile(99));
    Ok(())
}
