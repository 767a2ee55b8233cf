//! The `linux` preset on the interfaces of Linux 6.12 and 7.2, whose arguments and caches depend
//! on the configuration.

use serde_json::json;

use super::{BUILDS, Sites, build_with};
use crate::harness::Scratch;

/// `BUCKETS`, `TOKEN` and `ALIGN` add arguments. `COPIES` is the number of further default rows,
/// the last of which is called `LAST_COPY`.
const HEADER: &str = r#"
    #define F __attribute__((noinline))
    typedef __SIZE_TYPE__ size_t;
    #ifndef COPIES
    #define COPIES 0
    #endif
    #ifndef COLUMNS
    #define COLUMNS 14
    #endif
    #ifdef BUCKETS
    #define WITH_BUCKETS(b) b,
    #else
    #define WITH_BUCKETS(b)
    #endif
    #ifdef TOKEN
    #define WITH_TOKEN(token) token,
    #else
    #define WITH_TOKEN(token)
    #endif
    #ifdef ALIGN
    #define WITH_ALIGN(align) align,
    #else
    #define WITH_ALIGN(align)
    #endif
    enum kmalloc_cache_type {
        KMALLOC_NORMAL, LAST_COPY = COPIES,
    #ifdef TINY
        KMALLOC_RECLAIM = 0,
    #else
        KMALLOC_RECLAIM,
    #endif
        KMALLOC_DMA, KMALLOC_CGROUP, KMALLOC_NO_OBJ_EXT, ROWS
    };
    enum { KERNEL = 0xcc0, DMA = 1, RECLAIMABLE = 0x10, ACCOUNT = 0x400000 };
    typedef struct kmem_cache *kmem_buckets[COLUMNS];
    extern kmem_buckets kmalloc_caches[ROWS];
    #ifdef DEFINE
    #define BODY { __asm__ volatile("nop"); return 0; }
    enum kmalloc_cache_type kind;
    kmem_buckets kmalloc_caches[ROWS];
    #else
    #define BODY ;
    #endif
    void *__kmalloc_noprof(size_t size, WITH_TOKEN(long token) unsigned flags) BODY
    void *__kmalloc_node_noprof(size_t size, WITH_BUCKETS(kmem_buckets *b) WITH_TOKEN(long token)
        unsigned flags, int node) BODY
    void *__kvmalloc_node_noprof(size_t size, WITH_BUCKETS(kmem_buckets *b) WITH_TOKEN(long token)
        WITH_ALIGN(long align) unsigned flags, int node) BODY
    void *__kmalloc_cache_noprof(struct kmem_cache *s, unsigned gfpflags, size_t size) BODY
    void *__kmalloc_large_noprof(size_t size, unsigned flags) BODY
    void *_kmalloc_nolock_noprof(size_t size, WITH_TOKEN(long token) unsigned gfp_flags, int node) BODY
    void *krealloc_node_align_noprof(void *p, size_t new_size, WITH_TOKEN(long token) long align,
        unsigned flags, int nid) BODY
    size_t kmalloc_size_roundup(size_t size) BODY
    void *kvrealloc_noprof(void *p, size_t size, unsigned flags) BODY
    void *kvrealloc(void *p, size_t oldsize, size_t newsize, unsigned flags) BODY
    void *kmem_cache_alloc_from_sheaf_noprof(struct kmem_cache *s, unsigned gfp, void *sheaf) BODY
    struct kmem_cache *__kmem_cache_create_args(const char *name, unsigned object_size, void *args,
        unsigned flags) BODY
    kmem_buckets *kmem_buckets_create(const char *name, unsigned flags, unsigned useroffset,
        unsigned usersize, void *ctor) BODY
    /* A token that would select other caches if it were taken for the flags. */
    #define kmalloc(size, flags) __kmalloc_noprof(size, WITH_TOKEN(DMA) flags)
    #define from(b, size, flags) __kmalloc_node_noprof(size, WITH_BUCKETS(b) WITH_TOKEN(DMA) flags, -1)
    #define kv_from(b, size, flags) \
        __kvmalloc_node_noprof(size, WITH_BUCKETS(b) WITH_TOKEN(DMA) WITH_ALIGN(1) flags, -1)
    #define entry(row, column, size) __kmalloc_cache_noprof(kmalloc_caches[row][column], KERNEL, size)
    struct a { char bytes[200]; };"#;

/// Unlike the stubs of other tests, these allocators have debug information, unless `flags` say no.
fn kernel(way: usize, flags: &str, source: &str) -> Scratch {
    let (toolchain, compiler, own) = BUILDS[way];
    let flags = format!("{own} -DLAST_COPY=KMALLOC_RANDOM_END {flags}");
    let allocators = format!("#define DEFINE\n{HEADER}");
    let source = format!("{HEADER}\n{source}");
    build_with((toolchain, compiler, &flags), "a.c", &source, &allocators, "")
}

