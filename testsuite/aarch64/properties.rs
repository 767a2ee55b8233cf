//! BTI, PAC and GCS: what the image claims, and who is named when an input falls short.

use object::elf;

use super::note;
use crate::harness::{Elf, Linker, Scratch};

fn features(image: &Elf) -> u64 {
    let note = image.find_section(".note.gnu.property");
    assert_eq!(
        note.is_some(),
        image.segments.iter().any(|segment| segment.kind == elf::PT_GNU_PROPERTY)
    );
    note.map_or(0, |note| image.number_at(note.address + 24, 4))
}

/// `N.o` claims the feature bits N, and `plain.o` has no note.
fn objects(order: &str) -> Scratch {
    let scratch = Scratch::aarch64();
    scratch.assemble_with("plain.o", order, "ret");
    [1, 2, 3, 5, 7].iter().for_each(|bits| {
        scratch.assemble_with(&format!("{bits}.o"), order, &(note(*bits) + "ret"))
    });
    scratch
}

#[test]
fn the_image_claims_what_every_input_does() {
    for order in ["-EL", "-EB"] {
        let scratch = objects(order);
        for (inputs, bits) in [
            ("7.o", 7),
            ("7.o 3.o", 3),
            ("3.o 5.o 7.o", 1),
            ("1.o 2.o", 0),
            ("7.o plain.o", 0),
            ("plain.o 7.o", 0),
            ("7.o -b binary 7.s", 0),
            ("7.o 5.o --gc-sections", 5),
            ("plain.o -z force-bti", 1),
            ("plain.o 2.o -z force-bti", 1),
            ("3.o 2.o -z force-bti", 3),
        ] {
            let image = scratch.same_as_gnu(format!("-m aarch64linux {order} -e0 -u0 {inputs}"));
            assert_eq!(features(&image), bits, "{inputs}");
        }
    }
}

#[test]
fn a_partial_link_keeps_the_claim() {
    let scratch = objects("");
    scratch.tenon("-r 7.o 3.o -o part.o").succeeds();
    assert_eq!(features(&scratch.same_as_gnu("-m aarch64linux -e0 part.o 5.o")), 1);
}

#[test]
fn build_attributes_stand_for_the_note() {
    let scratch = objects("");
    let source = ".aeabi_subsection aeabi_feature_and_bits, optional, uleb128
        .aeabi_attribute Tag_Feature_BTI, 1; .aeabi_attribute Tag_Feature_PAC, 0; .aeabi_attribute Tag_Feature_GCS, 1
        ret";
    scratch.clang("attributes.s", "--target=aarch64-none-elf", source);
    scratch.tool("objcopy", "--remove-section=.note.gnu.property attributes.o");
    for (inputs, bits) in
        [("attributes.o", 5), ("3.o attributes.o", 1), ("attributes.o plain.o", 0)]
    {
        let image = scratch.link(format!("-e0 {inputs}"));
        assert_eq!(features(&image), bits, "{inputs}");
        assert!(image.find_section(".ARM.attributes").is_none());
    }
}

#[test]
fn each_offender_is_named() {
    let scratch = objects("");
    scratch.archive("libx.a", "2.o plain.o");
    let inputs = "-e0 7.o 1.o --whole-archive libx.a";
    for (options, feature, bits) in [
        ("-z force-bti", "BTI", 1),
        ("--force-bti", "BTI", 1),
        ("-z bti-report=warning", "BTI", 0),
        ("-z gcs=always", "GCS", 4),
        ("-z gcs-report=warning", "GCS", 0),
    ] {
        let run = scratch
            .try_link(Linker::Tenon, format!("{inputs} {options}"))
            .succeeds()
            .never_says("7.o");
        assert_eq!(run.stderr.contains(" 1.o: not marked"), feature == "GCS");
        run.says(&format!("libx.a(2.o): not marked for {feature}"))
            .says(&format!("libx.a(plain.o): not marked for {feature}"));
        assert_eq!(features(&scratch.elf("tenon.elf")), bits);
    }
    for options in ["-z bti-report=error", "-z gcs-report=error", "-z force-bti --fatal-warnings"] {
        scratch.link_fails(format!("{inputs} {options}")).says("libx.a(plain.o)");
    }
    let quiet = scratch.link(format!(
        "{inputs} --fatal-warnings -z force-bti -z bti-report=none -z gcs=always -z gcs-report=none"
    ));
    assert_eq!(features(&quiet), 5);
    assert_eq!(features(&scratch.link("-e0 7.o -z gcs=never")), 3);
}

