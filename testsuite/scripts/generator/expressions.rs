//! Random expressions over whatever a script has named so far, and a little that it has not.

use fastrand::Rng;

use super::{Choices, objects};

/// What an expression may speak of.
#[derive(Default)]
pub struct Names {
    pub regions: Vec<&'static str>,
    /// All output sections, of which the first `placed` come before the expression.
    pub sections: Vec<&'static str>,
    pub placed: usize,
    pub symbols: Vec<String>,
}

pub fn alignment(rng: &mut Rng) -> u32 {
    1 << rng.u32(..7)
}

impl Names {
    pub fn section(&self, rng: &mut Rng) -> &'static str {
        let known =
            if self.placed == 0 || rng.percent(15) { self.sections.len() } else { self.placed };
        rng.pick(&self.sections[..known])
    }

    fn operand(&self, rng: &mut Rng) -> String {
        match rng.u32(..14) {
            0..3 => ".".into(),
            3 => format!("{:#x}", rng.u32(..0x400)),
            4 => rng.pick(&["0", "1", "3", "2K", "010", "17"]).into(),
            5 => objects::symbol(rng),
            6 | 7 if !self.symbols.is_empty() => rng.pick(&self.symbols),
            8 if !self.regions.is_empty() => {
                format!("{}({})", rng.pick(&["ORIGIN", "LENGTH"]), rng.pick(&self.regions))
            }
            9 => format!("ALIGN({})", alignment(rng)),
            10 => format!("DEFINED({})", rng.pick(&["s0", "s1", "s4", "p0", "a0", "nothing"])),
            _ => format!(
                "{}({})",
                rng.pick(&["ADDR", "LOADADDR", "SIZEOF", "SIZEOF", "ALIGNOF"]),
                self.section(rng)
            ),
        }
    }

    pub fn expression(&self, rng: &mut Rng, depth: u32) -> String {
        if depth == 0 || rng.percent(45) {
            return self.operand(rng);
        }
        let [left, right, third] = [(); 3].map(|()| self.expression(rng, depth - 1));
        match rng.u32(..12) {
            0..5 => format!("{left} {} {right}", rng.pick(&["+", "-"])),
            5 | 6 => format!(
                "({left} {} {right})",
                rng.pick(&["&", "|", "*", "<", ">=", "==", "!=", "&&", "||"])
            ),
            7 => format!("({left}) {} {}", rng.pick(&["/", "%", "<<", ">>"]), rng.u32(1..9)),
            8 => format!(
                "{}({left})",
                rng.pick(&["ABSOLUTE", "ABSOLUTE", "~", "-", "!", "LOG2CEIL"])
            ),
            9 => format!("ALIGN({left}, {})", alignment(rng)),
            10 => format!("{}({left}, {right})", rng.pick(&["MAX", "MIN"])),
            _ => format!("({left} ? {right} : {third})"),
        }
    }

    pub fn assignment(&mut self, rng: &mut Rng) -> String {
        let value = self.expression(rng, 2);
        if rng.percent(10) && !self.symbols.is_empty() {
            return format!("{} {} {value};", rng.pick(&self.symbols), rng.pick(&["=", "+="]));
        }
        let name = if rng.percent(8) { "p0".into() } else { format!("s{}", self.symbols.len()) };
        self.symbols.push(name.clone());
        match rng.u32(..10) {
            0 | 1 => format!("PROVIDE({name} = {value});"),
            2 => format!("{}({name} = {value});", rng.pick(&["PROVIDE_HIDDEN", "HIDDEN"])),
            _ => format!("{name} = {value};"),
        }
    }
}
