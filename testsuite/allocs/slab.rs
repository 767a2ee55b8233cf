//! The `linux` preset, on programs that call the slab allocator as a kernel does.

use super::{BUILDS, Sites, build};

const STUBS: &str = "__kmalloc kmalloc_trace kmem_cache_alloc kmem_cache_create";

const HEADER: &str = r#"
    #define F __attribute__((noinline))
    typedef __SIZE_TYPE__ size_t;
    enum kmalloc_cache_type { KMALLOC_NORMAL, KMALLOC_DMA = 0, KMALLOC_CGROUP, KMALLOC_RECLAIM } kind;
    enum { KERNEL = 0xcc0, DMA = 1, RECLAIMABLE = 0x10, ACCOUNT = 0x400000 };
    struct kmem_cache *kmalloc_caches[3][14];
    void *__kmalloc(size_t, unsigned), *kmalloc_trace(struct kmem_cache *, unsigned, size_t);
    void *kmem_cache_alloc(struct kmem_cache *, unsigned);
    struct kmem_cache *kmem_cache_create(const char *, unsigned, unsigned, unsigned, void *);
    struct small { int words[6]; };
    struct medium { int words[25]; };
    struct large { int words[500]; };"#;

#[test]
fn caches_are_named_by_class_or_by_their_creation() {
    let source = r#"
        struct kmem_cache *pool, *wrapped, *twice, *never;
        struct { int id; struct kmem_cache *cache; } driver;
        F struct kmem_cache *create(const char *name, unsigned size) { return kmem_cache_create(name, size, 0, 0, 0); }
        void setup(void) {
            pool = kmem_cache_create("medium_pool", sizeof(struct medium), 0, 0, 0);
            driver.cache = kmem_cache_create("in_field", 32, 0, 0, 0);
            wrapped = create("through_wrapper", 24);
            twice = create("first", 24);
        }
        void setup_again(void) { twice = create("second", 24); }
        F void *from(struct kmem_cache *cache) { return kmem_cache_alloc(cache, KERNEL); }
        struct medium *named(void) { return kmem_cache_alloc(pool, KERNEL); }
        struct small *in_field(void) { return kmem_cache_alloc(driver.cache, KERNEL); }
        struct small *both_wrapped(void) { return from(wrapped); }
        struct small *ambiguous(void) { return from(twice); }
        struct small *uncreated(void) { return from(never); }

        struct medium *by_size(void) { return __kmalloc(sizeof(struct medium), KERNEL | DMA); }
        struct large *accounted(void) { return __kmalloc(sizeof(struct large), KERNEL | ACCOUNT); }
        struct large *pages(void) { return __kmalloc(5 * sizeof(struct large), KERNEL); }
        struct large *folded(unsigned flags) { return kmalloc_trace(kmalloc_caches[2][11], flags, 2000); }
        struct medium *any_flags(unsigned flags) { return __kmalloc(100, flags); }
        F struct medium *callers_flags(unsigned flags) { return __kmalloc(100, flags); }
        void caller(void) { callers_flags(KERNEL | RECLAIMABLE); callers_flags(RECLAIMABLE); }
        F struct medium *pointed_to(unsigned flags) { return __kmalloc(100, flags); }
        void *other_caller(void) { pointed_to(KERNEL); return pointed_to; }"#;
    for way in BUILDS {
        let scratch = build(way, "a.c", &format!("{HEADER}{source}"), STUBS);
        let sites = Sites::new(&scratch, "--allocators linux a.elf");
        println!("{way:?}");
        sites.are(
            "named: 100, struct medium, medium_pool
            in_field: 32, struct small, in_field
            both_wrapped: 24, struct small, through_wrapper
            ambiguous: 24, struct small, ?
            uncreated: ?, struct small, ?
            by_size: 100, struct medium, kmalloc-128
            accounted: 2000, struct large, kmalloc-cg-2k
            pages: 10000, struct large, page allocator
            folded: 2000, struct large, kmalloc-rcl-2k
            any_flags: 100, struct medium, ?
            callers_flags: 100, struct medium, kmalloc-rcl-128
            pointed_to: 100, struct medium, ?",
        );
        assert_eq!(
            sites.of("ambiguous")["cache_candidates"],
            serde_json::json!(["first", "second"])
        );
        assert_eq!(sites.of("uncreated")["cache_variable"], "never");
    }
}

#[test]
fn the_smallest_class_is_learnt_or_stated_and_never_assumed() {
    let cache = |witness: &str, options: &str| {
        let source =
            format!("{HEADER} struct small *f(void) {{ return __kmalloc(24, KERNEL); }} {witness}");
        let scratch = build(BUILDS[5], "a.c", &source, STUBS);
        scratch.write("own.toml", "smallest-class = 64");
        Sites::new(&scratch, &format!("{options} a.elf")).of("f")["cache"]
            .as_str()
            .map(str::to_owned)
    };
    let witness = |column| {
        format!("int *g(void) {{ return kmalloc_trace(kmalloc_caches[0][{column}], KERNEL, 16); }}")
    };
    assert_eq!(cache("", ""), None);
    assert_eq!(cache(&witness(4), "").unwrap(), "kmalloc-32");
    assert_eq!(cache(&witness(7), "").unwrap(), "kmalloc-128");
    assert_eq!(cache("", "--allocators linux --allocators own.toml").unwrap(), "kmalloc-64");
}

#[test]
fn both_views_show_who_shares_a_cache() {
    let source = "struct other { int words[30]; };
        struct medium *f(void) { return __kmalloc(100, KERNEL); }
        struct other *g(void) { return __kmalloc(120, KERNEL); }";
    let scratch = build(BUILDS[5], "a.c", &format!("{HEADER}{source}"), STUBS);
    let by_cache = "kmalloc-128
  type           size  calls      function  source
  struct medium   100  __kmalloc  f         a.c:13
  struct other    120  __kmalloc  g         a.c:14
";
    scratch.tenon("allocs a.elf").succeeds().says(by_cache).says("struct other\n  cache ");
    scratch.tenon("allocs --by struct a.elf").succeeds().never_says("By cache");
}
