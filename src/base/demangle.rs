//! Symbol names as their authors wrote them. Used only when printing, and for patterns that users type.

use std::fmt;

use super::glob;

/// Back references let a short symbol stand for a name of any length, which is then left mangled.
const LONGEST_NAME: usize = 64 << 10;

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_NAME { Err(fmt::Error) } else { Ok(()) }
    }
}

/// The C++ or Rust name behind a symbol, or the symbol itself.
pub fn demangle(symbol: &[u8]) -> String {
    let text = String::from_utf8_lossy(symbol);
    if let Ok(rust) = rustc_demangle::try_demangle(&text) {
        // A C++ variable in a namespace parses as a Rust path too, and prints the same.
        return format!("{rust:#}");
    }
    // Without the prefix test, a C function named `f` or `i` would come out as a type.
    let cpp = symbol.starts_with(b"_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    let mut name = Bounded(String::new());
    match cpp.map(|parsed| parsed.structured_demangle(&mut name, &Default::default())) {
        Some(Ok(())) => name.0,
        _ => text.into_owned(),
    }
}

/// Whether a user's pattern matches a symbol, mangled or not. `operator[]` is a name, although it
/// looks like a pattern; and `f` stands for `f(int)`.
pub fn matches_symbol(pattern: &[u8], symbol: &[u8]) -> bool {
    let fits = |name: &[u8]| name == pattern || glob::matches(pattern, name);
    fits(symbol) || {
        let label = demangle(symbol);
        fits(label.as_bytes()) || label.split_once('(').is_some_and(|it| fits(it.0.as_bytes()))
    }
}
