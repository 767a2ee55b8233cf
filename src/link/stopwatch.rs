//! `--time`: how long each phase took.

use std::time::{Duration, Instant};

pub struct Stopwatch {
    start: Instant,
    phases: Vec<(&'static str, Duration)>,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self { start: Instant::now(), phases: Vec::new() }
    }

    pub fn time<T>(&mut self, phase: &'static str, job: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = job();
        self.phases.push((phase, start.elapsed()));
        result
    }

    pub fn table(&self) -> String {
        let rows = self.phases.iter().copied().chain([("total", self.start.elapsed())]);
        rows.map(|(phase, time)| format!("{phase:<18}{:>9.2} ms\n", time.as_secs_f64() * 1e3))
            .collect()
    }
}