fn sites(flags: &str, source: &str) -> Sites {
    Sites::new(&kernel(5, flags, source), "--allocators linux a.elf")
}

#[test]
fn private_buckets_are_not_the_general_caches() {
    let source = r#"
        kmem_buckets *letters, *never;
        void setup(void) { letters = kmem_buckets_create("letter", 0, 0, 200, 0); }
        F void *copy(size_t size) { return from(letters, size, KERNEL); }
        F void *pick(kmem_buckets *set) { return from(set, 200, KERNEL); }
        struct a *general(void) { return from(0, 200, KERNEL | ACCOUNT); }
        struct a *private(void) { return from(letters, 200, KERNEL | ACCOUNT); }
        struct a *virtual(void) { return kv_from(letters, 1000, KERNEL); }
        struct a *wrapped(void) { return copy(2000); }
        struct a *passed(void) { return pick(letters); }
        struct a *passed_none(void) { return pick(0); }
        struct a *pages(void) { return from(never, 10000, KERNEL); }
        struct a *uncreated(void) { return from(never, 200, KERNEL); }
        struct a *any(kmem_buckets **set) { return from(*set, 200, KERNEL); }
        struct a *unsized(size_t *size) { return from(letters, *size, KERNEL); }"#;
    for (way, flags) in [(0, ""), (2, "-DALIGN"), (4, ""), (5, "-DALIGN -DTOKEN"), (7, "")] {
        let scratch = kernel(way, &format!("-DBUCKETS {flags}"), source);
        let sites = Sites::new(&scratch, "--allocators linux a.elf");
        println!("{:?}", BUILDS[way]);
        sites.are(
            "general: 200, struct a, kmalloc-cg-256
            private: 200, struct a, letter-256
            virtual: 1000, struct a, letter-1k
            wrapped: 2000, struct a, letter-2k
            passed: 200, struct a, letter-256
            passed_none: 200, struct a, kmalloc-256
            pages: 10000, struct a, page allocator
            uncreated: 200, struct a, ?
            any: 200, struct a, ?
            unsized: ?, struct a, ?",
        );
        assert_eq!(sites.of("unsized")["cache_variable"], "letters");
        assert_eq!(sites.of("any")["cache_candidates"], json!([]));
    }
    assert_eq!(sites("", source).of("private")["cache"], "kmalloc-cg-256");
    // Only debug information says whether the second argument is the flags.
    assert_eq!(sites("-DBUCKETS -g0", source).of("private")["cache_candidates"], json!([]));
}

#[test]
fn a_cache_is_claimed_only_if_every_outcome_uses_it() {
    let source = r#"
        struct a *small(void) { return kv_from(0, 4096, KERNEL | RECLAIMABLE); }
        struct a *large(void) { return kv_from(0, 4097, KERNEL); }
        struct a *pages(size_t *size) { return __kmalloc_large_noprof(*size, KERNEL); }
        struct a *no_lock(void) { return _kmalloc_nolock_noprof(200, 0, -1); }
        struct a *fresh(void) { return krealloc_node_align_noprof(0, 200, 1, KERNEL, -1); }
        struct a *resized(void **old) { return krealloc_node_align_noprof(*old, 200, 1, KERNEL, -1); }
        struct a *rounded(void) { return kmalloc(kmalloc_size_roundup(200), KERNEL); }
        struct a *old_order(void) { return kvrealloc(0, 0, 500, KERNEL); }
        struct a *new_order(void) { return kvrealloc_noprof(0, 500, KERNEL); }"#;
    // A kernel with function tracing has room to patch at the start of every function.
    let sites = sites("-DBUCKETS -DALIGN -fpatchable-function-entry=2", source);
    sites.are(
        "small: 4096, struct a, kmalloc-rcl-4k
        large: 4097, struct a, ?
        pages: ?, struct a, page allocator
        no_lock: 200, struct a, ?
        fresh: 200, struct a, kmalloc-256
        resized: 200, struct a, ?
        rounded: 200, struct a, kmalloc-256
        old_order: 500, struct a, kmalloc-512
        new_order: 500, struct a, kmalloc-512",
    );
    assert_eq!(sites.of("large")["cache_candidates"], json!(["kmalloc-8k", "vmalloc"]));
}

