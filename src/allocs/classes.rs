//! The size classes of a general allocator, as this image configures them.

use std::ops::Range;

use super::catalog::{Classes, Kind};
use super::debug::DebugInfo;
use super::expr::Expr;
use crate::analysis::image::Image;

pub struct SizeClasses<'a> {
    classes: &'a Classes,
    sizes: &'a [u64],
    /// The kinds that the image may have, each with its row in the table if that is known.
    kinds: Vec<(&'a Kind, Option<u64>)>,
    table: Range<u64>,
    pointer_size: u64,
    /// The sizes of the smallest class that agree with all that has been seen.
    smallest: Vec<u64>,
}

impl<'a> SizeClasses<'a> {
    pub fn new(
        classes: &'a Classes,
        smallest: Option<u64>,
        image: &Image<'_>,
        debug: &DebugInfo<'_>,
    ) -> Self {
        let table = classes.table.as_ref().and_then(|name| image.symbol_named(name.as_bytes()));
        let table =
            table.map_or(0..0, |symbol| symbol.address..symbol.address.saturating_add(symbol.size));
        let declared = debug
            .global(table.start)
            .and_then(|(variable, _)| debug.dimensions(debug.type_of(variable)?));
        // Newer kernels declare an array of a typedef of a row.
        let row = debug
            .global(table.start)
            .and_then(|(variable, _)| debug.dimensions(debug.type_of(debug.type_of(variable)?)?));
        let columns = row.or(declared).and_then(|lengths| usize::try_from(*lengths.last()?).ok());
        let columns = columns.or(classes.columns).unwrap_or(usize::MAX).min(classes.sizes.len());

        let enumerators =
            classes.rows.as_ref().map(|name| debug.enumerators(name)).unwrap_or_default();
        let row_of = |kind: &Kind| {
            let name = kind.row.as_ref()?.as_bytes();
            enumerators.iter().find(|(known, _)| *known == name).map(|&(_, row)| row)
        };
        let default_row = classes.kinds.last().and_then(row_of).unwrap_or(0);
        let kinds = classes.kinds.iter().filter_map(|kind| match (kind.flag, row_of(kind)) {
            (None, _) => Some((kind, Some(default_row))),
            // A kind that is not configured is an alias of the default one.
            (_, Some(row)) => (row != default_row).then_some((kind, Some(row))),
            (_, None) => (enumerators.is_empty() || kind.row.is_none()).then_some((kind, None)),
        });
        let smallest = smallest.map_or(classes.smallest.clone(), |size| vec![size]);
        Self {
            classes,
            sizes: &classes.sizes[..columns],
            kinds: kinds.collect(),
            table,
            pointer_size: if image.features.purecap { 16 } else { image.format.word_size() },
            smallest: if smallest.is_empty() { vec![1] } else { smallest },
        }
    }

    fn class(&self, size: u64, smallest: u64) -> Option<u64> {
        let exists = |class: &u64| *class != 0 && class.is_multiple_of(smallest);
        self.sizes.iter().copied().filter(exists).filter(|&class| class >= size).min()
    }

    /// The row and the class of the table's entry at `address`.
    fn entry(&self, address: u64) -> Option<(u64, u64)> {
        let index = self
            .table
            .contains(&address)
            .then(|| (address - self.table.start) / self.pointer_size)?;
        let columns = self.sizes.len() as u64;
        Some((index.checked_div(columns)?, self.sizes[(index % columns) as usize]))
    }

    /// Learns from a call for `size` bytes that the compiler has sent to the entry at `address`.
    pub fn observe(&mut self, address: u64, size: u64) {
        let Some((_, class)) = self.entry(address) else { return };
        let agreeing =
            self.smallest.iter().copied().filter(|&it| self.class(size, it) == Some(class));
        let agreeing: Vec<u64> = agreeing.collect();
        if !agreeing.is_empty() {
            self.smallest = agreeing;
        }
    }

    fn name(&self, kind: &Kind, class: u64) -> String {
        let unit = [(1 << 20, "M"), (1 << 10, "k")]
            .into_iter()
            .find(|&(unit, _)| class.is_multiple_of(unit));
        let (unit, suffix) = unit.filter(|_| self.classes.abbreviate).unwrap_or((1, ""));
        format!("{}{}{suffix}", kind.prefix, class / unit)
    }

    /// The cache in the table's entry at `address`, and its object size.
    pub fn at(&self, address: u64) -> Option<(String, u64)> {
        let (row, class) = self.entry(address).filter(|&(_, class)| class != 0)?;
        let (kind, _) = self.kinds.iter().find(|(_, own)| *own == Some(row))?;
        Some((self.name(kind, class), class))
    }

    /// Every cache that a request may use, with its object size; none if the size is not known.
    pub fn candidates(&self, size: &Expr, flags: &Expr) -> Vec<(String, Option<u64>)> {
        let (may_be_set, may_be_clear) = flags.possible_bits();
        let mut kinds = Vec::new();
        for &(kind, row) in &self.kinds {
            let flag = kind.flag.unwrap_or(0);
            if kind.flag.is_none() || may_be_set & flag != 0 {
                kinds.push(kind);
                // Without the enum, a kernel may ignore the flag.
                let exists = row.is_some() || kind.row.is_none();
                if exists && may_be_clear & flag != flag {
                    break;
                }
            }
        }
        let mut caches = Vec::new();
        for size in size.constants().into_iter().flatten().filter(|&size| size != 0) {
            for class in self.smallest.iter().map(|&smallest| self.class(size, smallest)) {
                match (class, &self.classes.beyond) {
                    (Some(class), _) => caches
                        .extend(kinds.iter().map(|kind| (self.name(kind, class), Some(class)))),
                    (None, Some(beyond)) => caches.push((beyond.clone(), None)),
                    (None, None) => return Vec::new(),
                }
            }
        }
        caches
    }
}
