//! Decides which globals `.dynsym` lists. GNU ld adds a name to `.dynstr` at the moment when it
//! learns that the symbol is dynamic, so the order of those moments is kept too.

use bstr::BStr;
use object::elf;

use super::Tables;
use super::scan::Key;
use super::versions::{Scope, scope_of};
use crate::base::IndexSet;
use crate::base::diag::{Result, bail};
use crate::base::ids::SymbolId;
use crate::cli::{Config, OutputKind};
use crate::input::{Definition, Fate, FileKind, Marks, Traits};
use crate::plan::{Item, Plan, Statement};
use crate::resolve::Program;
use crate::resolve::binding::{is_hidden, stays_null};

/// The dynamic symbols, in the order in which their names go into `.dynstr`.
pub struct Exports {
    /// Those that come before the output's own name.
    pub early: Vec<SymbolId>,
    pub late: Vec<SymbolId>,
}

/// The symbols that the script assigns, in its order.
fn assigned(program: &Program<'_>, plan: &Plan<'_>) -> Vec<SymbolId> {
    let mut assignments = Vec::new();
    for statement in &plan.statements {
        match *statement {
            Statement::Assign(assignment, _) => assignments.push(assignment),
            Statement::Output(id) => {
                assignments.extend(plan.outputs[id].items.iter().filter_map(|item| match *item {
                    Item::Assign(assignment, _) => Some(assignment),
                    _ => None,
                }))
            }
            Statement::Assert(_) => {}
        }
    }
    assignments.iter().filter_map(|assignment| program.symbols.find(&assignment.name)).collect()
}

impl Tables {
    pub(super) fn export<'a>(
        &mut self,
        program: &mut Program<'a>,
        plan: &Plan<'a>,
        config: &Config,
    ) -> Result<Exports> {
        let is_shared = config.output_kind == OutputKind::Shared;
        self.hide(program, config);
        let mut candidates = IndexSet::default();
        if is_shared {
            let objects = program.files.iter().filter(|file| file.kind != FileKind::Ir);
            candidates.extend(objects.flat_map(|file| file.globals()));
            candidates.extend(assigned(program, plan));
        }
        if config.export_dynamic {
            candidates.extend(program.symbols.in_gnu_order(config.hash_size, |id| {
                scope_of(&program.scripts.versions, program.symbols[id].name) != Some(Scope::Local)
            }));
        }
        let early: Vec<_> =
            candidates.into_iter().filter(|&id| may_export(program, config, id)).collect();
        early.iter().for_each(|&id| program.symbols[id].marks |= Marks::DYNAMIC);
        if let Some(symbol) =
            early.iter().map(|&id| program.symbols[id].name).find(|name| name.contains(&b'@'))
        {
            bail!(
                "the versioned symbol `{}' is not supported; name its version in a version script",
                BStr::new(symbol)
            );
        }
        let mut late = define_version_symbols(program);
        // An executable lists a weak symbol that is missing, in case the loader has it.
        let is_wanted = |&id: &SymbolId| {
            let symbol = &program.symbols[id];
            symbol.is_undefined()
                && symbol.is_weak()
                && !symbol.marks.intersects(Marks::DYNAMIC | Marks::FORCED_LOCAL)
                && (self.demands.get(&Key { symbol: id, addend: 0 })).is_some_and(|demand| {
                    demand.is_called || demand.has_words || demand.wants_slot()
                })
        };
        if self.demands.keys().any(|key| is_wanted(&key.symbol)) {
            late.extend(program.symbols.in_gnu_order(config.hash_size, |id| is_wanted(&id)));
        }
        late.iter().for_each(|&id| program.symbols[id].marks |= Marks::DYNAMIC);
        Ok(Exports { early, late })
    }

    /// Marks the globals that the symbol table lists as local.
    fn hide(&self, program: &mut Program<'_>, config: &Config) {
        let hides_all = config.output_kind == OutputKind::Shared || config.export_dynamic;
        let is_called = |symbol| {
            self.demands.get(&Key { symbol, addend: 0 }).is_some_and(|demand| demand.is_called)
        };
        let is_local = |&id: &SymbolId| {
            let symbol = &program.symbols[id];
            stays_null(config, symbol)
                || is_hidden(symbol) && !symbol.is_undefined() && (hides_all || is_called(id))
        };
        for id in program.symbols.globals().filter(is_local).collect::<Vec<_>>() {
            program.symbols[id].marks |= Marks::FORCED_LOCAL;
        }
    }
}

fn may_export(program: &Program<'_>, config: &Config, id: SymbolId) -> bool {
    let symbol = &program.symbols[id];
    let survives = match symbol.definition {
        Definition::Section(section) => {
            let section = &program.sections[section];
            section.fate != Fate::Collected && !section.traits.contains(Traits::DEBUG)
        }
        Definition::Undefined => {
            symbol.marks.contains(Marks::REFERENCED)
                && !symbol.marks.contains(Marks::WAS_DISCARDED)
                && (!config.gc_sections || symbol.marks.contains(Marks::LIVE_REFERENCE))
        }
        Definition::Ir => false,
        _ => true,
    };
    survives
        && !symbol.is_local()
        && !is_hidden(symbol)
        && !symbol.marks.contains(Marks::FORCED_LOCAL)
}

/// Each version has an absolute symbol of its name.
fn define_version_symbols(program: &mut Program<'_>) -> Vec<SymbolId> {
    let names: Vec<_> =
        program.scripts.versions.iter().filter_map(|node| node.name.as_deref()).collect();
    let define = |name| {
        let id = program.define_linker_symbol(name, Definition::Absolute, 0);
        program.symbols[id].kind = elf::STT_OBJECT;
        id
    };
    names.into_iter().map(define).collect()
}
