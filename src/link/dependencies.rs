//! `--dependency-file`: a rule for make and ninja that names every file behind the output.

use std::path::{Path, PathBuf};

use crate::base::IndexMap;
use crate::base::diag::{Result, bail};
use crate::cli::Config;
use crate::input::Store;
use crate::platform;

/// The rule, in GNU ld's form: each input also has an empty rule, so that it may be deleted.
pub fn rule(config: &Config, store: &Store) -> Result<Vec<u8>> {
    let responses = config.response_files.iter().filter(|path| !is_temporary(config, path));
    let read = store.paths().into_iter().map(|path| store.locate(&path).into_owned());
    // A file that this link also writes would make the rule circular.
    let others = config.side_inputs().filter(|&path| !config.reports.contains(path));
    let paths = responses.cloned().chain(read).chain(others.cloned());
    let mut names: IndexMap<PathBuf, Vec<u8>> = IndexMap::default();
    for path in paths.filter(|path| !platform::is_device_name(path) && path.is_file()) {
        let name = escaped(&path)?;
        names.insert(path, name);
    }
    let mut rule = escaped(config.output_path())?;
    rule.push(b':');
    names.values().for_each(|name| rule.extend([b" \\\n  ", &name[..]].concat()));
    rule.push(b'\n');
    names.values().for_each(|name| rule.extend([b"\n", &name[..], b":\n"].concat()));
    Ok(rule)
}

/// Compiler drivers and ninja delete the response files that they make, and a dependency that is
/// missing would have the link run for ever.
fn is_temporary(config: &Config, response: &Path) -> bool {
    response.parent() == Some(&std::env::temp_dir())
        || response == config.output_path().with_added_extension("rsp")
}

fn escaped(path: &Path) -> Result<Vec<u8>> {
    let (bytes, mut name) = (path.as_os_str().as_encoded_bytes(), Vec::new());
    for (index, &byte) in bytes.iter().enumerate() {
        match byte {
            b'\n' | b'\r' => bail!("--dependency-file cannot hold a line break, as in {path:?}"),
            b'$' => name.push(b'$'),
            b':' if index == 1 && platform::has_drive(bytes) => {}
            b' ' | b'\t' | b'#' | b':' => {
                // Backslashes mean themselves, except before something that can be escaped.
                let before = bytes[..index].iter().rev().take_while(|&&byte| byte == b'\\').count();
                name.extend(std::iter::repeat_n(b'\\', before + 1));
            }
            _ => {}
        }
        name.push(byte);
    }
    Ok(name)
}
