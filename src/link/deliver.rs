//! Hands over the files of a link: all of them if it succeeds, and otherwise only those that
//! describe it.

use std::fs::File;
use std::path::{Path, PathBuf};

use crate::base::diag::{Result, bail};
use crate::cli::{Config, Destination, InputItem, OutputFormat};
use crate::flash;
use crate::input::Store;
use crate::output::Image;
use crate::platform::is_same_file;
use crate::platform::outputs::{Kind, Outputs, cannot_write, remove_stale};
use crate::resolve::Program;
use crate::target::SideOutputs;

#[derive(Default)]
pub struct Delivery {
    files: Outputs,
    stdout: Vec<u8>,
    /// The scripts that were read, which the store does not know of.
    scripts: Vec<PathBuf>,
    has_read_all: bool,
    /// The files that stay even if the link fails.
    descriptions: Vec<PathBuf>,
}

/// Every file that the link is to write.
fn output_paths(config: &Config) -> impl Iterator<Item = &Path> {
    let listings = [&config.map, &config.why_extract].into_iter().filter_map(|place| match place {
        Some(Destination::File(path)) => Some(path),
        _ => None,
    });
    let single =
        [&config.out_implib, &config.dependency_file, &config.layout_trace, &config.layout_problem];
    let others = listings
        .chain(single.into_iter().flatten())
        .chain(config.emit.iter().map(|(path, _)| path))
        .chain(&config.reports);
    [config.output_path()].into_iter().chain(others.map(PathBuf::as_path))
}

fn image_kind(config: &Config) -> Kind {
    if config.is_relocatable() { Kind::Object } else { Kind::Executable }
}

impl Delivery {
    /// The input that a path also names, if any.
    fn input_at(&self, config: &Config, store: &Store, path: &Path) -> Option<PathBuf> {
        let size = path.metadata().ok().filter(|found| found.is_file())?.len();
        let named = config.inputs.iter().filter_map(|item| match item {
            InputItem::File(path, _)
            | InputItem::Script { path, .. }
            | InputItem::JustSymbols(path) => Some(path),
            _ => None,
        });
        // A file that was read can only be this one if it has the same size, which saves a look at each.
        let mut inputs = store
            .paths_with_size(size)
            .into_iter()
            .chain(self.scripts.iter().cloned())
            .chain(named.filter(|_| !self.has_read_all).cloned());
        inputs.find(|input| is_same_file(input, path))
    }

    /// Refuses to overwrite an input with the image.
    pub fn check_names(
        &mut self,
        config: &Config,
        store: &Store,
        program: &Program<'_>,
    ) -> Result<()> {
        self.scripts = program.scripts.sources.files().map(PathBuf::from).collect();
        self.has_read_all = true;
        if let Some(input) =
            output_paths(config).find_map(|path| self.input_at(config, store, path))
        {
            bail!("input file '{}' is the same as output file", input.display());
        }
        Ok(())
    }

    /// The file that is to become the output, if that is ELF and can be written in any order.
    pub fn open_image(&mut self, config: &Config) -> Result<Option<File>> {
        let is_flat = matches!(config.output_format, Some(OutputFormat::Flat(_)));
        if is_flat { Ok(None) } else { self.files.open(config.output_path(), image_kind(config)) }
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
            flash::write(&mut self.files, path, format, image, config)?;
        } else if let Some(mut file) = opened {
            image.write_to(&mut file).map_err(|error| cannot_write(path, &error))?;
        } else {
            self.files.add_with(path, image_kind(config), |file| image.write_to(file))?;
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

    pub fn add_listing(&mut self, place: &Destination, bytes: &[u8]) -> Result<()> {
        match place {
            Destination::File(path) => self.files.add(path, Kind::Listing, bytes)?,
            Destination::Stdout => self.print(bytes),
        }
        Ok(())
    }

    /// As [`Self::add_listing`], but at once and for good.
    pub fn describe(&mut self, place: &Destination, bytes: &[u8]) -> Result<()> {
        let Destination::File(path) = place else { return self.add_listing(place, bytes) };
        let mut file = Outputs::default();
        file.add(path, Kind::Listing, bytes)?;
        file.commit()?;
        self.descriptions.push(path.clone());
        Ok(())
    }

    pub fn print(&mut self, text: &[u8]) {
        self.stdout.extend_from_slice(text);
    }

    pub fn commit(&mut self) -> Result<()> {
        std::mem::take(&mut self.files).commit()
    }

    /// After a failure, removes what earlier links left. Returns what is to be printed.
    pub fn close(self, config: &Config, store: &Store, succeeded: bool) -> Vec<u8> {
        if !succeeded {
            let is_only_output = |path: &&Path| self.input_at(config, store, path).is_none();
            let is_old = |path: &&Path| self.descriptions.iter().all(|new| new != path);
            output_paths(config).filter(is_old).filter(is_only_output).for_each(remove_stale);
        }
        self.stdout
    }
}
