//! The checks as part of a link, where findings are diagnostics that can name the input file.

use bstr::ByteSlice;

use super::{Check, Finding, Input, Request, verify};
use crate::analysis::image::{Image, SourceLines};
use crate::base::diag::{Diagnostic, Diagnostics};
use crate::cli::{Checks, Config, ReportLevel};

/// The name of the default warning of reads from execute-only memory.
const EXECUTE_ONLY_READ: &str = "execute-only-read";
/// The name of the warning that `--forbid-calls` could not follow every path.
const FORBID_CALLS_UNDECIDED: &str = "forbid-calls-undecided";

/// Whether a link needs [`check`]. Only then must it make an image with symbols, and list its inputs.
pub fn is_wanted(config: &Config, has_execute_only_code: bool) -> bool {
    has_execute_only_code
        || config.verify != Checks::default()
        || !config.forbid_calls.is_empty()
        || config.execute_only_report.is_some_and(|level| level != ReportLevel::None)
}

/// Checks a linked image that has its symbol table. `inputs` are its allocated input sections.
pub fn check(bytes: &[u8], config: &Config, inputs: &[Input], diagnostics: &Diagnostics) {
    report_readable_code(config, inputs, diagnostics);
    let image = match Image::parse(bytes) {
        Ok(image) => image,
        Err(reason) => {
            return diagnostics
                .push(Diagnostic::error(format!("cannot verify the output: {reason}")));
        }
    };
    let by_default = config.execute_only_report != Some(ReportLevel::None);
    let checks = Checks { xom: config.verify.xom || by_default, ..config.verify };
    let request = Request { checks, execute_only: &[], forbid_calls: &config.forbid_calls, inputs };
    let report = verify(&image, &request);

    let doubts = report.undecided.iter().filter(|doubt| doubt.check == Check::ForbidCalls);
    let mut all =
        report.findings.iter().map(|it| (it, true)).chain(doubts.map(|it| (it, false))).peekable();
    if all.peek().is_none() {
        return;
    }
    let lines = image.source_lines();
    let mut inputs: Vec<&Input> = inputs.iter().filter(|input| !input.range.is_empty()).collect();
    inputs.sort_by_key(|input| input.range.start);
    let strict = config.verify.xom || config.execute_only_report == Some(ReportLevel::Error);
    diagnostics.extend(all.map(|(finding, certain)| {
        let message = place(finding, &inputs, &lines) + &finding.message;
        let diagnostic = match finding.check {
            _ if !certain => Diagnostic::named(FORBID_CALLS_UNDECIDED, message),
            Check::Xom if !strict => Diagnostic::named(EXECUTE_ONLY_READ, message),
            _ => Diagnostic::error(message),
        };
        finding.remedy.iter().fold(diagnostic, Diagnostic::note)
    }));
}

/// `main.o:(.text+0x4): main.c:12: `, or as much of that as is known.
fn place(finding: &Finding, inputs: &[&Input], lines: &SourceLines<'_>) -> String {
    let Some(address) = finding.address else { return String::new() };
    let input = inputs[..inputs.partition_point(|input| input.range.start <= address)].last();
    let input = input.filter(|input| input.range.contains(&address)).map(|input| {
        format!("{}:({}+{:#x}): ", input.file, input.section.as_bstr(), address - input.range.start)
    });
    input.into_iter().chain(lines.at(address).map(|line| format!("{line}: "))).collect()
}

/// `-z execute-only-report=`: names each file with code that is not marked execute-only.
fn report_readable_code(config: &Config, inputs: &[Input], diagnostics: &Diagnostics) {
    let make = match config.execute_only_report {
        Some(ReportLevel::Warning) => Diagnostic::warning,
        Some(ReportLevel::Error) => Diagnostic::error,
        Some(ReportLevel::None) | None => return,
    };
    let mut named = crate::base::HashSet::default();
    let readable =
        inputs.iter().filter(|it| it.executable && !it.pure_code && !it.range.is_empty());
    diagnostics.extend(readable.filter(|input| named.insert(&input.file)).map(|input| {
        let (file, section) = (&input.file, input.section.as_bstr());
        make(format!("-z execute-only-report: {file}:({section}) does not have the PURECODE flag"))
            .note("compile the file with -mpure-code (Clang: -mexecute-only)")
    }));
}
