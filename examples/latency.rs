//! Loads a system that Python saved, and reports the latency of single queries.
//!
//! `cargo run --release --features npz --example latency -- system.npz`

use std::hint::black_box;
use std::time::Instant;

use shiftcps::{Error, PredictiveSystem, Row};

const QUERIES: usize = 200_000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args().nth(1).ok_or("usage: latency SYSTEM.npz")?;
    let (system, _labels) = PredictiveSystem::load(path)?;

    // Steps of the golden ratio scatter the queries over the table, as live traffic would.
    let scattered = |query: usize| (query as f64 * 0.618_033_988_749_895).fract();
    let mut queries = Vec::with_capacity(QUERIES);
    for query in 0..QUERIES {
        let mut row = Row::new(query as f64);
        if system.has_ratios() {
            row = row.likelihood_ratio(0.1 + 3.0 * scattered(7 * query));
        }
        if system.has_sigmas() {
            row = row.sigma(1.0);
        }
        if system.has_bins() {
            row = row.bin(0);
        }
        queries.push((row, system.quantile(row, scattered(query), shiftcps::Side::Point)?));
    }

    report("clock alone", &queries, |_, y| Ok(y))?;
    report("cdf", &queries, |row, y| system.cdf(row, y, 0.5))?;
    report("interval", &queries, |row, _| system.interval(row, 0.9))?;
    Ok(())
}

fn report<T>(
    name: &str,
    queries: &[(Row, f64)],
    ask: impl Fn(Row, f64) -> Result<T, Error>,
) -> Result<(), Error> {
    let mut nanoseconds = Vec::with_capacity(queries.len());
    for &(row, y) in queries {
        let started = Instant::now();
        black_box(ask(black_box(row), black_box(y))?);
        nanoseconds.push(started.elapsed().as_nanos());
    }
    nanoseconds.sort_unstable();
    let percentile = |percent: usize| nanoseconds[nanoseconds.len() * percent / 100];
    println!("{name}: median {} ns, 99th percentile {} ns", percentile(50), percentile(99));
    Ok(())
}
