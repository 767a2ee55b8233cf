//! Hands over the files of a link: all of them if it succeeds, and otherwise only those that
//! explain the failure. It never writes over, or removes, an input.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::{dependencies, reproduce};
use crate::base::diag::{Diagnostics, Result, bail};
use crate::cli::{Config, Destination, InputItem, OutputFormat};
use crate::flash;
use crate::input::Store;
use crate::output::Image;
use crate::platform::outputs::{self, Kind, Outputs, cannot_write, remove_stale};
use crate::platform::{is_same_file, is_same_name};
use crate::resolve::library_file;
use crate::target::SideOutputs;

#[derive(Default)]
pub struct Delivery {
    /// The main output, which is put in place last: a build that sees it can trust the rest.
    image: Outputs,
    files: Outputs,
    stdout: Vec<u8>,
    has_read_all: bool,
    /// Whether the layout has failed a check, which is when its map helps most.
    layout_has_failed: bool,
    /// The files that stay although the link fails.
    explanations: Vec<PathBuf>,
}

fn image_kind(config: &Config) -> Kind {
    match config.output_format {
        Some(OutputFormat::Flat(_)) => Kind::Listing,
        _ if config.is_relocatable() => Kind::Object,
        _ => Kind::Executable,
    }
}

/// Every file that the link is to write.
fn planned(config: &Config) -> impl Iterator<Item = (&Path, Kind)> {
    let main = (config.output_path(), image_kind(config));
    let listings = [&config.map, &config.why_extract].into_iter().filter_map(|place| match place {
        Some(Destination::File(path)) => Some(path),
        _ => None,
    });
    let single =
        [&config.dependency_file, &config.reproduce, &config.layout_trace, &config.layout_problem];
    let others = listings
        .chain(single.into_iter().flatten())
        .chain(config.emit.iter().map(|(path, _)| path))
        .chain(&config.reports);
    let library = config.out_implib.as_deref().map(|path| (path, Kind::Object));
    [main].into_iter().chain(library).chain(others.map(|path| (path.as_path(), Kind::Listing)))
}

/// Whether this is the report that `--previous-layout` reads, which may be updated in place.
fn is_updated(config: &Config, path: &Path) -> bool {
    config.reports.iter().any(|report| report == path)
        && config.previous_layout.as_ref().is_some_and(|previous| is_same_file(previous, path))
}

/// Takes back what a link wrote, when what it had to print is lost.
pub fn withdraw(config: &Config) {
    let written = planned(config).filter(|(path, _)| !is_updated(config, path));
    written.for_each(|(path, kind)| remove_stale(path, kind));
}

impl Delivery {
    /// The input that a path also names, if any.
    fn input_at(&self, config: &Config, store: &Store, path: &Path) -> Option<PathBuf> {
        let size = path.metadata().ok().filter(|found| found.is_file())?.len();
        // What was never searched for may be in any folder.
        let beside = |name: &PathBuf| path.with_file_name(name.file_name().unwrap_or_default());
        let unread = config.inputs.iter().filter(|_| !self.has_read_all);
        let named = unread.filter_map(|item| match item {
            InputItem::File(path, _)
            | InputItem::Script { path, .. }
            | InputItem::JustSymbols(path) => Some(path.clone()),
            InputItem::Library(name, _) => Some(beside(&library_file(name.as_encoded_bytes()))),
            _ => None,
        });
        let announced = store.announced.borrow();
        let named = named.chain(announced.iter().filter(|_| !self.has_read_all).map(beside));
        let others = (config.side_inputs())
            .chain(&config.response_files)
            .chain(&config.version_scripts)
            .chain(config.dynamic.lists.iter().chain(&config.dynamic.export_lists))
            .chain(&config.default_script)
            .chain(&config.in_implib);
        // A file that was read can only be this one if it has the same size, which saves a look at each.
        let read = store.paths_with_size(size).into_iter();
        read.chain(named).chain(others.cloned()).find(|input| is_same_file(input, path))
    }

