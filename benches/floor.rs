//! The least that any linker could take: a process that reads the bytes that a link needs and
//! writes as many as it produces.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::Write as _;
use std::os::unix::fs::FileExt;
use std::path::Path;

use object::read::archive::ArchiveFile;

use crate::Result;

/// Makes the benchmark's own program act as the floor.
pub const OPTION: &str = "--floor";

/// Lists what to read, from GNU ld's `-t -t` output: each object, and of each archive its index and
/// the members that were loaded. The first line is the size to write; each other line is a file,
/// then offsets and lengths, separated by tabs.
pub fn plan(trace: &str, directory: &Path, output_size: u64) -> Result<String> {
    let mut files = BTreeMap::<_, HashSet<&[u8]>>::new();
    for line in trace.lines() {
        let (file, member) =
            line.strip_prefix('(').and_then(|rest| rest.split_once(')')).unwrap_or((line, ""));
        if let Ok(path) = directory.join(file).canonicalize() {
            files.entry(path).or_default().insert(member.as_bytes());
        }
    }
    let mut plan = output_size.to_string();
    for (path, loaded) in files {
        let data = fs::read(&path)?;
        write!(plan, "\n{}", path.display())?;
        let mut ranges = vec![(0, data.len() as u64)];
        // The members of a thin archive are files, which the trace names by themselves.
        if let Some(archive) = ArchiveFile::parse(&*data).ok().filter(|archive| !archive.is_thin())
        {
            let members = archive.members().collect::<object::Result<Vec<_>>>()?;
            ranges[0].1 = members.first().map_or(0, |first| first.file_range().0);
            ranges.extend(
                members.iter().filter(|it| loaded.contains(it.name())).map(|it| it.file_range()),
            );
        }
        for (offset, length) in ranges {
            write!(plan, "\t{offset}\t{length}")?;
        }
    }
    Ok(plan)
}

pub fn run(plan: &Path, output: &Path) -> Result {
    let plan = fs::read_to_string(plan)?;
    let mut lines = plan.lines();
    let output_size: usize = lines.next().ok_or("empty plan")?.parse()?;
    let mut buffer = vec![0; 1 << 18];
    let step = buffer.len();
    for line in lines {
        let mut fields = line.split('\t');
        let file = File::open(fields.next().ok_or("empty line")?)?;
        while let (Some(offset), Some(length)) = (fields.next(), fields.next()) {
            let (offset, length): (u64, usize) = (offset.parse()?, length.parse()?);
            for done in (0..length).step_by(step) {
                file.read_exact_at(&mut buffer[..step.min(length - done)], offset + done as u64)?;
            }
        }
    }
    let mut output = File::create(output)?;
    for done in (0..output_size).step_by(step) {
        output.write_all(&buffer[..step.min(output_size - done)])?;
    }
    Ok(())
}
