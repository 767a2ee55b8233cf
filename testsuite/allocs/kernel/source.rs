//! What the kernel's source text says of each call of an allocator. The calls come from objdump,
//! their lines from llvm-symbolizer and the sizes of structs from GDB, so nothing here is tenon's.

use std::collections::{BTreeSet, HashMap};

use super::boot::Booted;
use crate::harness::{Arguments, Scratch};

/// The allocators, and the wrappers that kernel code uses as if they were.
const CALLEES: &str = "__kmalloc __kmalloc_node __kmalloc_node_track_caller kmalloc_trace kmalloc_node_trace
    kmalloc_large kvmalloc_node krealloc kmemdup kmem_cache_alloc kmem_cache_alloc_node kmem_cache_alloc_lru
    devm_kmalloc __devres_alloc_node sock_kmalloc
    __kmalloc_noprof __kmalloc_node_noprof __kmalloc_node_track_caller_noprof __kmalloc_cache_noprof
    __kmalloc_cache_node_noprof __kmalloc_large_noprof __kvmalloc_node_noprof krealloc_noprof kmemdup_noprof
    kmem_cache_alloc_noprof kmem_cache_alloc_node_noprof kmem_cache_alloc_lru_noprof";
/// Headers whose inline functions only pass a request on.
const WRAPPER_HEADERS: [&str; 4] = ["/slab.h", "/device.h", "/devres.h", "/fortify-string.h"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Struct(String),
    /// Bytes, numbers or pointers.
    Other,
}

pub struct Call {
    pub address: u64,
    pub text: String,
    /// None where the text does not say, as for a `void *` of a computed size.
    pub kind: Option<Kind>,
    /// For a call that has one fixed cache.
    pub cache: Option<String>,
}

/// Words and single other characters, without white space.
fn tokens(text: &str) -> Vec<&str> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let chunks = text.as_bytes().chunk_by(|a, b| is_word(a) && is_word(b));
    chunks
        .map(|chunk| str::from_utf8(chunk).unwrap())
        .filter(|token| !token.trim().is_empty())
        .collect()
}

/// The pointers that a line declares, with what they point to if that can be told.
fn declarations(line: &str) -> Vec<(&str, Option<Kind>)> {
    let mut words = tokens(line);
    words.retain(|word| !["static", "inline", "const", "extern", "__rcu", "__init"].contains(word));
    let (mut found, mut base) = (Vec::new(), None);
    for at in 0..words.len() {
        let starts_declaration = at == 0 || ["(", ","].contains(&words[at - 1]);
        match words[at..] {
            ["=", ..] => break,
            [keyword @ ("struct" | "union"), name, ..] => {
                base = Some(Some(Kind::Struct(format!("{keyword} {name}"))))
            }
            ["char" | "int" | "long" | "unsigned" | "u8" | "u16" | "u32" | "u64", ..] => {
                base = Some(Some(Kind::Other))
            }
            [name, "*", ..] if starts_declaration && (name == "void" || name.contains('_')) => {
                base = Some(None)
            }
            ["*", name, ..] if name != "*" && at > 0 => {
                let kind = if words[at - 1] == "*" {
                    base.as_ref().and(Some(Some(Kind::Other)))
                } else {
                    base.clone()
                };
                found.extend(kind.map(|kind| (name, kind)));
            }
            _ => {}
        }
    }
    found
}

