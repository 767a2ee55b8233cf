//! The other presets, real C libraries, and allocators that the user describes.

use super::{BUILDS, Sites, build};
use crate::harness::Scratch;

#[test]
fn freertos_and_zephyr() {
    let source = r#"
        struct message { int words[5]; };
        struct k_mem_slab { void *buffer; struct { unsigned num_blocks, block_size; } info; };
        struct k_mem_slab messages = {0, {8, 24}}, late;
        struct k_heap { int words[3]; } sensor_heap;
        void *pvPortMalloc(unsigned), *k_malloc(unsigned), *k_heap_alloc(struct k_heap *, unsigned, long long);
        int k_mem_slab_alloc(struct k_mem_slab *, void **, long long), k_mem_slab_init(struct k_mem_slab *, void *, unsigned, unsigned);
        struct message *port(void) { return pvPortMalloc(sizeof(struct message)); }
        struct message *system(void) { return k_malloc(sizeof(struct message)); }
        struct message *own_heap(void) { return k_heap_alloc(&sensor_heap, 20, 0); }
        int slab(void) { struct message *m; k_mem_slab_alloc(&messages, (void **)&m, 0); return m->words[1]; }
        void setup(void *buffer) { k_mem_slab_init(&late, buffer, 32, 4); }
        void late_slab(struct message **out) { k_mem_slab_alloc(&late, (void **)out, 0); }"#;
    for way in &BUILDS[..4] {
        let scratch = build(
            *way,
            "a.c",
            source,
            "pvPortMalloc k_malloc k_heap_alloc k_mem_slab_alloc k_mem_slab_init",
        );
        Sites::new(&scratch, "--allocators freertos a.elf")
            .are("port: 20, struct message, FreeRTOS heap");
        Sites::new(&scratch, "--allocators zephyr a.elf").are(
            "system: 20, struct message, system heap
            own_heap: 20, struct message, sensor_heap
            slab: 24, struct message, messages
            late_slab: 32, struct message, late",
        );
    }
}

#[test]
fn real_c_libraries_static_and_shared() {
    let source = "#include <stdlib.h>
        struct node { int words[3]; } *head;
        int main(void) { head = malloc(sizeof *head); return 0; }";
    for (scratch, flags) in [
        (Scratch::arm(), "-mcpu=cortex-m4 --specs=nosys.specs"),
        (Scratch::arm(), "-mcpu=cortex-m0 --specs=picolibc.specs -flto"),
        (Scratch::aarch64(), "-pie"),
    ] {
        scratch.write("a.c", source.replace("*head;", "*volatile head;"));
        scratch.tool("gcc", format!("-g -O2 {flags} a.c -o a.elf"));
        let sites = Sites::new(&scratch, "a.elf");
        let site = sites.of("main");
        assert_eq!((&site["size"], &site["type"]), (&12.into(), &"struct node".into()), "{flags}");
        assert!(sites.0.iter().all(|site| site["function"] != "malloc"));
    }
}

#[test]
fn a_file_describes_a_projects_own_allocators() {
    let source = r#"
        struct job { int words[9]; } *job;
        struct pool *jobs;
        void *sized(int tag, unsigned bytes), *take(struct pool *), make_pool(struct pool **, unsigned, const char *);
        char arena[999]; unsigned used;
        static inline __attribute__((always_inline)) void *bump(unsigned bytes) { used += bytes; return arena + used; }
        __attribute__((noinline)) static void *cloned(int tag, unsigned bytes) { used += bytes * tag; return arena + used; }
        void setup(void) { make_pool(&jobs, 40, "jobs"); }
        void from_pool(void) { job = take(jobs); }
        void from_class(void) { job = sized(3, sizeof *job); }
        void from_inlined(void) { job = bump(36); }
        void from_clone(void) { job = cloned(1, 36); }
        void from_clone_too(void) { job = cloned(1, 72); }"#;
    let scratch = build(BUILDS[5], "a.c", source, "sized take make_pool");
    let description = r#"
        allocator = [
            { names = ["sized"], size = 1, classes = "blocks" },
            { names = ["take"], cache = 0 },
            { names = ["bump", "cloned"], size = "bytes", heap = "arena" },
        ]
        creator = [{ names = ["make_*"], result = 0, size = 1, name = 2 }]
        classes.blocks = { sizes = [16, 48, 256], kinds = [{ prefix = "block-" }] }"#;
    scratch.write("own.toml", description);
    Sites::new(&scratch, "--allocators own.toml a.elf").are(
        "from_pool: 40, struct job, jobs
        from_class: 36, struct job, block-48
        from_inlined: 36, ?, arena
        from_clone: 36, struct job, arena
        from_clone_too: 72, struct job, arena",
    );

    scratch.tenon("allocs a.elf").succeeds().says("none of the described allocators");
    scratch
        .tenon("allocs --allocators linus a.elf")
        .fails()
        .says("neither a file nor a preset (linux,");
    for (mistake, message) in [
        (
            description.replace("classes.blocks", "classes.block"),
            "[classes.blocks], which is not defined",
        ),
        (description.replace("cache = 0", "cahce = 0"), "unknown field `cahce`"),
        (description.replace("size = 1,", "size = -1,"), "position from 0, its name, or a list"),
    ] {
        scratch.write("own.toml", mistake);
        scratch.tenon("allocs --allocators own.toml a.elf").fails().says(message);
    }
}

/// The lengths and alignments are those of cheri-compressed-cap.
#[test]
fn morello_sizes_are_rounded_for_exact_bounds() {
    let source = "void *malloc(unsigned long); char *kept;
        void small(void) { kept = malloc(0x3fff); }
        void medium(void) { kept = malloc(0x4001); }
        void large(void) { kept = malloc(0x100001); }";
    let scratch = build(BUILDS[5], "a.c", source, "malloc");
    assert!(Sites::new(&scratch, "a.elf").of("medium")["bounds"].is_null());
    // No packaged compiler makes purecap code, but these instructions mean the same in it.
    let mut image = scratch.read("a.elf");
    const E_FLAGS: usize = 48;
    image[E_FLAGS..][..4].copy_from_slice(&0x1_0000u32.to_le_bytes());
    scratch.write("a.elf", image);
    let sites = Sites::new(&scratch, "a.elf");
    for (function, length, padding, alignment) in
        [("small", 0x3fff, 0, 1), ("medium", 0x4008, 7, 8), ("large", 0x10_0200, 0x1ff, 0x200)]
    {
        assert_eq!(
            sites.of(function)["bounds"],
            serde_json::json!({"length": length, "padding": padding, "alignment": alignment})
        );
    }
    scratch.tenon("allocs a.elf").succeeds().says("exact bounds").says("16392 (+7, align 8)");
}
