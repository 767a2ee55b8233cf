//! Assembles C64 source, for which no assembler is packaged. Morello's instructions are encoded
//! here, GNU as does the rest, and its object is then given Morello's marks and relocation types.

use object::elf;

use crate::harness::Scratch;

/// `function NAME` opens a function and `end NAME` closes it. `object NAME, SIZE` declares what
/// follows, and `variable NAME, SIZE` is zeros in a section of its own. Besides these,
/// `got REGISTER, NAME` loads from the GOT.
const MACROS: &str = r"
    .macro function name; .globl \name; .type \name, %function; \name: ; .endm
    .macro end name; .size \name, . - \name; .endm
    .macro object name, size
        .p2align 4; .globl \name; .type \name, %object; .size \name, \size; \name:
    .endm
    .macro variable name, size
        .pushsection .data.\name; object \name, \size; .zero \size; .popsection
    .endm";

/// Types that GNU as knows, and those of Morello's that they stand for.
const STAND_INS: [(elf::RelocationType, u32); 7] = [
    (elf::R_AARCH64_JUMP26, 57346),
    (elf::R_AARCH64_CALL26, 57347),
    (elf::R_AARCH64_LD_PREL_LO19, 57348),
    (elf::R_AARCH64_ADR_PREL_PG_HI21, 57349),
    (elf::R_AARCH64_ADR_GOT_PAGE, 57351),
    (elf::R_AARCH64_LD64_GOT_LO12_NC, 57352),
    (elf::R_AARCH64_PREL64, 59392),
];

/// The number of a capability register.
fn c(name: &str) -> Option<u32> {
    if name == "csp" || name == "czr" { Some(31) } else { name.strip_prefix('c')?.parse().ok() }
}

/// A Morello instruction or directive for GNU as; `None` if it has A64's encoding.
fn encode(words: &[&str]) -> Option<String> {
    let number = |word: &str| word[1..].parse::<u32>().unwrap();
    let inst = |bits: u32| format!(".inst {bits:#x}");
    let with = |kind: &str, name: &str, bits| {
        format!(".reloc ., R_AARCH64_{kind}, {name}; {}", inst(bits))
    };
    let pair = |d, n| Some(c(d)? | c(n)? << 5);
    Some(match *words {
        [".chericap", name] => format!(".p2align 4; .reloc ., R_AARCH64_PREL64, {name}; .zero 16"),
        ["got", d, name] => {
            encode(&["adrp", d, "got", name])? + ";" + &encode(&["ldr", d, d, "got_lo12", name])?
        }
        ["adrp", d, name] => with("ADR_PREL_PG_HI21", name, 0x9080_0000 | c(d)?),
        ["adrp", d, "got", name] => with("ADR_GOT_PAGE", name, 0x9080_0000 | c(d)?),
        ["add", d, n, "lo12", name] => with("ADD_ABS_LO12_NC", name, 0x0200_0000 | pair(d, n)?),
        ["add", d, n, m, "uxtx", by] => {
            inst(0xc2a0_6000 | number(m) << 16 | number(by) << 10 | pair(d, n)?)
        }
        ["add", d, n, by] => inst(0x0200_0000 | pair(d, n)? | number(by) << 10),
        ["sub", d, n, by] => inst(0x0280_0000 | pair(d, n)? | number(by) << 10),
        ["ldr", t, n, "got_lo12", name] => {
            with("LD64_GOT_LO12_NC", name, 0xc240_0000 | pair(t, n)?)
        }
        ["ldr", t, n, "lo12", name] => with("LDST128_ABS_LO12_NC", name, 0xc240_0000 | pair(t, n)?),
        ["ldr", t, n, m, "lsl", "#4"] => inst(0xa260_7800 | pair(t, n)? | number(m) << 16),
        ["ldr", t, n, at] => inst(0xc240_0000 | pair(t, n)? | (number(at) / 16) << 10),
        ["ldr", t, name] if c(name).is_none() => with("LD_PREL_LO19", name, 0x8200_0000 | c(t)?),
        ["str", t, n, at] => inst(0xc200_0000 | pair(t, n)? | (number(at) / 16) << 10),
        ["ldp", t, u, n] => inst(0x42c0_0000 | pair(t, n)? | c(u)? << 10),
        ["swp", s, t, n] => inst(0xa220_8000 | pair(t, n)? | c(s)? << 16),
        ["cas", s, t, n] => inst(0xa2a0_7c00 | pair(t, n)? | c(s)? << 16),
        ["ldar", t, n] => inst(0x425f_fc00 | pair(t, n)?),
        ["mov", d, n] => inst(0xc2c1_d000 | pair(d, n)?),
        ["csel", d, n, m, "eq"] => inst(0xc2c0_0c00 | pair(d, n)? | c(m)? << 16),
        ["scbnds", d, n, length] => inst(0xc2c0_3800 | pair(d, n)? | number(length) << 15),
        ["scvalue", d, n, m] => inst(0xc2c0_4000 | pair(d, n)? | number(m) << 16),
        ["seal", d, n, "rb"] => inst(0xc2c3_3000 | pair(d, n)?),
        ["cvtp", d, n] if c(d).is_some() => inst(0xc2c5_b000 | c(d)? | number(n) << 5),
        ["cvtp", d, n] => inst(0xc2c5_3000 | number(d) | c(n)? << 5),
        ["mrs", t, "ddc"] => inst(0xc29b_4120 | c(t)?),
        ["mrs", t, "ctpidr_el0"] => inst(0xc29b_d040 | c(t)?),
        ["msr", "ctpidr_el0", t] => inst(0xc28b_d040 | c(t)?),
        ["br", n] => inst(0xc2c2_1000 | c(n)? << 5),
        ["blr", n] => inst(0xc2c2_3000 | c(n)? << 5),
        ["ret", n] => inst(0xc2c2_5000 | c(n)? << 5),
        _ => return None,
    })
}

