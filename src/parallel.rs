//! Sharing large jobs among threads.
//!
//! Threads live for one call. Starting them costs tens of microseconds, and in return there is no
//! pool to hang in a forked child or to idle in a server.

use std::panic::resume_unwind;
use std::sync::{Mutex, OnceLock};
use std::thread;

/// Fewer rows than this do not repay starting a thread.
pub const ROWS_PER_THREAD: usize = 32_768;
/// Rows that a thread takes at a time.
pub const CHUNK: usize = 8_192;

static CORES: OnceLock<usize> = OnceLock::new();

/// [`OnceLock::get_or_init`], but with nothing locked while `build` runs: a child that was forked
/// meanwhile would wait for ever. Threads that meet here may each build the value.
#[inline]
pub fn cached<T>(cell: &OnceLock<T>, build: impl FnOnce() -> T) -> &T {
    cell.get().unwrap_or_else(|| {
        let value = build();
        cell.get_or_init(|| value)
    })
}

/// The count in a variable. OpenMP's may list one for each level of nesting, outermost first.
fn thread_limit(name: &str) -> Option<usize> {
    std::env::var(name).ok()?.split(',').next()?.trim().parse().ok().filter(|&count| count > 0)
}

fn thread_count(rows: usize) -> usize {
    if rows < 2 * ROWS_PER_THREAD {
        return 1;
    }
    // joblib and Dask tell their workers how many threads to use through OpenMP's variable.
    let limit = thread_limit("SHIFTCPS_NUM_THREADS").or_else(|| thread_limit("OMP_NUM_THREADS"));
    let cores = || thread::available_parallelism().map_or(1, usize::from);
    limit.unwrap_or_else(|| *cached(&CORES, cores)).min(rows / ROWS_PER_THREAD)
}

/// Runs `job` on every part of a task that spans `rows` rows, and says whether all returned true.
pub fn all<P>(
    rows: usize,
    parts: impl Iterator<Item = P> + Send,
    job: impl Fn(P) -> bool + Sync,
) -> bool {
    let threads = thread_count(rows);
    if threads == 1 {
        return parts.fold(true, |ok, part| job(part) & ok);
    }
    let queue = Mutex::new(parts);
    let next = || queue.lock().expect("taking a part does not panic").next();
    let work = || std::iter::from_fn(next).fold(true, |ok, part| job(part) & ok);
    thread::scope(|scope| {
        // If the system refuses a thread, those that started share its work.
        let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let others: Vec<_> = (1..threads).map_while(start).collect();
        let results = others.into_iter().map(|other| other.join());
        results.fold(work(), |ok, other| other.unwrap_or_else(|cause| resume_unwind(cause)) & ok)
    })
}

/// Fills `out`, which has `width` values a row, by calling `job(first_row, part_of_out)`.
pub fn fill(out: &mut [f64], width: usize, job: impl Fn(usize, &mut [f64]) -> bool + Sync) -> bool {
    let rows = CHUNK.div_ceil(width.max(1)).max(128);
    all(out.len(), out.chunks_mut(rows * width.max(1)).enumerate(), |(index, part)| {
        job(index * rows, part)
    })
}
