//! Why a link or a layout failed, as the library tells it.

use std::fmt;

use serde::Serialize;

use crate::base::diag::{self, Diagnostic, Diagnostics, Severity};

/// Something that every layout must respect. It is also the reason why a section may not move.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Rule {
    /// A solution is for this problem, and places each section once.
    Complete,
    /// A section stays with the pattern that took it, and one whose file the script names stays put.
    ScriptOrder,
    /// What is under `KEEP` stays as it is.
    Keep,
    /// What the script or the command line sorts stays sorted.
    Sorted,
    /// The pieces of `.init` and `.fini`, and the lists of constructors and destructors, keep their order.
    Init,
    /// A vector table stays where it is.
    VectorTable,
    /// What starts an output section or follows an assignment stays there, as does start-up code behind it.
    Start,
    /// Sections that may be the entries or the ends of an array keep their order.
    Table,
    /// Code that runs off the end of its section stays in front of what it runs into.
    FallThrough,
    /// Every branch and every other relocation reaches its target.
    Reach,
    /// Capability bounds are as exact as in the default layout.
    Bounds,
    /// Sections do not overlap, they fit their regions, and the script's assertions hold.
    Overlap,
    /// An island of veneers follows movable code, and serves code of its own output section.
    Veneers,
    /// What comes straight before a script symbol that the program uses stays there.
    End,
    /// The script's symbols are as aligned as in the default layout, and what meets there still does.
    Landmark,
}

impl Rule {
    /// Completes "it cannot move: ".
    pub(super) fn reason(self) -> &'static str {
        match self {
            Self::Keep => "it is under KEEP",
            Self::Sorted => "it is among sorted sections",
            Self::Init => {
                "it is part of the code or the lists that run constructors and destructors"
            }
            Self::VectorTable => "it is a vector table, or comes before one",
            Self::Start => "it starts an output section, follows an assignment or is start-up code",
            Self::End => "it ends at a symbol of the script",
            Self::Table => "it may be an entry or an end of an array",
            Self::FallThrough => "code runs from one section into the next there",
            Self::Reach => {
                "a short branch or load, which can have no veneer, starts, ends or passes there"
            }
            _ => "the script decides its place",
        }
    }
}

/// Why a link failed, or why the checker rejected a layout.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Error {
    /// The rule that a strategy broke, if that is the reason.
    pub rule: Option<Rule>,
    /// All that was said. At least one is an error.
    pub diagnostics: Vec<Diagnostic>,
}

impl Error {
    pub(crate) fn new(diagnostics: Vec<Diagnostic>) -> Self {
        Self { rule: None, diagnostics }
    }

    pub(super) fn rejected(rule: Rule, why: impl fmt::Display) -> Self {
        let error = Diagnostic::error(format!("the layout is rejected: {why}"));
        Self { rule: Some(rule), diagnostics: vec![error] }
    }

    /// Hands the messages to a link's sink.
    pub(crate) fn report(self, sink: &Diagnostics) -> diag::Error {
        sink.extend(self.diagnostics);
        diag::Error::Reported
    }

    /// For steps that have no sink, so that their failure carries its reason.
    pub(super) fn of(error: diag::Error) -> Self {
        let sink = Diagnostics::default();
        sink.absorb(error);
        Self::new(sink.take())
    }

    pub(super) fn message(text: impl Into<String>) -> Self {
        Self::new(vec![Diagnostic::error(text)])
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors = self.diagnostics.iter().filter(|found| found.severity == Severity::Error);
        f.write_str(&errors.map(Diagnostic::to_string).collect::<Vec<_>>().join("\n"))
    }
}

impl std::error::Error for Error {}
