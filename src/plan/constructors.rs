//! Lists of constructors in the older form. Start-up code walks `.ctors` from its end and
//! `.init_array` from its start, so a list that a script moves from one to the other is reversed.
//! Likewise `.dtors` and `.fini_array`.

use bstr::BStr;

use super::Plan;
use crate::base::diag::{Result, bail};
use crate::base::ids::SectionId;
use crate::resolve::Program;

const ARRAYS: [(&[u8], &[u8]); 2] = [(b".init_array", b".ctors"), (b".fini_array", b".dtors")];

pub(super) fn to_reverse(program: &Program<'_>, plan: &Plan<'_>) -> Result<Vec<SectionId>> {
    let mut reversed = Vec::new();
    for (array, list) in ARRAYS {
        let lists = plan.outputs_named(array).flat_map(|output| plan.lists_of(output));
        for &id in lists.flat_map(|list| &plan.lists[list].sections) {
            let (section, size) = (&program.sections[id], program.pointer_size(id));
            let is_list = matches!(section.name.strip_prefix(list), Some([] | [b'.', ..]));
            if !is_list || section.data.len() as u64 <= size {
                continue;
            }
            let pointers = program.relocations(id).len() as u64;
            if !section.size.is_multiple_of(size)
                || pointers != 0 && pointers != section.size / size
            {
                let (file, name) = (program.file_name(id), BStr::new(section.name));
                let array = BStr::new(array);
                bail!(
                    "{file}: section {name} is not a list of addresses, so it cannot go into {array}"
                );
            }
            reversed.push(id);
        }
    }
    Ok(reversed)
}
