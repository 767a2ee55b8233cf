//! Scripts that set symbols wherever they can, mostly without `ALIGN`.

use fastrand::Rng;

use super::cores::Core;

pub const TABLES: usize = 3;

pub struct Script<'s> {
    random: &'s mut Rng,
    text: String,
    /// Each with whether it comes straight after the input sections of a pattern.
    symbols: Vec<(String, bool)>,
    follows_inputs: bool,
}

impl Script<'_> {
    fn line(&mut self, text: &str) {
        self.text += &format!("{text}\n");
        self.follows_inputs = text.contains("*(") || text.starts_with('}') && self.follows_inputs;
    }

    fn symbol(&mut self, name: &str) {
        self.text += &format!("{name} = .;\n");
        self.symbols.push((name.into(), self.follows_inputs));
    }

    fn perhaps_symbol(&mut self, may_align: bool) {
        if may_align && self.random.u8(..6) == 0 {
            self.line(". = ALIGN(4);");
        }
        if self.random.bool() {
            self.symbol(&format!("mark{}", self.symbols.len()));
        }
    }

    fn inputs(&mut self, pattern: &str) {
        self.line(pattern);
        self.perhaps_symbol(true);
    }

    fn table(&mut self, number: usize, is_output: bool) {
        self.symbol(&format!("table{number}_start"));
        let entries = format!("KEEP(*(.table{number}))");
        self.line(&if is_output {
            format!(".table{number} : {{ {entries} }} > FLASH")
        } else {
            entries
        });
        self.symbol(&format!("table{number}_end"));
    }
}

/// The text, and the symbols that stand for a place.
pub fn generate(random: &mut Rng, core: &Core) -> (String, Vec<(String, bool)>) {
    let [flash, ram] = core.memory;
    let [has_rodata, is_sorted, has_table_output] = [2, 5, 2].map(|odds| random.u8(..odds) == 0);
    let text = format!(
        "MEMORY {{ FLASH : ORIGIN = {flash:#x}, LENGTH = 128K  RAM : ORIGIN = {ram:#x}, LENGTH = 16K }}
        ENTRY(reset)
        stack_top = ORIGIN(RAM) + LENGTH(RAM);
        SECTIONS {{
        .text : {{ KEEP(*(.vectors))\n"
    );
    let mut script = Script { random, text, symbols: Vec::new(), follows_inputs: false };
    script.inputs(if is_sorted { "*(SORT_BY_NAME(.text*))" } else { "*(.text*)" });
    script.inputs("*(.gnu.linkonce.t.*)");
    script.table(0, false);
    if has_rodata {
        script.line("} > FLASH");
        script.perhaps_symbol(false);
        script.line(".rodata : {");
        script.perhaps_symbol(false);
    }
    script.inputs("*(.rodata*)");
    script.line("registry_start = .; *(.registry) registry_end = .;");
    script.inputs("*(.gnu.linkonce.r.*)");
    if has_table_output {
        script.line("} > FLASH");
        script.table(1, true);
    } else {
        script.table(1, false);
        script.line("} > FLASH");
    }
    script.line(".data : {");
    script.symbol("data_start");
    script.line("*(.ramfunc) *(.got*)");
    script.inputs("*(.data*)");
    script.table(2, false);
    script.inputs("*(.gnu.linkonce.d.*)");
    script.symbol("data_end");
    script.line("} > RAM AT> FLASH");
    script.line(".bss : {");
    script.symbol("bss_start");
    script.inputs("*(.bss*)");
    script.line("} > RAM");
    script.symbol("bss_end");
    script.line("data_load = LOADADDR(.data); data_size = SIZEOF(.data); }");
    script.symbols.extend(["data_load", "data_size"].map(|name| (name.into(), false)));
    (script.text, script.symbols)
}
