//! Threads, for work that is large enough to pay for them.

use rayon::prelude::*;

/// Bytes of work for which one more thread pays. Starting one costs about what relocating a tenth
/// of this does.
const WORK_PER_THREAD: u64 = 512 << 10;

/// Does the jobs, which come to `work` bytes, and returns their results in order. `limit` is the
/// user's, if any.
pub fn map<J: Send, R: Send>(
    limit: Option<usize>,
    work: u64,
    jobs: Vec<J>,
    run: impl Fn(J) -> R + Sync + Send,
) -> Vec<R> {
    let worthwhile = ((work / WORK_PER_THREAD) as usize).min(jobs.len());
    let available = || std::thread::available_parallelism().map_or(1, usize::from);
    let count = if worthwhile < 2 { 1 } else { worthwhile.min(limit.unwrap_or_else(available)) };
    // A system that has no thread to give still gets its link.
    match (count > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(count).build()) {
        Some(Ok(pool)) => pool.install(|| jobs.into_par_iter().with_max_len(1).map(run).collect()),
        _ => jobs.into_iter().map(run).collect(),
    }
}