    /// Refuses an output that is also an input or another output. Then removes those of earlier
    /// links, so that none outlives this one being killed.
    pub fn clear_the_way(&mut self, config: &Config, store: &Store) -> Result<()> {
        self.has_read_all = true;
        let mut places: Vec<PathBuf> = Vec::new();
        for (path, kind) in planned(config).filter(|(path, _)| !is_updated(config, path)) {
            let Some(place) = outputs::place(path, kind) else { continue };
            if let Some(input) = self.input_at(config, store, path) {
                bail!("input file '{}' is the same as output file", input.display());
            }
            if places.iter().any(|other| is_same_name(other, &place)) {
                bail!("two outputs would both be written to '{}'", path.display());
            }
            places.push(place);
        }
        withdraw(config);
        Ok(())
    }

    /// The file that is to become the output, if that is ELF and can be written in any order.
    pub fn open_image(&mut self, config: &Config) -> Result<Option<File>> {
        match image_kind(config) {
            Kind::Listing => Ok(None),
            kind => self.image.open(config.output_path(), kind),
        }
    }

    /// `opened` is from [`Self::open_image`].
    pub fn add_image(
        &mut self,
        config: &Config,
        image: &Image,
        opened: Option<File>,
    ) -> Result<()> {
        let path = config.output_path();
        if let Some(OutputFormat::Flat(format)) = config.output_format {
            flash::write(&mut self.image, path, format, image, config)?;
        } else if let Some(mut file) = opened {
            image.write_to(&mut file).map_err(|error| cannot_write(path, &error))?;
        } else {
            self.image.add_with(path, image_kind(config), |file| image.write_to(file))?;
        }
        let mut copies = config.emit.iter();
        copies.try_for_each(|(path, format)| {
            flash::write(&mut self.files, path, *format, image, config)
        })
    }

    pub fn add_side_outputs(&mut self, side: SideOutputs) -> Result<()> {
        self.print(&side.stdout);
        side.files.iter().try_for_each(|(path, bytes)| self.files.add(path, Kind::Object, bytes))
    }

    /// Called once there is a layout, before anything describes it.
    pub fn note_layout(&mut self, diagnostics: &Diagnostics) {
        self.layout_has_failed = diagnostics.check().is_err();
    }

    /// Adds a map or the like. That of a layout that has failed is written at once, and stays.
    pub fn describe(&mut self, config: &Config, place: &Destination, bytes: &[u8]) -> Result<()> {
        match place {
            Destination::Stdout => self.print(bytes),
            Destination::File(path) if self.layout_has_failed && !is_updated(config, path) => {
                outputs::write(path, bytes)?;
                self.explanations.push(path.clone());
            }
            Destination::File(path) => self.files.add(path, Kind::Listing, bytes)?,
        }
        Ok(())
    }

    pub fn print(&mut self, text: &[u8]) {
        self.stdout.extend_from_slice(text);
    }

    pub fn commit(&mut self, config: &Config, store: &Store) -> Result<()> {
        if let Some(path) = &config.dependency_file {
            self.files.add(path, Kind::Listing, &dependencies::rule(config, store)?)?;
        }
        if let Some(path) = &config.reproduce {
            reproduce::pack(&mut self.files, path, config, store)?;
        }
        std::mem::take(&mut self.files).commit()?;
        std::mem::take(&mut self.image).commit()
    }

    /// After a failure, removes what this link and earlier ones left, and packs it for a bug report.
    pub fn abandon(&mut self, config: &Config, store: &Store) {
        (self.image, self.files) = Default::default();
        for (path, kind) in planned(config) {
            let is_explanation = self.explanations.iter().any(|kept| kept == path);
            if is_explanation || self.input_at(config, store, path).is_some() {
                continue;
            }
            remove_stale(path, kind);
            if config.reproduce.as_deref() == Some(path) {
                // The link has its error already, which may well be this one.
                let mut file = Outputs::default();
                let _ =
                    reproduce::pack(&mut file, path, config, store).and_then(|()| file.commit());
            }
        }
    }

    pub fn into_stdout(self) -> Vec<u8> {
        self.stdout
    }
}
