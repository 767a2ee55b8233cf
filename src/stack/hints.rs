//! What the image cannot say and its author can: where pointers lead and how deep recursion goes.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use super::names::Names;
use super::tool::read_toml;
use crate::analysis::image::Image;
use crate::base::HashMap;
use crate::base::diag::{Error, Result};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    exception_frame: Option<u32>,
    calls: BTreeMap<String, Vec<String>>,
    recursion: BTreeMap<String, std::num::NonZeroU32>,
    frames: BTreeMap<String, u32>,
}

/// Hints by the address of the function that they are about.
#[derive(Default)]
pub struct Hints {
    pub exception_frame: Option<u64>,
    /// The targets of a function's indirect calls.
    pub calls: HashMap<u64, Vec<u64>>,
    /// The most calls of a function that are ever in progress at once.
    pub recursion: HashMap<u64, u64>,
    /// The size of a frame that cannot be measured.
    pub frames: HashMap<u64, u64>,
}

/// The C library's loops over the arrays of constructors and destructors.
const ARRAY_RUNNERS: [(&str, &[&str]); 2] =
    [("__libc_init_array", &["preinit", "init"]), ("__libc_fini_array", &["fini"])];

impl Hints {
    pub fn new(image: &Image<'_>, names: &Names, path: Option<&Path>) -> Result<Self> {
        let mut hints = Self::default();
        for (runner, arrays) in ARRAY_RUNNERS {
            let entries: Option<Vec<_>> =
                arrays.iter().map(|array| array_entries(image, array)).collect();
            if let Some((runner, entries)) = image.symbol_named(runner.as_bytes()).zip(entries) {
                hints.calls.insert(runner.address, entries.concat());
            }
        }
        if let Some(path) = path {
            hints.add(names, read_toml(path)?).map_err(|mut error| {
                if let Error::Fatal(diagnostic) = &mut error {
                    diagnostic.message.insert_str(0, &format!("{}: ", path.display()));
                }
                error
            })?;
        }
        Ok(hints)
    }

    fn add(&mut self, names: &Names, file: File) -> Result<()> {
        self.exception_frame = file.exception_frame.map(u64::from);
        for (caller, callees) in &file.calls {
            let callees =
                callees.iter().map(|name| names.find(name)).collect::<Result<Vec<_>>>()?;
            for caller in names.find(caller)? {
                self.calls.entry(caller).or_default().extend(callees.iter().flatten());
            }
        }
        // Where two patterns match one function, the larger figure is the safe one.
        let raise = |table: &mut HashMap<u64, u64>, name, figure: u32| -> Result<()> {
            for address in names.find(name)? {
                let held = table.entry(address).or_default();
                *held = u64::from(figure).max(*held);
            }
            Ok(())
        };
        file.recursion
            .iter()
            .try_for_each(|(name, depth)| raise(&mut self.recursion, name, depth.get()))?;
        file.frames.iter().try_for_each(|(name, &bytes)| raise(&mut self.frames, name, bytes))
    }
}

/// The functions between `__NAME_array_start` and `__NAME_array_end`. The C library's references
/// to those are weak, so without them the array is empty.
fn array_entries(image: &Image<'_>, name: &str) -> Option<Vec<u64>> {
    let bound = |end| image.symbol_named(format!("__{name}_array_{end}").as_bytes());
    let range = match (bound("start"), bound("end")) {
        (Some(start), Some(end)) => start.address..end.address,
        _ => image.section_named(&format!(".{name}_array")).map_or(0..0, |section| section.range()),
    };
    let size = image.format.word_size();
    range.step_by(size as usize).map(|slot| Some(image.read(slot, size as u8)? & !1)).collect()
}
