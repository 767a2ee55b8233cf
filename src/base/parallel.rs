//! Threads, for work that is large enough to pay for them. They last only as long as that work: a
//! pool would cost a small link more than it saves.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::thread;

/// Bytes of work for which one more thread pays. Starting one costs about what relocating a tenth
/// of this does.
const WORK_PER_THREAD: u64 = 512 << 10;

/// `limit` is the user's, if any.
pub fn available(limit: Option<usize>) -> usize {
    static PROCESSORS: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    limit.unwrap_or_else(|| *PROCESSORS)
}

/// How many threads should share `work` bytes.
pub fn count(limit: Option<usize>, work: u64) -> usize {
    match (work / WORK_PER_THREAD) as usize {
        0 | 1 => 1,
        worthwhile => worthwhile.min(available(limit)),
    }
}

/// Does the jobs on `count` threads, each with a scratch value of its own, and returns their
/// results in order. The calling thread is one of them, once it has done `first`.
pub fn share<J: Send, S: Default, R: Send, F>(
    count: usize,
    jobs: Vec<J>,
    run: impl Fn(J, &mut S) -> R + Sync,
    first: impl FnOnce() -> F,
) -> (Vec<R>, F) {
    let helpers = (count - 1).min(jobs.len());
    let queue = Mutex::new(jobs.into_iter().enumerate());
    let work = || {
        let mut scratch = S::default();
        let jobs =
            std::iter::from_fn(|| queue.lock().unwrap_or_else(PoisonError::into_inner).next());
        jobs.map(|(index, job)| (index, run(job, &mut scratch))).collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        // A system that has no thread to give still gets its link.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (0..helpers).map_while(spawn).collect();
        let (own, mut results) = (first(), work());
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results.sort_unstable_by_key(|&(index, _)| index);
        (results.into_iter().map(|(_, result)| result).collect(), own)
    })
}

/// Does the jobs, which come to `work` bytes, and returns their results in order.
pub fn map<J: Send, R: Send>(
    limit: Option<usize>,
    work: u64,
    jobs: Vec<J>,
    run: impl Fn(J) -> R + Sync,
) -> Vec<R> {
    share(count(limit, work), jobs, |job, (): &mut ()| run(job), || ()).0
}
