//! Turns the text of a script into its syntax tree. This is the only user of pest.

mod commands;
mod errors;
mod expressions;
mod sections;
mod text;

use std::path::PathBuf;

use pest::Parser as _;

use super::ast::{Assignment, Name, Script, VersionNode};
use super::{Origin, Sources, Span};
use crate::base::diag::{Diagnostic, Error, Result};

/// How deep `INCLUDE`s may nest.
const MAX_INCLUDE_DEPTH: usize = 32;
/// How many `INCLUDE`s one script may expand to.
const MAX_INCLUDES: usize = 10_000;
/// How long the scripts of a link may be together, each time that one is included counting.
const MAX_BYTES: usize = 16 << 20;

#[derive(pest_derive::Parser)]
#[grammar = "../grammar/script.pest"]
struct Grammar;

type Pair<'t> = pest::iterators::Pair<'t, Rule>;

/// Finds and reads the file that an `INCLUDE` names, given the `SEARCH_DIR`s of this script so far.
pub type Include<'a> = dyn FnMut(&[u8], &[Name]) -> std::io::Result<(PathBuf, Vec<u8>)> + 'a;

/// As much of a file as it takes to parse it, or to see that it is too long.
pub fn copy_text(file: &[u8]) -> Vec<u8> {
    file[..file.len().min(MAX_BYTES + 1)].to_vec()
}

pub fn parse_script(
    sources: &mut Sources,
    origin: Origin,
    text: Vec<u8>,
    include: &mut Include<'_>,
) -> Result<Script> {
    let mut script = Script::default();
    let mut builder = Builder::new(sources, include);
    builder.read(origin, text, Rule::script_file, |builder, pair| {
        builder.command(pair, &mut script.commands)
    })?;
    script.is_supplement = builder.includes_at_insert == Some(builder.includes);
    Ok(script)
}

/// Parses the `NAME=EXPRESSION` of `--defsym`.
pub fn parse_defsym(sources: &mut Sources, text: &[u8]) -> Result<Assignment> {
    let origin = Origin::Internal("--defsym");
    let mut found =
        read_alone(sources, origin, text.to_vec(), Rule::defsym_text, |builder, pair| {
            builder.assignment(pair)
        })?;
    Ok(found.pop().expect("the grammar requires one assignment"))
}

pub fn parse_version_script(
    sources: &mut Sources,
    origin: Origin,
    text: Vec<u8>,
) -> Result<Vec<VersionNode>> {
    read_alone(sources, origin, text, Rule::version_file, |builder, pair| {
        builder.version_node(pair)
    })
}