#[test]
fn copies_of_the_default_caches_are_candidates() {
    let source = r#"
        struct a *plain(void) { return kmalloc(200, KERNEL); }
        struct a *hashed(long *seed) { return entry(*seed & 15, 8, 200); }
        struct a *typed(void) { return entry(3, 8, 200); }
        struct a *accounted(void) { return kmalloc(200, KERNEL | ACCOUNT); }
        struct a *reclaimed(void) { return entry(KMALLOC_RECLAIM, 8, 200); }"#;
    let partitioned = "-DTOKEN -ULAST_COPY -DLAST_COPY=KMALLOC_PARTITION_END";
    for (flags, word) in [("", "rnd"), (partitioned, "part")] {
        let sites = sites(&format!("-DCOPIES=15 {flags}"), source);
        sites.are(&format!(
            "plain: 200, struct a, ?
            hashed: 200, struct a, ?
            typed: 200, struct a, kmalloc-{word}-03-256
            accounted: 200, struct a, kmalloc-cg-256
            reclaimed: 200, struct a, kmalloc-rcl-256"
        ));
        let mut all = vec!["kmalloc-256".to_owned()];
        all.extend((1..=15).map(|copy| format!("kmalloc-{word}-{copy:02}-256")));
        assert_eq!(sites.of("plain")["cache_candidates"], json!(all));
        assert_eq!(sites.of("hashed")["cache_candidates"], json!(all));
    }
    // Copies that cannot be named still show in the table's size, or by their seed.
    let seeded = format!("{source} long random_kmalloc_seed;");
    for (flags, source) in
        [("-DCOPIES=15 -DTOKEN -g0", source), ("-DCOPIES=15 -ULAST_COPY", source), ("-g0", &seeded)]
    {
        assert_eq!(sites(flags, source).of("plain")["cache"], json!(null), "{flags}");
    }
    assert_eq!(sites("-g0", source).of("plain")["cache"], "kmalloc-256");
}

#[test]
fn the_configuration_decides_the_classes() {
    let source = r#"
        struct a *both(void) { return kmalloc(200, KERNEL | RECLAIMABLE | ACCOUNT); }
        struct a *large(void) { return kmalloc(10000, KERNEL); }
        struct a *accounted(void) { return entry(KMALLOC_CGROUP, 8, 200); }
        char *tiny(void) { return entry(0, 3, 8); }"#;
    for (flags, function, cache) in [
        ("", "both", "kmalloc-rcl-256"),
        ("-DTINY", "both", "kmalloc-256"),
        ("-g0", "large", "page allocator"),
        ("-g0 -DCOLUMNS=16", "large", "kmalloc-16k"),
        ("-g0 -DCOLUMNS=18", "large", "kmalloc-16k"),
        ("-DCOLUMNS=23", "accounted", "kmalloc-cg-256"),
    ] {
        assert_eq!(sites(flags, source).of(function)["cache"], cache, "{flags}");
    }

    // The kernel fills the first columns with a larger cache if it finds that it must.
    let scratch = kernel(5, "", source);
    scratch.write("own.toml", "smallest-class = 64");
    assert_eq!(Sites::new(&scratch, "a.elf").of("tiny")["cache"], "kmalloc-8");
    let stated = Sites::new(&scratch, "--allocators linux --allocators own.toml a.elf");
    assert_eq!(stated.of("tiny")["cache"], "kmalloc-64");
    let tagged = sites("", &format!("{source} int kasan_flag_enabled;"));
    assert_eq!(tagged.of("tiny")["cache_candidates"], json!(["kmalloc-16", "kmalloc-8"]));
}

#[test]
fn a_named_cache_may_be_merged_unless_the_image_says_not() {
    let source = r#"
        _Bool slab_nomerge = NO_MERGE;
        struct kmem_cache *pool;
        kmem_buckets *letters;
        void setup(void) {
            pool = __kmem_cache_create_args("pool", 200, &(struct { long words[4]; }){8}, 0);
            letters = kmem_buckets_create("letter", 0, 0, 200, 0);
        }
        struct a *named(void *sheaf) { return kmem_cache_alloc_from_sheaf_noprof(pool, KERNEL, sheaf); }
        struct a *private(void) { return from(letters, 200, KERNEL); }"#;
    for merges in [false, true] {
        let scratch = kernel(5, &format!("-DBUCKETS -DNO_MERGE={}", u8::from(!merges)), source);
        let sites = Sites::new(&scratch, "a.elf");
        sites.are(
            "named: 200, struct a, pool
            private: 200, struct a, letter-256",
        );
        assert_eq!(sites.of("named")["may_be_merged"], merges);
        assert_eq!(sites.of("private")["may_be_merged"], false);
        let text = scratch.tenon("allocs a.elf").succeeds().stdout;
        assert_eq!(text.contains("pool (may be merged)"), merges);
    }
}
