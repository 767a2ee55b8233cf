//! The rules of `docs/architecture.md` that a program can check.

use std::fs;
use std::path::{Path, PathBuf};

fn files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// The modules that `crate::` paths in a source file start with, `crate::{a, b::c}` included.
fn imports(source: &str) -> Vec<&str> {
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let paths = code.flat_map(|line| line.split("crate::").skip(1));
    let starts = paths.flat_map(|path| match path.strip_prefix('{') {
        Some(list) => list.split(", ").collect(),
        None => vec![path],
    });
    starts.filter_map(|start| start.split(|c: char| !c.is_alphanumeric()).next()).collect()
}

#[test]
fn phases_import_only_earlier_phases() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let page = fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    let cells = page.lines().filter_map(|line| line.strip_prefix("| `")?.split_once("` |"));
    let order: Vec<_> = cells.flat_map(|(names, _)| names.split("`, `")).collect();
    let modules =
        fs::read_dir(root.join("src")).unwrap().filter(|it| it.as_ref().unwrap().path().is_dir());
    assert_eq!(order.len(), modules.count());
    let mut back_edges = Vec::new();
    for (index, module) in order.iter().enumerate() {
        for path in files(&root.join("src").join(module)) {
            let source = fs::read_to_string(&path).unwrap();
            let later =
                imports(&source).into_iter().filter(|name| order[index + 1..].contains(name));
            back_edges.extend(later.map(|name| format!("{} imports {name}", path.display())));
        }
    }
    assert_eq!(back_edges, Vec::<String>::new());
}

#[test]
fn links_in_the_manual_lead_somewhere() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = files(&root.join("docs")).into_iter().chain([root.join("README.md")]);
    let mut broken = Vec::new();
    for page in pages.filter(|page| page.extension().is_some_and(|extension| extension == "md")) {
        let text = fs::read_to_string(&page).unwrap();
        let targets = text.split("](").skip(1).filter_map(|rest| rest.split([')', '#']).next());
        let missing =
            targets.filter(|it| !it.contains("://") && !page.parent().unwrap().join(it).exists());
        broken.extend(missing.map(|target| format!("{}: {target}", page.display())));
    }
    assert_eq!(broken, Vec::<String>::new());
}