/// The arguments in the brackets that `words` start with.
fn arguments<'a>(words: &'a [&'a str]) -> Vec<&'a [&'a str]> {
    let (mut depth, mut start, mut found) = (0, 1, Vec::new());
    for (at, word) in words.iter().enumerate() {
        depth += i32::from(*word == "(") - i32::from(*word == ")");
        if depth == 0 || depth == 1 && *word == "," {
            found.extend(words.get(start..at));
            start = at + 1;
        }
        if depth == 0 {
            break;
        }
    }
    found
}

struct Tree {
    files: HashMap<String, Vec<String>>,
    /// Every declaration of each name, with its file.
    pointers: HashMap<String, BTreeSet<(String, Option<Kind>)>>,
    /// The name given to the cache in each variable.
    caches: HashMap<String, BTreeSet<(String, String)>>,
}

/// What `file` says of a name if it says anything, else what all files say, if that is one thing.
fn agreed<T: Ord + Clone>(said: Option<&BTreeSet<(String, T)>>, file: &str) -> Option<T> {
    let is_own = said?.iter().any(|(from, _)| from == file);
    let answers: BTreeSet<&T> =
        said?.iter().filter(|(from, _)| !is_own || from == file).map(|it| &it.1).collect();
    answers.first().copied().filter(|_| answers.len() == 1).cloned()
}

fn statement(lines: &[String], line: usize) -> String {
    let ends = |line: &String| {
        line.trim().is_empty()
            || line.starts_with('#')
            || line.trim_end().ends_with([';', '{', '}', ':', '/'])
    };
    let first = lines[..line].iter().rposition(ends).map_or(0, |before| before + 1);
    let last = line + lines[line..].iter().position(|line| line.contains(';')).unwrap_or(0);
    lines[first..=last].iter().map(|line| line.trim()).collect::<Vec<_>>().join(" ")
}

fn canonical(path: &str) -> Option<String> {
    Some(std::fs::canonicalize(path).ok()?.display().to_string())
}

impl Tree {
    fn read(scratch: &Scratch) -> Self {
        let mut tree =
            Self { files: HashMap::new(), pointers: HashMap::new(), caches: HashMap::new() };
        let listed = scratch.run("llvm-dwarfdump-22", "--show-sources vmlinux").succeeds().stdout;
        for file in listed.lines().filter_map(canonical).collect::<BTreeSet<_>>() {
            let text = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).into_owned();
            let lines: Vec<String> = text.lines().map(str::to_owned).collect();
            for (number, line) in lines.iter().enumerate() {
                for (name, kind) in
                    line.contains(';').then(|| declarations(line)).into_iter().flatten()
                {
                    tree.pointers.entry(name.to_owned()).or_default().insert((file.clone(), kind));
                }
                if line.contains("kmem_cache_create") || line.contains("KMEM_CACHE") {
                    let text = statement(&lines, number);
                    let name = match tokens(&text)[..] {
                        [variable, "=", "KMEM_CACHE" | "KMEM_CACHE_USERCOPY", "(", name, ..] => {
                            Some((variable, name))
                        }
                        [variable, "=", _, "(", "\"", ..] => {
                            text.split('"').nth(1).map(|name| (variable, name))
                        }
                        _ => None,
                    };
                    if let Some((variable, name)) = name {
                        tree.caches
                            .entry(variable.to_owned())
                            .or_default()
                            .insert((file.clone(), name.to_owned()));
                    }
                }
            }
            tree.files.insert(file, lines);
        }
        tree
    }

    /// What the pointer `expression` points to: a local of the function around `line`, else a member or global.
    fn pointee(&self, file: &str, line: usize, expression: &[&str]) -> Option<Kind> {
        let (name, is_local) = match *expression {
            [name] | [.., "*", name] if !expression.starts_with(&["*"]) => (name, true),
            [.., ">" | ".", name] if !expression.starts_with(&["*"]) => (name, false),
            _ => return None,
        };
        let lines = &self.files[file][..=line];
        let body = lines.iter().rposition(|line| line.starts_with('}')).unwrap_or(0);
        let mut locals = lines[body..].iter().rev().flat_map(|line| declarations(line));
        match locals.find(|(declared, _)| is_local && *declared == name) {
            Some((_, kind)) => kind,
            None => agreed(self.pointers.get(name), file)?,
        }
    }

    /// The operand of the first `sizeof` or `struct_size`; with neither, what is assigned to or returned.
    fn kind(&self, file: &str, line: usize, before: &[&str], call: &[&str]) -> Option<Kind> {
        let receiver = || match before {
            [.., "return"] => {
                let lines = &self.files[file][..line];
                let body = lines.iter().rposition(|line| line.starts_with('{'))?;
                let header =
                    lines[..body].iter().rfind(|line| line.starts_with(char::is_alphabetic))?;
                declarations(header.split('(').next()?).pop()?.1
            }
            [target @ .., "="] => {
                let start = target
                    .iter()
                    .rposition(|word| ["(", ")", "="].contains(word))
                    .map_or(0, |at| at + 1);
                self.pointee(file, line, &target[start..])
            }
            _ => None,
        };
        let Some(at) = call.iter().position(|word| ["sizeof", "struct_size"].contains(word)) else {
            return receiver();
        };
        match *arguments(&call[at + 1..]).first()? {
            [keyword @ ("struct" | "union"), name] => {
                Some(Kind::Struct(format!("{keyword} {name}")))
            }
            [.., "*"] => Some(Kind::Other),
            ["*", pointer @ ..] | [pointer @ .., "[", "0", "]"] => {
                self.pointee(file, line, pointer)
            }
            pointer if call[at] == "struct_size" => self.pointee(file, line, pointer),
            _ => receiver(),
        }
    }
}

