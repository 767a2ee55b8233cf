//! Hands over the files of a link: all of them if it succeeds, and otherwise only those that
//! explain the failure. It never writes over an input, and removes only what earlier links wrote.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::products::{self, Product, planned};
use super::{dependencies, reproduce};
use crate::base::diag::{Diagnostic, Diagnostics, Result, bail};
use crate::cli::{Config, Destination, FlatFormat, InputItem};
use crate::flash;
use crate::input::{Store, archive};
use crate::layout::View;
use crate::output::Image;
use crate::platform::outputs::{self, Kind, Outputs, cannot_write, remove_stale};
use crate::platform::{is_same_file, is_same_name, mapping};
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

/// Whether the link reads the earlier version of this report or import library, and so updates it
/// in place.
fn is_updated(config: &Config, path: &Path, product: Product) -> bool {
    let previous = match product {
        Product::Report => &config.previous_layout,
        Product::ImportLibrary => &config.in_implib,
        _ => return false,
    };
    previous.as_ref().is_some_and(|previous| is_same_file(previous, path))
}

/// Removes the outputs that this link or an earlier one has written.
pub fn withdraw(config: &Config) {
    for (path, product) in planned(config) {
        if !is_updated(config, path, product) && product.is_at(path, config) {
            remove_stale(path, product.kind());
        }
    }
}

/// The inputs that could be the file at `path`, once the link has read all that it needs.
fn inputs(config: &Config, store: &Store, path: &Path) -> Vec<PathBuf> {
    let Some(found) = path.metadata().ok().filter(|found| found.is_file()) else {
        return Vec::new();
    };
    // A file that was read can only be this one if it has the same size, which saves a look at each.
    let mut inputs = store.paths_with_size(found.len());
    let others = (config.side_inputs())
        .chain(&config.response_files)
        .chain(&config.version_scripts)
        .chain(config.dynamic.lists.iter().chain(&config.dynamic.export_lists))
        .chain(&config.default_script)
        .chain(&config.in_implib)
        .chain(config.plugins.iter().map(|plugin| &plugin.path));
    inputs.extend(others.cloned());
    // There may be thousands of members, and the last link's image or map is none of them.
    if products::may_be_member(path) {
        inputs.extend(store.thin_members());
    }
    inputs
}

/// The inputs that could be the file at `path`, of those that a link may have failed to reach.
fn unread_inputs(config: &Config, store: &Store, path: &Path, product: Product) -> Vec<PathBuf> {
    // What was never searched for may be in any folder.
    let beside = |name: &PathBuf| path.with_file_name(name.file_name().unwrap_or_default());
    let mut inputs: Vec<_> = store.announced.borrow().iter().map(beside).collect();
    let mut named = store.announced.borrow().clone();
    for item in &config.inputs {
        match item {
            InputItem::File(path, _)
            | InputItem::Script { path, .. }
            | InputItem::JustSymbols(path) => named.push(path.clone()),
            InputItem::Library(name, _) => {
                let file = library_file(name.as_encoded_bytes());
                named.extend(config.library_paths.iter().map(|folder| folder.join(&file)));
                inputs.push(beside(&file));
            }
            _ => {}
        }
    }
    inputs.extend(named.iter().flat_map(|name| archive::thin_members_at(name)));
    // A script that was not reached or not understood may name an earlier output as its input.
    if matches!(
        product,
        Product::Object | Product::ImportLibrary | Product::Flat(FlatFormat::Binary)
    ) {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        if named.iter().chain(&store.paths()).any(|script| products::is_text_with(script, name)) {
            inputs.push(path.to_owned());
        }
    }
    [inputs, named].concat()
}

/// For a listing that is made from a link, though not by it.
pub fn check_listing(config: &Config, store: &Store, path: &Path) -> Result<()> {
    outputs::check(path, Kind::Listing, &inputs(config, store, path))
}

