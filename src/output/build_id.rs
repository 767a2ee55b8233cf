//! `--build-id`: a note that tells one output from another.

use object::elf;
use sha1::Digest;

use super::Image;
use crate::base::diag::{Diagnostic, Diagnostics};
use crate::base::ids::SectionId;
use crate::cli::{BuildId, Config};
use crate::input::{FileKind, Synthetic, Traits};
use crate::layout::View;
use crate::resolve::Program;

const NOTE_HEADER_SIZE: usize = 16;

fn size(style: &BuildId) -> usize {
    match style {
        BuildId::Sha1 => 20,
        BuildId::Md5 => 16,
        BuildId::Fixed(bytes) => bytes.len(),
    }
}

/// As in GNU ld, patterns see the note as the last section of the first object.
pub fn add_build_id(program: &mut Program<'_>, config: &Config) -> Option<SectionId> {
    let style = config.build_id.as_ref()?;
    let first = program.files_in_order().find(|(_, file)| file.kind == FileKind::Object);
    let host = first.map_or(program.linker_file(), |(id, _)| id);
    let name = b".note.gnu.build-id";
    let id = program.add_section(host, name, elf::SHT_NOTE, elf::SHF_ALLOC, Synthetic::BuildId);
    let section = &mut program.sections[id];
    (section.size, section.alignment) = ((NOTE_HEADER_SIZE + size(style)) as u64, 4);
    Some(id)
}

fn digest<D: Digest>(image: &Image) -> Vec<u8> {
    image.stretches().fold(D::new(), D::chain_update).finalize().to_vec()
}

/// Hashes the finished file, in which the note is still zeros.
pub fn store_build_id(
    view: View<'_, '_>,
    note: SectionId,
    image: &mut Image,
    diagnostics: &Diagnostics,
) {
    let has_contents = |&output: &_| view.extent(output).traits.contains(Traits::CONTENTS);
    let (Some(style), Some(output)) =
        (&view.config.build_id, view.output_of(note).filter(has_contents))
    else {
        let message = ".note.gnu.build-id section discarded, --build-id ignored";
        return diagnostics.push(Diagnostic::warning(message));
    };
    let id = match style {
        BuildId::Sha1 => digest::<sha1::Sha1>(image),
        BuildId::Md5 => digest::<md5::Md5>(image),
        BuildId::Fixed(bytes) => bytes.clone(),
    };
    let start = image.offsets[output] + view.addresses.section_offset[note];
    let (header, descriptor) = image[start as usize..].split_at_mut(NOTE_HEADER_SIZE);
    for (field, value) in
        header.chunks_exact_mut(4).zip([4, id.len() as u32, elf::NT_GNU_BUILD_ID.0])
    {
        view.program.format.order.write_u32(field, value);
    }
    header[12..].copy_from_slice(b"GNU\0");
    descriptor[..id.len()].copy_from_slice(&id);
}
