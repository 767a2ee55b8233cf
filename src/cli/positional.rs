//! The options that act at their place among the inputs.

use std::path::PathBuf;

use bstr::ByteSlice;

use super::option::Positional;
use super::values::invalid;
use super::words::Use;
use super::{Config, InputItem, InputState};
use crate::base::diag::{Diagnostic, Diagnostics};
use crate::base::format::Format;

#[derive(Default)]
pub struct Position {
    state: InputState,
    saved: Vec<InputState>,
    open_groups: usize,
}

impl Position {
    pub fn file(&self, path: PathBuf) -> InputItem {
        InputItem::File(path, self.state)
    }

    pub fn apply(
        &mut self,
        what: Positional,
        used: Use<'_>,
        config: &mut Config,
    ) -> Result<(), Diagnostic> {
        let path = || used.value.to_path_lossy().into_owned();
        let state = self.state;
        match what {
            Positional::Library => config.inputs.push(InputItem::Library(path().into(), state)),
            Positional::LibraryPath => config.library_paths.push(path()),
            Positional::Script => {
                config.inputs.push(InputItem::Script {
                    path: path(),
                    library_paths: config.library_paths.len(),
                    state,
                });
            }
            Positional::Defsym => config.inputs.push(InputItem::Defsym(used.value.to_vec())),
            Positional::JustSymbols if path().is_dir() => {
                super::table::dynamic::add_new(&mut config.dynamic.run_path, used.value.to_vec())
            }
            Positional::JustSymbols => config.inputs.push(InputItem::JustSymbols(path())),
            Positional::StartGroup => {
                self.open_groups += 1;
                config.inputs.push(InputItem::StartGroup);
            }
            Positional::EndGroup => {
                let open = self.open_groups.checked_sub(1);
                self.open_groups = open.ok_or_else(|| {
                    Diagnostic::error("group ended before it began (--help for usage)")
                })?;
                config.inputs.push(InputItem::EndGroup);
            }
            Positional::WholeArchive(whole) => self.state.whole_archive = whole,
            Positional::Static(only) => self.state.static_only = only,
            Positional::Unpaged(paging) => (config.paging, self.state.static_only) = (paging, true),
            Positional::Format => {
                config.inputs.push(InputItem::Format(used.value.to_vec()));
                self.state.binary = match used.value {
                    b"binary" => true,
                    b"default" | b"elf" | b"elf32-little" | b"elf32-big" | b"elf64-little"
                    | b"elf64-big" => false,
                    name if Format::from_bfd_name(name).is_some() => false,
                    _ => {
                        return Err(invalid(
                            used,
                            "tenon reads binary, and ELF for Arm and AArch64",
                        ));
                    }
                };
            }
            Positional::PushState => self.saved.push(state),
            Positional::PopState => {
                let saved = self
                    .saved
                    .pop()
                    .ok_or_else(|| Diagnostic::error("no state pushed before popping"))?;
                self.state = InputState { binary: state.binary, ..saved };
            }
        }
        Ok(())
    }

    pub fn finish(self, config: &mut Config, sink: &Diagnostics) {
        for _ in 0..self.open_groups {
            sink.push(Diagnostic::warning(
                "missing --end-group; added as last command line option",
            ));
            config.inputs.push(InputItem::EndGroup);
        }
    }
}
