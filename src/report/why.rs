//! `--why-live` and `--why-extract`: the chains of references that brought something into the link.

use std::fmt::Write;

use super::describe::demangled;
use super::model::{Extraction, File, Kept, Removal, Report};
use crate::base::glob;

impl Report {
    /// A paragraph for each symbol that the pattern matches, mangled or not. `None` if there is none.
    pub fn why_live(&self, pattern: &[u8]) -> Option<String> {
        // `operator[]` is a name, although it looks like a pattern; and `f` stands for `f(int)`.
        let fits =
            |name: &str| name.as_bytes() == pattern || glob::matches(pattern, name.as_bytes());
        let matches = |name: &str, label: &str| {
            fits(name) || fits(label) || label.split_once('(').is_some_and(|(bare, _)| fits(bare))
        };
        let mut lines = Vec::new();
        for symbol in self.symbols.iter().filter(|symbol| matches(&symbol.name, symbol.label())) {
            let label = symbol.label();
            match symbol.section {
                Some(section) => {
                    lines.push(format!("{label} is live, in {}", self.place(section)));
                    self.explain_section(section, &mut lines);
                }
                None => lines.push(format!("{label} is {}, in no input section", symbol.address)),
            }
        }
        for section in &self.discarded {
            for name in &section.symbols {
                let label = demangled(name.as_bytes()).unwrap_or_else(|| name.clone());
                if matches(name, &label) {
                    let (file, why) = (self.files[section.file].brief(), removal(section.cause));
                    lines.push(format!("{label} is not live: {file}:({}) {why}", section.name));
                }
            }
        }
        (!lines.is_empty()).then(|| lines.join("\n") + "\n")
    }

    fn place(&self, section: usize) -> String {
        let section = &self.sections[section];
        format!("{}:({})", self.files[section.file].brief(), section.name)
    }

    fn explain_section(&self, mut section: usize, lines: &mut Vec<String>) {
        // Folding can join two sections of a path into one, and so close a cycle.
        for _ in &self.sections {
            let kept = self.sections[section].kept.as_ref();
            let source = kept.and_then(Kept::source);
            let from = source.map_or("a discarded section".into(), |from| self.place(from));
            lines.push(match kept {
                None => "  kept, since --gc-sections is off".into(),
                Some(Kept::Reference { symbol, .. }) => format!("  {from} refers to {symbol}"),
                Some(Kept::Companion { .. }) => format!("  it belongs with {from}"),
                Some(Kept::Symbol { symbol }) => {
                    format!(
                        "  {symbol} is a root: the entry point, or named by -u, EXTERN or an export"
                    )
                }
                Some(Kept::Script) => "  the script has that section under KEEP".into(),
                Some(Kept::Linker) => "  the linker always keeps that section".into(),
                Some(Kept::Metadata) => "  that section describes a file that is in use".into(),
            });
            match source.filter(|&from| from != section) {
                Some(from) => section = from,
                None => break,
            }
        }
        // A root in a library is there only because something extracted its member.
        let mut file = Some(self.sections[section].file);
        while let Some(member) = file.map(|index| &self.files[index])
            && let Some(extraction) = &member.extracted
        {
            let wanted = extraction.symbol.as_ref().map(|symbol| format!("for {symbol}, wanted "));
            let (wanted, by) =
                (wanted.unwrap_or_default(), self.extractor(extraction, File::brief));
            lines.push(format!("  {} was extracted {wanted}by {by}", member.brief()));
            // A file is loaded before the member that it asks for.
            file = extraction.by.filter(|&by| Some(by) < file);
        }
    }

    fn extractor(&self, extraction: &Extraction, name: fn(&File) -> String) -> String {
        match (extraction.by, &extraction.symbol) {
            (Some(file), _) => name(&self.files[file]),
            (None, Some(_)) => "the command line or a script".into(),
            (None, None) => "--whole-archive".into(),
        }
    }

    /// Each extracted member, in the columns of lld's `--why-extract`.
    pub fn why_extract(&self) -> String {
        let mut table = String::from("reference\textracted\tsymbol\n");
        for file in &self.files {
            if let Some(extraction) = &file.extracted {
                let symbol = extraction.symbol.as_deref().unwrap_or_default();
                writeln!(
                    table,
                    "{}\t{file}\t{symbol}",
                    self.extractor(extraction, File::to_string)
                )
                .expect("a string takes any text");
            }
        }
        table
    }
}

fn removal(cause: Removal) -> &'static str {
    match cause {
        Removal::Unused => "was removed, since nothing live refers to it",
        Removal::Duplicate => "is a duplicate of another file's",
        Removal::Folded => "was folded into an identical section",
        Removal::Script => "went to /DISCARD/",
    }
}
