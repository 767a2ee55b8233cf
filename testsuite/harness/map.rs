//! Reads from GNU ld's map file which input section lies at an address.

use std::path::Path;

/// The input section, as `file(section)+offset`, at `address` in the output section `output`,
/// according to the map beside `elf` (`x.elf.map` for `x.elf`).
pub fn input_at(elf: &Path, output: &str, address: u64) -> Option<String> {
    let text = std::fs::read(elf.with_added_extension("map")).ok()?;
    let text = String::from_utf8_lossy(&text);
    let (_, layout) = text.split_once("Linker script and memory map")?;
    let number = |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();

    let (mut inside, mut name) = (false, "");
    for line in layout.lines() {
        let mut words = line.split_whitespace().peekable();
        if line.starts_with(|first| first != ' ') {
            inside = words.next() == Some(output);
            name = "";
            continue;
        }
        // A long name has a line to itself.
        name = words.next_if(|word| number(word).is_none()).unwrap_or(name);
        let (Some(start), Some(size)) =
            (words.next().and_then(number), words.next().and_then(number))
        else {
            continue;
        };
        if inside && !name.is_empty() && (start..start + size).contains(&address) {
            return Some(format!(
                "{}({name})+{:#x}",
                words.collect::<Vec<_>>().join(" "),
                address - start
            ));
        }
    }
    None
}
