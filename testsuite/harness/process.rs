//! Runs tools so that one that is missing, fails or hangs ends the test with its output.

use std::io::{Seek, Write};
use std::os::unix::fs::FileExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// Only for ending hangs, so long enough for an overloaded machine.
const PATIENCE: Duration = Duration::from_secs(300);

/// A command line: a string is split at white space, a list is taken as it is.
pub trait Arguments {
    fn words(&self) -> Vec<String>;
}

impl Arguments for str {
    fn words(&self) -> Vec<String> {
        self.split_whitespace().map(String::from).collect()
    }
}

impl Arguments for String {
    fn words(&self) -> Vec<String> {
        self.as_str().words()
    }
}

impl<T: AsRef<str>> Arguments for [T] {
    fn words(&self) -> Vec<String> {
        self.iter().map(|word| word.as_ref().to_owned()).collect()
    }
}

impl<T: AsRef<str>, const N: usize> Arguments for [T; N] {
    fn words(&self) -> Vec<String> {
        self.as_slice().words()
    }
}

impl<T: AsRef<str>> Arguments for Vec<T> {
    fn words(&self) -> Vec<String> {
        self.as_slice().words()
    }
}

impl<T: Arguments + ?Sized> Arguments for &T {
    fn words(&self) -> Vec<String> {
        (**self).words()
    }
}

/// A finished process. The checks return `self`, so that they chain.
#[derive(Clone, Debug)]
pub struct Run {
    pub command: String,
    /// The exit status, or `None` if a signal ended the process.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Checks for exit status 0.
    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert!(self.code == Some(0), "expected success\n{self}");
        self
    }

    /// Checks for exit status 1 with a message, and no panic.
    #[track_caller]
    pub fn fails(self) -> Self {
        assert!(self.code == Some(1), "expected exit status 1\n{self}");
        assert!(!self.text().trim().is_empty(), "expected a message\n{self}");
        self.never_says("panicked at")
    }

    /// Checks that either stream contains `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text().contains(text), "expected {text:?}\n{self}");
        self
    }

    /// Checks that neither stream contains `text`.
    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.text().contains(text), "did not expect {text:?}\n{self}");
        self
    }

    /// Both streams, standard output first.
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

impl std::fmt::Display for Run {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "$ {}\n{}[exit status {:?}]", self.command, self.text(), self.code)
    }
}

/// Runs a command to its end.
#[track_caller]
pub fn run(command: &mut Command) -> Run {
    run_until(command, "", None)
}

/// Runs a command with `input` on its standard input, and ends it once it has printed `marker`.
#[track_caller]
pub fn run_until(command: &mut Command, input: &str, marker: Option<&str>) -> Run {
    let [mut stdin, stdout, stderr] = [(); 3].map(|()| tempfile::tempfile().unwrap());
    stdin.write_all(input.as_bytes()).unwrap();
    stdin.rewind().unwrap();
    let share = |file: &std::fs::File| Stdio::from(file.try_clone().unwrap());
    command.stdin(stdin).stdout(share(&stdout)).stderr(share(&stderr));
    let described = format!("{command:?}").replace('"', "");
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => {
            panic!("cannot run {described}: {error}; testsuite/run installs what is missing")
        }
    };

    // Positioned reads leave alone the offset that the child writes at.
    let contents = |file: &std::fs::File| {
        let mut bytes = vec![0; file.metadata().unwrap().len() as usize];
        file.read_exact_at(&mut bytes, 0).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    };
    let start = Instant::now();
    let mut hung = false;
    let status = loop {
        if let Some(status) = child.try_wait().unwrap() {
            break status;
        }
        hung = start.elapsed() > PATIENCE;
        if hung
            || marker
                .is_some_and(|marker| (contents(&stdout) + &contents(&stderr)).contains(marker))
        {
            child.kill().unwrap();
            break child.wait().unwrap();
        }
        std::thread::sleep(
            (start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)),
        );
    };
    let run = Run {
        command: described,
        code: status.code(),
        stdout: contents(&stdout),
        stderr: contents(&stderr),
    };
    assert!(!hung, "still running after {PATIENCE:?}\n{run}");
    run
}
