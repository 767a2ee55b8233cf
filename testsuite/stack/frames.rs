//! Every static frame of Debian's stb libraries, against GCC's `-fstack-usage`.

use std::collections::BTreeMap;

use super::{LEVELS, Report, TARGETS};
use crate::harness::{Scratch, Toolchain};

/// Each header, and the macro that turns on its code.
const SMALL: &[(&str, &str)] = &[
    ("stb_c_lexer", "STB_C_LEXER_IMPLEMENTATION"),
    ("stb_perlin", "STB_PERLIN_IMPLEMENTATION"),
    ("stb_rect_pack", "STB_RECT_PACK_IMPLEMENTATION"),
    ("stb_sprintf", "STB_SPRINTF_IMPLEMENTATION"),
];
const LARGE: &[(&str, &str)] = &[
    ("stb_divide", "STB_DIVIDE_IMPLEMENTATION"),
    ("stb_ds", "STB_DS_IMPLEMENTATION"),
    ("stb_dxt", "STB_DXT_IMPLEMENTATION"),
    ("stb_hexwave", "STB_HEXWAVE_IMPLEMENTATION"),
    ("stb_image", "STB_IMAGE_IMPLEMENTATION"),
    ("stb_image_resize", "STB_IMAGE_RESIZE_IMPLEMENTATION"),
    ("stb_image_write", "STB_IMAGE_WRITE_IMPLEMENTATION"),
    ("stb_truetype", "STB_TRUETYPE_IMPLEMENTATION"),
    ("stb_vorbis", "STB_VORBIS_IMPLEMENTATION"),
];

/// Sizes by function, since the clones of one function share its name in GCC's list. A frame of
/// variable size has none.
type Frames = BTreeMap<String, Vec<Option<u64>>>;

fn source_name(symbol: &str) -> String {
    symbol.split('.').next().unwrap().to_owned()
}

/// What GCC says, and of how many functions its list leaves out the arguments that they push. Those
/// are variadic or take a struct partly in registers, and GCC's assembly has the amount as `pretend`.
fn frames_by_gcc(scratch: &Scratch) -> (Frames, usize) {
    let assembly = scratch.read_text("a.s");
    let pushed = assembly.lines().filter_map(|line| line.split_once("pretend = "));
    let mut pushed =
        pushed.map(|(_, rest)| rest.split(',').next().unwrap().parse::<u64>().unwrap());
    let (mut frames, mut corrected) = (Frames::new(), 0);
    for line in scratch.read_text("a.su").lines() {
        let [place, bytes, kind] = line.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{line}")
        };
        let extra = if scratch.toolchain == Toolchain::Arm { pushed.next().unwrap() } else { 0 };
        let bytes = (kind != "dynamic").then(|| bytes.parse::<u64>().unwrap() + extra);
        corrected += usize::from(extra != 0 && bytes.is_some());
        frames.entry(source_name(place.rsplit(':').next().unwrap())).or_default().push(bytes);
    }
    (frames, corrected)
}

fn compare(libraries: &[(&str, &str)], least: usize) {
    let include = |(name, switch): &(&str, &str)| {
        format!("#define {switch}\n#include <stb/{name}.h>\n#undef {switch}\n")
    };
    let source: String = libraries.iter().map(include).collect();
    for ((toolchain, target), level) in
        TARGETS.into_iter().flat_map(|it| LEVELS.map(|level| (it, level)))
    {
        let scratch = Scratch::new(toolchain);
        scratch.write("a.c", format!("#include <string.h>\n{source}"));
        let flags = "-w -idirafter /usr/include -DSTBI_NO_THREAD_LOCALS -fstack-usage";
        scratch.tool("gcc", format!("{target} {level} {flags} -S a.c"));
        // GCC knows that a failed assertion does not return, which an undefined symbol cannot show.
        scratch.compile("stop.c", target, "void __assert_fail(void) { for (;;); }");
        let undefined = "-Wl,-e0,--unresolved-symbols=ignore-all";
        scratch.tool(
            "gcc",
            format!("{target} -nostdlib -static {undefined} a.s stop.o -lgcc -o a.elf"),
        );

        let (expected, corrected) = frames_by_gcc(&scratch);
        let mut found = Frames::new();
        for function in Report::new(&scratch, "--root *").list("functions") {
            let bytes = function["frame"].as_u64().filter(|_| function["dynamic"] == false);
            found.entry(source_name(function["name"].as_str().unwrap())).or_default().push(bytes);
        }
        let all = || expected.values().flatten();
        for (name, sizes) in &expected {
            let [mut theirs, mut ours] = [sizes.clone(), found[name].clone()];
            theirs.sort();
            ours.sort();
            assert_eq!(ours, theirs, "{name} with {target} {level}");
        }
        let fixed = all().flatten().count();
        assert!(fixed >= least, "only {fixed} frames were compared");
        println!(
            "{target} {level}: {fixed} static frames agree, {corrected} with pushed arguments; {} dynamic",
            all().count() - fixed
        );
    }
}

#[test]
fn frames_agree_with_gcc() {
    compare(SMALL, 25);
}

#[test]
#[ignore = "slow: testsuite/run --slow"]
fn frames_of_all_of_stb_agree_with_gcc() {
    compare(&[SMALL, LARGE].concat(), 300);
}