#[test]
fn the_lines_that_the_message_shows_mend_the_file() {
    let scratch = objects("");
    for option in ["-z bti-report=error", "-z gcs-report=error"] {
        let message = scratch.link_fails(format!("-e0 plain.o {option}")).stderr;
        let lines: Vec<_> =
            message.lines().filter(|line| line.trim_start().starts_with('.')).collect();
        scratch.assemble("mended.o", &format!("ret\n{}", lines.join("\n")));
        scratch.link(format!("-e0 mended.o {option}"));
    }
}

#[test]
fn a_damaged_note_is_an_error() {
    let scratch = Scratch::aarch64();
    scratch.assemble("bad.o", &note(1).replace("0xc0000000, 4", "0xc0000000, 400"));
    scratch.link_fails("-e0 bad.o").says("bad.o: corrupt section `.note.gnu.property'");
}

fn signed(platform: u32, schema: u32) -> String {
    format!(
        ".aeabi_subsection aeabi_pauthabi, required, uleb128
        .aeabi_attribute Tag_PAuth_Platform, {platform}
        .aeabi_attribute Tag_PAuth_Schema, {schema}
        ret"
    )
}

#[test]
fn objects_must_agree_on_how_pointers_are_signed() {
    let scratch = Scratch::aarch64();
    let noted = r#"
        .section .note.gnu.property, "a", %note
        .balign 8
        .word 4, 24, 5
        .asciz "GNU"
        .word 0xc0000001, 16
        .xword 7, 2"#;
    let target = "--target=aarch64-none-elf";
    scratch.clang("one.s", target, &signed(7, 1));
    scratch.clang("two.s", target, &signed(7, 2));
    scratch.clang(
        "future.s",
        target,
        ".aeabi_subsection vendor, required, uleb128; .aeabi_attribute 1, 1",
    );
    scratch.assemble("noted.o", noted);
    scratch.assemble("plain.o", "ret");
    scratch.tenon("-r two.o -o partial.o").succeeds();
    for other in ["two.o", "noted.o", "partial.o"] {
        scratch.link_fails(format!("-e0 one.o {other}")).says("incompatible PAuth ABIs");
    }
    let [lld, ours] =
        [Linker::Lld, Linker::Tenon].map(|linker| scratch.link_with(linker, "-e0 two.o noted.o"));
    assert_eq!(ours.contents(".note.gnu.property"), lld.contents(".note.gnu.property"));
    scratch
        .try_link(Linker::Tenon, "-e0 one.o plain.o")
        .succeeds()
        .says("plain.o: not marked for the PAuth ABI");
    scratch.link_fails("-e0 future.o").says("required build attributes `vendor' are not supported");
}

#[test]
fn generic_properties_merge_on_both_machines() {
    for (scratch, emulation, word) in
        [(Scratch::arm(), "-marmelf", 4), (Scratch::aarch64(), "-maarch64linux", 8)]
    {
        for (name, both, either, extra) in [("a.o", 3, 1, ".word 2, 0"), ("b.o", 6, 4, "")] {
            let source = format!(
                r#".section .note.gnu.property, "a", %note
                .balign {word}
                .word 4, 2f - 1f, 5
                .asciz "GNU"
                1: .word 1, {word}
                .dc.a {both} * 4096
                {extra}
                .word 0xb0000000, 4, {both}
                .balign {word}
                .word 0xb0008001, 4, {either}
                .balign {word}
                2:"#
            );
            scratch.assemble(name, &source);
        }
        scratch.assemble("none.o", "nop");
        for inputs in ["a.o b.o", "none.o b.o a.o"] {
            scratch.same_as_gnu(format!("{emulation} -shared {inputs}"));
        }
    }
}
