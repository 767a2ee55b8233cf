//! Threads, for work that is large enough to pay for them. They last only as long as that work: a
//! pool would cost a small link more than it saves.

use std::cell::OnceCell;
use std::error::Error;
use std::sync::mpsc::{self, Sender};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Scope};

use memmap2::MmapOptions;

/// Bytes of work for which one more thread pays. Starting one costs about what relocating a tenth
/// of this does.
const WORK_PER_THREAD: u64 = 512 << 10;
/// Several times its stack.
const ROOM_PER_THREAD: usize = 16 << 20;

/// `limit` is the user's, if any.
pub fn available(limit: Option<usize>) -> usize {
    static PROCESSORS: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    limit.unwrap_or_else(|| *PROCESSORS)
}

/// Whether memory has room for `count` more threads. One that finds none once it has started ends
/// the process, and the work needs the memory more.
fn has_room(count: usize) -> bool {
    MmapOptions::new().len(count * ROOM_PER_THREAD).no_reserve_swap().map_anon().is_ok()
}

fn builder() -> Option<thread::Builder> {
    has_room(1).then(thread::Builder::new)
}

/// Drops a value on another thread, or on this one if there is none to be had.
pub fn drop_aside(value: impl Send + 'static) {
    let _ = builder().map(|builder| builder.spawn(move || drop(value)));
}

/// Does `work` on a new stack of `size` bytes if it can, and otherwise on this one.
pub fn on_stack<R: Send>(size: usize, work: impl FnOnce() -> R + Send) -> R {
    let mut work = Some(work);
    let mut run = || work.take().map(|work| work());
    let result = thread::scope(|scope| {
        let thread = builder()?.stack_size(size).spawn_scoped(scope, &mut run).ok()?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    });
    result.or_else(run).expect("one of the two has done the work")
}

/// Runs `work`, whose parallel iterators keep to the user's `limit`. Where threads cannot start,
/// they run on this one.
pub fn limited<R: Send>(limit: Option<usize>, work: impl FnOnce() -> R + Send) -> R {
    let count = available(limit).min(available(None));
    let builder = || rayon::ThreadPoolBuilder::new().num_threads(count);
    if count == available(None) {
        start_pool();
    } else if let Some(Ok(pool)) = has_room(count).then(|| builder().build()) {
        return pool.install(work);
    } else {
        work_alone();
    }
    work()
}

/// Makes it safe for this thread to use parallel iterators, which panic if their pool cannot start.
pub fn start_pool() {
    static HAS_STARTED: LazyLock<bool> = LazyLock::new(|| {
        // An error without a cause says that the pool is there already.
        let start = || rayon::ThreadPoolBuilder::new().build_global();
        has_room(available(None)) && start().err().is_none_or(|error| error.source().is_none())
    });
    if rayon::current_thread_index().is_none() && !*HAS_STARTED {
        work_alone();
    }
}

/// Makes this thread a pool of its own for good, unless it is in one.
fn work_alone() {
    std::mem::forget(rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build());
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
        let jobs = std::iter::from_fn(|| lock(&queue).next());
        jobs.map(|(index, job)| (index, run(job, &mut scratch))).collect::<Vec<_>>()
    };
    thread::scope(|scope| {
        // A system that has no thread to give still gets its link.
        let spawn = |_| builder()?.spawn_scoped(scope, work).ok();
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

/// Does the jobs on `count` threads, and passes their results to `consume` one at a time and in
/// order. No thread waits for its turn: whichever finds the consumer free feeds it all that is due.
pub fn in_order<J: Send, R: Send>(
    count: usize,
    jobs: Vec<J>,
    run: impl Fn(J) -> R + Sync,
    consume: impl FnMut(R) + Send,
) {
    let finished: Vec<_> = jobs.iter().map(|_| Mutex::new(None)).collect();
    let consumer = Mutex::new((0, consume));
    let feed = || {
        let Ok(mut consumer) = consumer.try_lock() else { return };
        let (due, consume) = &mut *consumer;
        while let Some(result) = finished.get(*due).and_then(|result| lock(result).take()) {
            consume(result);
            *due += 1;
        }
    };
    let run = |(job, result), (): &mut ()| {
        let value = run(job);
        *lock(result) = Some(value);
        feed();
    };
    share(count, jobs.into_iter().zip(&finished).collect(), run, || ());
    feed();
}

/// Does two jobs, the first on a thread of its own if `is_worthwhile`.
pub fn join<A: Send, B>(
    limit: Option<usize>,
    is_worthwhile: bool,
    aside: impl FnOnce() -> A + Send,
    own: impl FnOnce() -> B,
) -> (A, B) {
    if !is_worthwhile || available(limit) == 1 {
        return (aside(), own());
    }
    let (mut results, own) = share(2, vec![aside], |job, (): &mut ()| job(), own);
    (results.remove(0), own)
}

/// A panic that poisons a lock is passed on when its thread is joined.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

type Errand<'s> = Box<dyn FnOnce() + Send + 's>;

/// A second thread for work that the first would otherwise come to later and do itself. It starts
/// with its first errand, and ends once it is dropped and has run them all.
pub struct Helper<'s, 'e> {
    scope: &'s Scope<'s, 'e>,
    limit: Option<usize>,
    errands: OnceCell<Option<Sender<Errand<'s>>>>,
}

impl<'s, 'e> Helper<'s, 'e> {
    pub fn new(scope: &'s Scope<'s, 'e>, limit: Option<usize>) -> Self {
        Self { scope, limit, errands: OnceCell::new() }
    }

    pub fn has_started(&self) -> bool {
        self.errands.get().is_some()
    }

    /// The errand is dropped if there is no thread to be had.
    pub fn send(&self, errand: impl FnOnce() + Send + 's) {
        let errands = self.errands.get_or_init(|| {
            let (sender, errands) = mpsc::channel::<Errand<'s>>();
            let work = move || errands.into_iter().for_each(|errand| errand());
            let spawn = || builder()?.spawn_scoped(self.scope, work).ok();
            (available(self.limit) > 1).then(spawn).flatten().map(|_| sender)
        });
        if let Some(errands) = errands {
            // Only a panic ends the thread early, and the scope passes that on.
            let _ = errands.send(Box::new(errand));
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn parallel_iterators_keep_to_the_limit() {
        let threads = |limit| super::limited(limit, rayon::current_num_threads);
        assert_eq!(threads(Some(1)), 1);
        assert_eq!(threads(Some(1024)), threads(None));
    }

    #[test]
    fn results_are_consumed_in_order() {
        for threads in [1, 2, 7] {
            let mut seen = Vec::new();
            let slow_at_times = |job: u32| {
                (0..job % 5).for_each(|_| std::thread::yield_now());
                job
            };
            super::in_order(threads, (0..500).collect(), slow_at_times, |job| seen.push(job));
            assert_eq!(seen, (0..500).collect::<Vec<_>>());
        }
    }
}
