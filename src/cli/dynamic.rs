//! What the command line says about dynamic symbols, and about the entries of `.dynamic`.

use std::path::PathBuf;

use super::{Config, OutputKind, Symbolic};

/// The settings that matter only where there is a dynamic symbol table.
#[derive(Clone, Default, Debug)]
pub struct DynamicOptions {
    /// `--dynamic-list`.
    pub lists: Vec<PathBuf>,
    /// `--dynamic-list-cpp-new`, `--dynamic-list-cpp-typeinfo`: patterns of demangled names.
    pub listed_cxx: Vec<&'static str>,
    /// `--dynamic-list-data`.
    pub lists_data: bool,
    /// `--export-dynamic-symbol`.
    pub exported: Vec<Vec<u8>>,
    /// `--export-dynamic-symbol-list`.
    pub export_lists: Vec<PathBuf>,
    /// `--exclude-libs`, one archive each.
    pub excluded_archives: Vec<Vec<u8>>,
    /// `--default-symver`.
    pub default_version: bool,
    /// `--no-undefined-version`.
    pub forbid_undefined_versions: bool,
    /// `-rpath`.
    pub run_path: Vec<Vec<u8>>,
    /// `--audit`.
    pub audit: Vec<Vec<u8>>,
    /// `--depaudit`.
    pub dependency_audit: Vec<Vec<u8>>,
    /// `-init`.
    pub init: Option<Vec<u8>>,
    /// `-fini`.
    pub fini: Option<Vec<u8>>,
    /// The bits of `DT_FLAGS_1` that `-z` keywords and `-Bgroup` set.
    pub flags: u64,
    /// `-z unique`.
    pub unique: bool,
    /// `--spare-dynamic-tags`.
    pub spare_tags: Option<u16>,
}

impl DynamicOptions {
    /// The functions that `DT_INIT` and `DT_FINI` name.
    pub fn init_and_fini(&self) -> [&[u8]; 2] {
        [self.init.as_deref().unwrap_or(b"_init"), self.fini.as_deref().unwrap_or(b"_fini")]
    }
}

impl Config {
    /// Whether a list names what an executable exports, or what a loader may replace in a shared
    /// object. `--export-dynamic-symbol` starts no list where a loader may replace anything.
    pub fn has_dynamic_list(&self) -> bool {
        let options = &self.dynamic;
        let exports_some = !options.exported.is_empty() || !options.export_lists.is_empty();
        options.lists_data
            || !options.lists.is_empty()
            || !options.listed_cxx.is_empty()
            || exports_some
                && (self.output_kind != OutputKind::Shared || self.symbolic != Symbolic::None)
    }

    /// Whether the output has `.dynamic` and `.dynsym`. An image at fixed addresses has them only
    /// if it exports something and is its own loader.
    pub fn has_dynamic_sections(&self) -> bool {
        self.is_position_independent()
            || self.output_kind == OutputKind::Executable
                && self.no_dynamic_linker
                && (self.export_dynamic || self.has_dynamic_list())
    }
}