/// Refuses an import library in the place of compiled code: its option has taken the next word.
fn check_import_library(config: &Config) -> Result<()> {
    if let Some(path) = &config.out_implib
        && outputs::place(path, Kind::Object).is_some()
        && products::is_compiled(path)
        && !Product::ImportLibrary.is_at(path, config)
    {
        let message = format!("'{}' is compiled code, not an import library", path.display());
        let remedy = "--out-implib is not written over that; is a file name missing before it?";
        return Err(Diagnostic::error(message).note(remedy).into());
    }
    Ok(())
}

impl Delivery {
    /// Refuses an output that is also an input or another output. Then removes those of earlier
    /// links, so that none outlives this one being killed.
    pub fn clear_the_way(&mut self, config: &Config, store: &Store) -> Result<()> {
        self.has_read_all = true;
        let mut places: Vec<PathBuf> = Vec::new();
        for (path, product) in planned(config) {
            if !is_updated(config, path, product) {
                outputs::check(path, product.kind(), &inputs(config, store, path))?;
            }
            let Some(place) = outputs::place(path, product.kind()) else { continue };
            if places.iter().any(|other| is_same_name(other, &place)) {
                bail!("two outputs would both be written to '{}'", path.display());
            }
            places.push(place);
        }
        check_import_library(config)?;
        withdraw(config);
        Ok(())
    }

    /// The file that is to become the output, if that is ELF and can be written in any order.
    pub fn open_image(&mut self, config: &Config) -> Result<Option<File>> {
        match Product::main(config).kind() {
            Kind::Flat => Ok(None),
            kind => self.image.open(config.output_path(), kind),
        }
    }

    /// `opened` is from [`Self::open_image`].
    pub fn add_image(
        &mut self,
        view: View<'_, '_>,
        image: &Image,
        opened: Option<File>,
    ) -> Result<()> {
        let (path, product) = (view.config.output_path(), Product::main(view.config));
        if let Product::Flat(format) = product {
            flash::write(&mut self.image, path, format, image, view)?;
        } else if let Some(mut file) = opened {
            image.write_to(&mut file).map_err(|error| cannot_write(path, &error))?;
        } else {
            self.image.add_with(path, product.kind(), |file| image.write_to(file))?;
        }
        let mut copies = view.config.emit.iter();
        copies.try_for_each(|(path, format)| {
            flash::write(&mut self.files, path, *format, image, view)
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
    pub fn describe(&mut self, place: &Destination, bytes: &[u8]) -> Result<()> {
        self.list(place, bytes, self.layout_has_failed)
    }

    /// Adds a listing that shows why the link may be about to fail, and so stays.
    pub fn explain(&mut self, place: &Destination, bytes: &[u8]) -> Result<()> {
        self.list(place, bytes, true)
    }

    fn list(&mut self, place: &Destination, bytes: &[u8], stays: bool) -> Result<()> {
        match place {
            Destination::Stdout => self.print(bytes),
            // A file that is still there is no earlier output, or is the previous layout.
            Destination::File(path) if stays && !path.is_file() => {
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
        mapping::check()?;
        std::mem::take(&mut self.files).commit()?;
        std::mem::take(&mut self.image).commit()
    }

    /// After a failure, removes what this link and earlier ones left, and packs it for a bug report.
    pub fn abandon(&mut self, config: &Config, store: &Store) {
        (self.image, self.files) = Default::default();
        for (path, product) in planned(config) {
            let mut inputs = inputs(config, store, path);
            if !self.has_read_all && path.is_file() {
                inputs.extend(unread_inputs(config, store, path, product));
            }
            let is_explanation = self.explanations.iter().any(|kept| kept == path);
            if is_explanation || outputs::check(path, product.kind(), &inputs).is_err() {
                continue;
            }
            if product.is_at(path, config) {
                remove_stale(path, product.kind());
            }
            if product == Product::PackedLink && !path.is_file() {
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
