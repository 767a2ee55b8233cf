//! What a row of the option table can say.

use std::path::PathBuf;

use super::{Config, Invocation};

/// One option, with all its spellings.
pub struct Opt {
    /// With their dashes, the usual one first. A `-z` keyword is written `-z keyword`.
    pub names: &'static [&'static str],
    /// What help calls the value; empty when there is none.
    pub value: &'static str,
    /// The value when none is attached with `=`. Such an option never takes the next argument.
    pub default: Option<&'static str>,
    pub spelling: Spelling,
    pub help: &'static str,
    pub action: Action,
}

/// How loosely a long name may be written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// With one dash or two, and cut to any unique prefix.
    Loose,
    /// Only with two dashes, since `-output` means `-o utput`.
    TwoDashes,
    /// With two dashes and in full, so that a name that GNU ld lacks never changes what one of its
    /// command lines means.
    Exact,
}

pub type Parse = fn(&mut Config, &str) -> Result<(), String>;

#[derive(Clone, Copy)]
pub enum Action {
    Flag(fn(&mut Config)),
    /// A switch for the program around the link.
    Style(fn(&mut Invocation)),
    Path(fn(&mut Config, PathBuf)),
    Name(fn(&mut Config, Vec<u8>)),
    Number(fn(&mut Config, u64)),
    /// A number that is hexadecimal even without `0x`.
    Address(fn(&mut Config, u64)),
    /// One of the words listed, given by its index.
    Choice(&'static [&'static str], fn(&mut Invocation, usize)),
    /// A value with a syntax of its own.
    Text(Parse),
    Positional(Positional),
    Query(Query),
    /// Nothing that tenon does depends on it.
    NoEffect,
    /// Refused; the help text says why.
    Refused,
}

/// An option that acts at its place among the inputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Positional {
    Library,
    LibraryPath,
    Script,
    Defsym,
    JustSymbols,
    StartGroup,
    EndGroup,
    WholeArchive(bool),
    Static(bool),
    /// `-n` and `-N`, which imply `-Bstatic`.
    Unpaged(super::Paging),
    Format,
    PushState,
    PopState,
}

/// A question that is answered on standard output.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Query {
    Help,
    Version,
    /// `-v`.
    VersionLine,
    /// `-V`.
    Emulations,
    Verbose,
    OutputFormat,
    Sysroot,
}

impl Query {
    /// Whether the rest of the command line is left unread.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Help | Self::Version | Self::Sysroot)
    }
}

type Names = &'static [&'static str];
type Text = &'static str;

impl Opt {
    pub const fn new(names: Names, value: Text, help: Text, action: Action) -> Self {
        Self { names, value, default: None, spelling: Spelling::Loose, help, action }
    }

    pub const fn or(self, default: Text) -> Self {
        Self { default: Some(default), ..self }
    }

    pub const fn two_dashes(self) -> Self {
        Self { spelling: Spelling::TwoDashes, ..self }
    }

    /// Marks an option that GNU ld 2.40 lacks.
    pub const fn own(self) -> Self {
        Self { spelling: Spelling::Exact, ..self }
    }

    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    pub fn takes_value(&self) -> bool {
        !self.value.is_empty()
    }
}

pub const fn flag(names: Names, help: Text, set: fn(&mut Config)) -> Opt {
    Opt::new(names, "", help, Action::Flag(set))
}

pub const fn path(names: Names, help: Text, set: fn(&mut Config, PathBuf)) -> Opt {
    Opt::new(names, "FILE", help, Action::Path(set))
}

pub const fn name(names: Names, value: Text, help: Text, set: fn(&mut Config, Vec<u8>)) -> Opt {
    Opt::new(names, value, help, Action::Name(set))
}

pub const fn number(names: Names, value: Text, help: Text, set: fn(&mut Config, u64)) -> Opt {
    Opt::new(names, value, help, Action::Number(set))
}

pub const fn address(names: Names, help: Text, set: fn(&mut Config, u64)) -> Opt {
    Opt::new(names, "ADDRESS", help, Action::Address(set))
}

pub const fn text(names: Names, value: Text, help: Text, parse: Parse) -> Opt {
    Opt::new(names, value, help, Action::Text(parse))
}

pub const fn positional(names: Names, value: Text, help: Text, what: Positional) -> Opt {
    Opt::new(names, value, help, Action::Positional(what))
}

pub const fn query(names: Names, help: Text, what: Query) -> Opt {
    Opt::new(names, "", help, Action::Query(what))
}

pub const fn no_effect(names: Names, value: Text, why: Text) -> Opt {
    Opt::new(names, value, why, Action::NoEffect)
}

pub const fn refused(names: Names, value: Text, why: Text) -> Opt {
    Opt::new(names, value, why, Action::Refused)
}

/// A row for an option that takes one of a few words: each with the value that it gives a field of
/// the [`Invocation`].
macro_rules! choice {
    ($names:expr, $value:expr, $help:expr, $($field:ident).+, { $($word:literal => $meaning:expr),+ $(,)? }) => {
        Opt::new($names, $value, $help, Action::Choice(&[$($word),+], |invocation, index| {
            invocation.$($field).+ = [$($meaning),+][index];
        }))
    };
}
pub(super) use choice;
