//! Symbol names as their authors wrote them. Used only when printing.

/// The C++ or Rust name behind a symbol, or the symbol itself.
pub fn demangle(symbol: &[u8]) -> String {
    let text = String::from_utf8_lossy(symbol);
    if let Ok(rust) = rustc_demangle::try_demangle(&text) {
        // A C++ variable in a namespace parses as a Rust path too, and prints the same.
        return format!("{rust:#}");
    }
    // Without the prefix test, a C function named `f` or `i` would come out as a type.
    let cpp = symbol.starts_with(b"_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    cpp.and_then(|parsed| parsed.demangle().ok()).unwrap_or_else(|| text.into_owned())
}
