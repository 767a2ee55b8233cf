//! The links that fuzzed bytes are put into. `run` compiles their inputs into `seeds/`.

use std::fs;
use std::path::Path;

use object::{Object, ObjectSection};

const SEEDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/seeds");
const MACHINES: [&str; 4] = ["cortex-m", "cortex-a", "aarch64", "morello-globals"];
const OPTIONS: [&str; 4] = ["-static", "--gc-sections", "-pie", "-Oz"];

/// An input starts with a byte that chooses the machine and the options.
pub struct Subject {
    machine: &'static str,
    option: &'static str,
}

impl Subject {
    pub fn choose(input: &[u8]) -> Option<(Self, &[u8])> {
        let (&choice, rest) = input.split_first()?;
        let choice = usize::from(choice);
        Some((Self { machine: MACHINES[choice % 4], option: OPTIONS[choice / 4 % 4] }, rest))
    }

    /// Links in memory, with `bytes` in place of one input.
    pub fn link(&self, file: &str, bytes: &[u8]) -> Option<Vec<u8>> {
        std::env::set_current_dir(Path::new(SEEDS).join(self.machine)).unwrap();
        let stand_in = format!("fuzzed-{}", std::process::id());
        fs::write(&stand_in, bytes).unwrap();
        let words = fs::read_to_string("link.rsp").unwrap();
        let words =
            words.split_whitespace().map(|word| if word == file { &stand_in } else { word });
        let link = tenon::Link::load(words.chain([self.option, "--eh-frame-hdr"])).ok();
        let image =
            link.and_then(|link| link.lay_out(&mut link.solve("gnu").ok()?).ok()?.image().ok());
        fs::remove_file(stand_in).unwrap();
        image
    }

    /// Links with other contents in the first section of `file` whose name starts with one of `names`.
    pub fn link_section(&self, file: &str, names: &[&str], contents: &[u8]) -> Option<Vec<u8>> {
        let original = fs::read(Path::new(SEEDS).join(self.machine).join(file)).ok()?;
        let parsed = object::File::parse(&*original).unwrap();
        let is_wanted = |name: &str| names.iter().any(|start| name.starts_with(start));
        let section = parsed.sections().find(|section| section.name().is_ok_and(is_wanted))?;
        // The section table ends the file, and an entry's offset and size stand side by side.
        let (entry, place, width) = if parsed.is_64() { (64, 24, 8) } else { (40, 16, 4) };
        let following = parsed.sections().count() + 1 - section.index().0;
        let field = original.len() - following * entry + place;
        let encode = |value: usize| match parsed.is_little_endian() {
            true => (value as u64).to_le_bytes()[..width].to_vec(),
            false => (value as u64).to_be_bytes()[8 - width..].to_vec(),
        };
        let mut changed = [&original, contents].concat();
        changed[field..][..2 * width]
            .copy_from_slice(&[encode(original.len()), encode(contents.len())].concat());
        self.link(file, &changed)
    }
}
