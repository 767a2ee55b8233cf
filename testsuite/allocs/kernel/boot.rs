//! What the running kernel says: its size classes, and the cache that each call really used.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::harness::Scratch;

pub struct Booted {
    /// The names of the plain `kmalloc` caches by object size.
    pub classes: BTreeMap<u64, String>,
    /// Whether accounted objects have caches of their own.
    pub accounts: bool,
    /// By the address of the call.
    pub caches: BTreeMap<u64, BTreeSet<String>>,
    /// The private set of caches that a call used.
    pub sets: BTreeMap<u64, String>,
}

/// The sets that the kernel makes with `kmem_buckets_create`, and the variables that hold them.
const SETS: [(&str, &str); 2] = [("msg_msg", "msg_buckets"), ("memdup_user", "user_buckets")];

pub fn variable_of(set: &str) -> &'static str {
    SETS.iter().find(|(name, _)| *name == set).unwrap().1
}

/// The kinds of `kmalloc` cache, in the order in which the kernel tests for their flags.
const KINDS: [(&[&str], &str); 3] = [
    (&["GFP_DMA", "__GFP_DMA"], "dma-kmalloc-"),
    (&["__GFP_RECLAIMABLE"], "kmalloc-rcl-"),
    (&["GFP_KERNEL_ACCOUNT", "__GFP_ACCOUNT"], "kmalloc-cg-"),
];

/// A `newc` cpio archive with one executable file.
fn initramfs(init: &[u8]) -> Vec<u8> {
    let mut archive = Vec::new();
    for (name, mode, data) in [("init", 0o100755, init), ("TRAILER!!!", 0, &[])] {
        let fields = [1, mode, 0, 0, 1, 0, data.len(), 0, 0, 0, 0, name.len() + 1, 0];
        let header = fields.map(|field| format!("{field:08x}")).concat();
        for part in [format!("070701{header}{name}\0").as_bytes(), data] {
            archive.extend(part);
            archive.resize(archive.len().next_multiple_of(4), 0);
        }
    }
    archive
}

pub fn run(scratch: &Scratch) -> Booted {
    scratch.write("init.c", include_str!("init.c"));
    scratch.tool("gcc", "-w -O1 -static init.c -o init");
    scratch.write("initramfs", initramfs(&scratch.read("init")));
    scratch
        .tool("objcopy", "-O binary -R .note -R .note.gnu.build-id -R .comment -S vmlinux Image");
    // The `kmalloc` event names no cache, so the private ones are made to log what they hand out.
    let options = format!(
        "console=ttyAMA0 quiet no_hash_pointers slab_nomerge trace_buf_size=16M log_buf_len=4M \
        trace_event=kmem:kmalloc,kmem:kmem_cache_alloc,kmem:kmem_cache_free slub_debug=T,{}",
        SETS.map(|(name, _)| format!("{name}-*")).join(",")
    );
    let machine = [
        "virt",
        "-cpu",
        "cortex-a57",
        "-m",
        "512",
        "-kernel",
        "Image",
        "-initrd",
        "initramfs",
        "-append",
        &options,
    ];
    let printed = scratch.qemu(machine, "", Some("all printed")).says("all printed").stdout;

    let (mut classes, mut private) = (BTreeMap::new(), HashMap::new());
    for words in printed.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()) {
        if let [name, _, _, size, ..] = words[..]
            && name.strip_prefix("kmalloc-").is_some_and(|rest| !rest.contains('-'))
        {
            classes.insert(size.parse().unwrap(), name.to_owned());
        }
        if let ["TRACE", cache, "alloc", pointer, ..] = words[..] {
            private.insert(pointer.trim_start_matches("0x"), cache);
        }
    }
    let kinds: Vec<_> =
        KINDS.iter().filter(|(_, prefix)| printed.contains(&format!("\n{prefix}"))).collect();

    let elf = scratch.elf("vmlinux");
    let mut functions = HashMap::<&str, Vec<u64>>::new();
    for symbol in &elf.symbols {
        functions.entry(&symbol.name).or_default().push(symbol.value);
    }
    // The trace has the return address, as `function+0x24/0x80`.
    let call = |site: &str| {
        let (name, offset) = site.split_once('/')?.0.split_once("+0x")?;
        let [start] = functions.get(name)?[..] else { return None };
        Some(start + u64::from_str_radix(offset, 16).ok()? - 4)
    };
    let (mut caches, mut live) = (BTreeMap::<u64, BTreeSet<String>>::new(), HashMap::new());
    let mut sets = BTreeMap::new();
    for line in printed.lines() {
        let field = |key: &str| {
            line.split_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
        };
        let Some((site, pointer)) = field("call_site").zip(field("ptr")) else { continue };
        let (site, cache) = match (field("name"), field("bytes_alloc")) {
            (Some(name), _) => (live.remove(pointer).flatten(), name.to_owned()),
            (_, Some(size)) if line.contains("kmalloc: ") => {
                let class =
                    classes.get(&size.parse().unwrap()).map_or("page allocator", String::as_str);
                let has =
                    |flag: &&str| field("gfp_flags").unwrap().split('|').any(|it| it == *flag);
                let kind = kinds.iter().find(|(flags, _)| flags.iter().any(has));
                // The same address may have been in a general cache earlier.
                let set = private.get(pointer).and_then(|cache| cache.rsplit_once('-'));
                let set = set.filter(|&(_, size)| class.strip_prefix("kmalloc-") == Some(size));
                sets.extend(call(site).zip(set.map(|(name, _)| name.to_owned())));
                let prefix = match set {
                    Some((name, _)) => &format!("{name}-"),
                    None => kind.map_or("kmalloc-", |kind| kind.1),
                };
                (call(site), class.replace("kmalloc-", prefix))
            }
            _ => {
                live.insert(pointer, call(site));
                continue;
            }
        };
        site.map(|site| caches.entry(site).or_default().insert(cache));
    }
    Booted { classes, accounts: printed.contains("\nkmalloc-cg-"), caches, sets }
}
