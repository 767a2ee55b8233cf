//! Has clap check and convert the values of options.

use std::ffi::OsString;

use bstr::ByteSlice;
use clap::builder::{PossibleValuesParser, TypedValueParser, ValueParser};
use clap::error::{ContextKind, ErrorKind};
use clap::{Arg, ArgMatches, Command};

use super::Invocation;
use super::option::{Action, Opt};
use super::words::Use;
use crate::base::diag::Diagnostic;

/// Reads a number as C does: `0x` starts hexadecimal, and `0` octal.
pub fn parse_number(text: &str) -> Result<u64, String> {
    let (digits, base) = match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&text[2..], 16),
        [b'0', _, ..] => (text, 8),
        _ => (text, 10),
    };
    u64::from_str_radix(digits, base).map_err(|_| "invalid number".to_owned())
}

/// Addresses on GNU ld's command line are hexadecimal, with `0x` or without.
pub fn parse_address(text: &str) -> Result<u64, String> {
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(text);
    u64::from_str_radix(digits, 16).map_err(|_| "invalid hex number".to_owned())
}

pub fn value_parser(option: &Opt) -> ValueParser {
    match option.action {
        Action::Number(_) => parse_number.into(),
        Action::Address(_) => parse_address.into(),
        Action::Choice(words, _) => PossibleValuesParser::new(words.iter().copied())
            .map(|chosen| words.iter().take_while(|&&word| word != chosen).count())
            .into(),
        Action::Text(_) => ValueParser::string(),
        _ => ValueParser::os_string(),
    }
}

/// Applies an option that only changes a setting.
pub fn apply(used: Use<'_>, invocation: &mut Invocation) -> Result<(), Diagnostic> {
    let config = &mut invocation.config;
    match used.option.action {
        Action::Flag(set) => set(config),
        Action::Style(set) => set(invocation),
        Action::Path(set) => set(config, used.value.to_path_lossy().into_owned()),
        Action::Name(set) => set(config, used.value.to_vec()),
        Action::Number(set) | Action::Address(set) => set(config, convert(used)?),
        Action::Choice(_, set) => set(invocation, convert(used)?),
        Action::Text(parse) => {
            parse(config, &convert::<String>(used)?).map_err(|reason| invalid(used, &reason))?
        }
        _ => {}
    }
    Ok(())
}

/// clap gets a command of just this option: building one of all options would cost more than the
/// rest of a small link's start-up.
fn convert<T: Clone + Send + Sync + 'static>(used: Use<'_>) -> Result<T, Diagnostic> {
    let argument = Arg::new("value").required(true).value_parser(value_parser(used.option));
    let command = Command::new("tenon").no_binary_name(true).disable_help_flag(true).arg(argument);
    let words: [OsString; 2] = ["--".into(), used.value.to_os_str_lossy().into()];
    let mut matches: ArgMatches =
        command.try_get_matches_from(words).map_err(|error| invalid(used, &reason(&error)))?;
    Ok(matches.remove_one("value").expect("the value is required"))
}

fn reason(error: &clap::Error) -> String {
    match (error.kind(), std::error::Error::source(error), error.get(ContextKind::ValidValue)) {
        (ErrorKind::InvalidValue, _, Some(words)) => format!("expected one of {words}"),
        (_, Some(source), _) => source.to_string(),
        (kind, ..) => kind.to_string(),
    }
}

pub fn invalid(used: Use<'_>, reason: &str) -> Diagnostic {
    Diagnostic::error(format!(
        "invalid argument '{}' to {}: {reason}",
        used.value.as_bstr(),
        used.name
    ))
}
