//! Writes the image, and says what went wrong in it.

use std::fs::File;

use super::{Prepared, failures, inspect};
use crate::base::diag::{Diagnostics, Result};
use crate::cli::Strip;
use crate::layout::View;
use crate::output::{self, Image, Spill};

/// Whether nothing but the file needs the symbols and the debug information.
pub fn may_spill(view: View<'_, '_>) -> bool {
    // Tables of relocations go between the sections, whose places are then known only late.
    let has_relocations = view.config.is_relocatable() || view.config.emit_relocs;
    !has_relocations && !inspect::analyses_image(view)
}

/// Even a layout that has failed its checks is written if it can be, so that one run shows
/// undefined symbols as well as a full region. What goes straight to `file` is a hole in the image.
pub fn write(
    prepared: &Prepared<'_>,
    view: View<'_, '_>,
    file: Option<&File>,
    diagnostics: &Diagnostics,
) -> Result<Image> {
    let writer = prepared.target.writer(view, diagnostics)?;
    let has_symbols =
        view.config.strip != Strip::All || view.config.is_relocatable() || view.config.emit_relocs;
    let spill = file.map(Spill::new);
    let (mut image, failures) =
        output::write(view, &*writer, has_symbols, spill.as_ref(), diagnostics)?;
    diagnostics.extend(output::entry_point(view).1);
    let whole =
        || Some(output::write(view, &*writer, has_symbols, None, &Diagnostics::default()).ok()?.0);
    failures::report(view, whole, failures, diagnostics);
    if let Some(note) = prepared.build_id {
        output::store_build_id(view, note, &mut image, diagnostics);
    }
    Ok(image)
}