/// Reads a text whose grammar has no `INCLUDE`.
fn read_alone<T>(
    sources: &mut Sources,
    origin: Origin,
    text: Vec<u8>,
    rule: Rule,
    build: impl Fn(&Builder<'_, '_>, Pair<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut found = Vec::new();
    Builder::new(sources, &mut |_, _| Err(std::io::ErrorKind::Unsupported.into())).read(
        origin,
        text,
        rule,
        |builder, pair| build(builder, pair).map(|item| found.push(item)),
    )?;
    Ok(found)
}

/// Converts pest's pairs, and follows `INCLUDE`s as it meets them.
struct Builder<'a, 'i> {
    sources: &'a mut Sources,
    include: &'a mut Include<'i>,
    /// The start of the text that the pairs at hand come from.
    current: Span,
    search_dirs: Vec<Name>,
    depth: usize,
    includes: usize,
    includes_at_insert: Option<usize>,
}

impl<'a, 'i> Builder<'a, 'i> {
    fn new(sources: &'a mut Sources, include: &'a mut Include<'i>) -> Self {
        Self {
            sources,
            include,
            current: Span::default(),
            search_dirs: Vec::new(),
            depth: 0,
            includes: 0,
            includes_at_insert: None,
        }
    }

    /// Parses one text, and hands over each of its items.
    fn read(
        &mut self,
        origin: Origin,
        bytes: Vec<u8>,
        rule: Rule,
        mut each: impl FnMut(&mut Self, Pair<'_>) -> Result<()>,
    ) -> Result<()> {
        self.sources.bytes += bytes.len();
        if self.sources.bytes > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(Diagnostic::error(format!(
                "{origin}: linker scripts are over the limit of {limit} MiB"
            ))
            .into());
        }
        let (bytes, ascii) = text::prepare(&origin, bytes)?;
        let outer = std::mem::replace(&mut self.current, self.sources.add(origin, bytes));
        let pairs =
            Grammar::parse(rule, &ascii).map_err(|error| self.syntax_error(&error, &ascii))?;
        if ascii.contains(text::STRAY) {
            self.warn_of_strays(pairs.clone());
        }
        Children(pairs).try_for_each(|pair| each(self, pair))?;
        self.current = outer;
        Ok(())
    }

    fn splice(
        &mut self,
        include: Pair<'_>,
        rule: Rule,
        each: impl FnMut(&mut Self, Pair<'_>) -> Result<()>,
    ) -> Result<()> {
        let file = children(include).take_next();
        let name = self.name(&file);
        self.includes += 1;
        if self.depth == MAX_INCLUDE_DEPTH {
            return Err(self.error(
                &file,
                format!("includes nested too deeply (the limit is {MAX_INCLUDE_DEPTH})"),
            ));
        }
        if self.includes > MAX_INCLUDES {
            return Err(
                self.error(&file, format!("too many includes (the limit is {MAX_INCLUDES})"))
            );
        }
        let (path, bytes) = (self.include)(&name, &self.search_dirs).map_err(|error| {
            self.error(
                &file,
                format!("cannot open linker script file {}: {error}", bstr::BStr::new(&name)),
            )
        })?;
        self.depth += 1;
        self.read(Origin::File(path), bytes, rule, each)?;
        self.depth -= 1;
        Ok(())
    }

    fn span_at(&self, offset: usize) -> Span {
        Span { offset: offset as u32, ..self.current }
    }

    fn span(&self, pair: &Pair<'_>) -> Span {
        self.span_at(pair.as_span().start())
    }

    /// The original bytes of a name, without quotes.
    fn name(&self, pair: &Pair<'_>) -> Name {
        let (span, quote) = (pair.as_span(), usize::from(pair.as_rule() == Rule::quoted));
        self.sources.text(self.current)[span.start() + quote..span.end() - quote].to_vec()
    }

    fn names<'t>(&self, pairs: impl Iterator<Item = Pair<'t>>) -> Vec<Name> {
        pairs.map(|pair| self.name(&pair)).collect()
    }

    /// The name that is a pair's only part.
    fn inner_name(&self, pair: Pair<'_>) -> (Name, Span) {
        let name = children(pair).take_next();
        (self.name(&name), self.span(&name))
    }

    fn error(&self, pair: &Pair<'_>, message: impl Into<String>) -> Error {
        self.error_at(self.span(pair), message)
    }

    fn error_at(&self, span: Span, message: impl Into<String>) -> Error {
        Diagnostic::error(message).at(self.sources.snippet(span)).into()
    }
}

/// The parts of a pair, without comments.
struct Children<'t>(pest::iterators::Pairs<'t, Rule>);

fn children(pair: Pair<'_>) -> Children<'_> {
    Children(pair.into_inner())
}

impl<'t> Children<'t> {
    fn take_next(&mut self) -> Pair<'t> {
        self.next().expect("the grammar requires this part")
    }
}

impl<'t> Iterator for Children<'t> {
    type Item = Pair<'t>;

    fn next(&mut self) -> Option<Pair<'t>> {
        self.0.find(|pair| {
            !matches!(pair.as_rule(), Rule::comment | Rule::line | Rule::stray | Rule::EOI)
        })
    }
}

/// Looks a keyword up in a table.
fn meaning<T: Copy>(table: &[(&str, T)], word: &[u8]) -> Option<T> {
    table.iter().find(|(keyword, _)| keyword.as_bytes() == word).map(|&(_, value)| value)
}