pub fn calls(scratch: &Scratch, booted: &Booted) -> Vec<Call> {
    let callees: Vec<String> =
        CALLEES.split_whitespace().map(|name| format!(" <{name}>")).collect();
    let listing = scratch.tool("objdump", "-d --no-show-raw-insn vmlinux");
    let branches = listing
        .lines()
        .filter(|line| line.contains(":\tb") && callees.iter().any(|it| line.ends_with(it)));
    let addresses: Vec<String> =
        branches.map(|line| format!("0x{}", line.split(':').next().unwrap())).collect();
    let symbolizer = scratch.run(
        "llvm-symbolizer-22",
        format!("--obj=vmlinux --functions=none {}", addresses.join(" ")),
    );
    let tree = Tree::read(scratch);

    let (mut calls, mut questions) = (Vec::new(), "-nx -batch vmlinux".words());
    for (address, frames) in addresses.iter().zip(symbolizer.succeeds().stdout.split("\n\n")) {
        let outside = |frame: &&str| !WRAPPER_HEADERS.iter().any(|header| frame.contains(header));
        let Some(frame) = frames.lines().find(outside) else { continue };
        let [file, line, _] = frame.split(':').collect::<Vec<_>>()[..] else { panic!("{frame}") };
        let (file, line) = (canonical(file).unwrap(), line.parse::<usize>().unwrap() - 1);
        let text = statement(&tree.files[&file], line);
        let words = tokens(&text);
        let is_allocator = |pair: &[&str]| {
            pair[1] == "(" && ["alloc", "memdup", "getname"].iter().any(|it| pair[0].contains(it))
        };
        let (mut kind, mut cache, mut is_one_object) = (None, None, false);
        let mut is_accounted = false;
        if let Some(at) = words.windows(2).rposition(is_allocator) {
            kind = tree.kind(&file, line, &words[..at], &words[at..]);
            let is_plain = ["kmalloc", "kzalloc", "kmalloc_node", "kzalloc_node", "kvzalloc"]
                .contains(&words[at]);
            is_accounted =
                words.iter().any(|it| ["GFP_KERNEL_ACCOUNT", "__GFP_ACCOUNT"].contains(it));
            match arguments(&words[at + 1..]).first() {
                Some([variable]) if words[at].starts_with("kmem_cache_") => {
                    cache = agreed(tree.caches.get(*variable), &file);
                }
                Some(["sizeof", operand @ ..]) if is_plain => {
                    is_one_object =
                        arguments(operand).first().is_some_and(|it| it.len() + 2 == operand.len());
                }
                _ => {}
            }
        }
        // A name that GDB does not know is a macro, so the type waits for its answer.
        if let Some(Kind::Struct(name)) = kind.take_if(|kind| *kind != Kind::Other) {
            let index = calls.len();
            let prefix = if is_accounted && booted.accounts { "kmalloc-cg-" } else { "kmalloc-" };
            let question = format!(
                "printf \"size,{index},{name},{is_one_object},{prefix},%d\\n\", sizeof({name})"
            );
            questions
                .extend(["-ex", &format!("list *{address}"), "-ex", &question].map(str::to_owned));
        }
        let address = u64::from_str_radix(&address[2..], 16).unwrap();
        calls.push(Call { address, text: format!("{address:#x} {text}"), kind, cache });
    }

    for line in scratch.run("gdb-multiarch", questions).stdout.lines() {
        if let ["size", index, name, is_one_object, prefix, size] =
            line.split(',').collect::<Vec<_>>()[..]
        {
            let call = &mut calls[index.parse::<usize>().unwrap()];
            call.kind = Some(Kind::Struct(name.to_owned()));
            if is_one_object == "true" {
                let class = booted.classes.range(size.parse::<u64>().unwrap()..).next();
                call.cache =
                    Some(class.map_or("page allocator", |it| it.1).replace("kmalloc-", prefix));
            }
        }
    }
    calls
}
