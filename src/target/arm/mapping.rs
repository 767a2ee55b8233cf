//! Mapping symbols, which say where a section has Arm code, Thumb code and data.

use std::ops::Range;

use crate::base::ids::{FileId, SectionId};
use crate::base::{HashMap, HashSet};
use crate::resolve::Program;

/// Few links need these, so files are read on demand.
#[derive(Default)]
pub struct Mapping {
    files: HashSet<FileId>,
    /// In order, each with the letter of its symbol.
    spans: HashMap<SectionId, Vec<(Range<usize>, u8)>>,
}

impl Mapping {
    pub fn load(&mut self, program: &Program<'_>, file: FileId) {
        if !self.files.insert(file) {
            return;
        }
        let symbols = program.files[file].locals().iter().map(|&id| &program.symbols[id]);
        let mut marks: Vec<_> = symbols
            .filter_map(|symbol| {
                Some((symbol.section()?, symbol.value as usize, symbol.mapping()?))
            })
            .collect();
        marks.sort_unstable();
        for marks in marks.chunk_by(|a, b| a.0 == b.0) {
            let size = program.sections[marks[0].0].data.len();
            let ends = marks[1..].iter().map(|mark| mark.1).chain([size]);
            let spans =
                marks.iter().zip(ends).map(|(mark, end)| (mark.1.min(size)..end.min(size), mark.2));
            self.spans.insert(marks[0].0, spans.collect());
        }
    }

    /// The stretch of Thumb code that holds a byte.
    pub fn thumb_around(&self, section: SectionId, offset: usize) -> Option<Range<usize>> {
        let spans = self.spans.get(&section)?;
        let (range, letter) = spans.get(spans.partition_point(|span| span.0.end <= offset))?;
        (*letter == b't' && range.contains(&offset)).then(|| range.clone())
    }

    /// For BE8: turns big-endian instructions into little-endian ones, and leaves data alone.
    pub fn swap_code(&self, section: SectionId, bytes: &mut [u8]) {
        for (range, letter) in self.spans.get(&section).into_iter().flatten() {
            let size = match letter {
                b'a' => 4,
                b't' => 2,
                _ => continue,
            };
            let code = bytes.get_mut(range.clone()).unwrap_or_default();
            code.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
    }
}