fn translate(statement: &str) -> String {
    let is_mark = |letter: char| " ,[]:".contains(letter);
    let words: Vec<&str> = statement.split(is_mark).filter(|word| !word.is_empty()).collect();
    let in_a64 = |piece: &str| match (c(piece.trim_end_matches(is_mark)), piece) {
        (Some(31), _) => piece.replacen('c', "", 1),
        (Some(_), _) => piece.replacen('c', "x", 1),
        (None, _) => piece.to_owned(),
    };
    encode(&words).unwrap_or_else(|| statement.split_inclusive(is_mark).map(in_a64).collect())
}

/// Makes a purecap object. A label must be a statement of its own.
#[track_caller]
pub fn assemble(scratch: &Scratch, name: &str, source: &str) {
    let statements = source.lines().flat_map(|line| line.split("//").next().unwrap().split(';'));
    let translated: Vec<String> = statements.map(translate).collect();
    scratch.assemble(name, &format!("{MACROS}\n{}", translated.join("\n")));
    let object = scratch.elf(name);
    let mut bytes = object.data.clone();
    bytes[48..52].copy_from_slice(&0x1_0000u32.to_le_bytes());
    for section in object.sections.iter().filter(|it| it.kind != elf::SHT_NOBITS) {
        let contents = &mut bytes[section.offset as usize..][..section.size as usize];
        match section.kind {
            elf::SHT_RELA => contents.chunks_mut(24).for_each(|row| {
                let stand_in = STAND_INS.iter().find(|it| row[8..12] == it.0.0.to_le_bytes());
                stand_in.inspect(|it| row[8..12].copy_from_slice(&it.1.to_le_bytes()));
            }),
            elf::SHT_SYMTAB => {
                let functions = contents.chunks_mut(24).filter(|it| it[4] & 15 == elf::STT_FUNC.0);
                functions.for_each(|symbol| symbol[8] |= 1);
            }
            elf::SHT_STRTAB => {
                let mapping = contents.windows(4).position(|it| it == b"\0$x\0");
                mapping.inspect(|at| contents[at + 2] = b'c');
            }
            _ => {}
        }
    }
    scratch.write(name, bytes);
}
