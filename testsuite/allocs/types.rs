//! The size and the type, wherever the result goes and whatever lies between caller and allocator.

use super::{BUILDS, Sites, build};

/// `packet` and `twin` have the same size, so only the program's own words tell them apart.
const PROGRAM: &str = r#"
    #define F __attribute__((noinline))
    typedef __SIZE_TYPE__ size_t;
    void *malloc(size_t), *calloc(size_t, size_t), use(void *), die(void);
    int posix_memalign(void **, size_t, size_t);
    struct link { int next, previous; };
    struct packet { struct link link; int words[8]; };
    struct twin { int words[10]; };
    typedef struct { int a, b, c; } point_t;
    struct owner { int id; struct { struct twin *spare; struct packet *queue[4]; } inner; struct owner *peer; };
    struct twin *global;
    void *opaque;

    static inline void link_init(struct link *link) { link->next = link->previous = 1; }
    static inline __attribute__((always_inline)) void *inlined(size_t size) { return malloc(size); }
    F void *checked(size_t size) { void *block = malloc(size); if (!block) die(); return block; }
    F void *nested(int tag, size_t count, size_t size) { return checked(count * size); }
    F void *with_header(size_t size) { char *block = malloc(size + 16); return block ? block + 16 : 0; }

    void to_variable(void) { struct packet *p = malloc(sizeof *p); link_init(&p->link); use(p); use(p); }
    void to_global(void) { global = malloc(sizeof *global); }
    void to_field(struct owner *owner) { owner->peer->inner.spare = malloc(40); }
    void to_element(struct owner *owner, int at) { owner->inner.queue[at] = malloc(40); }
    void to_output(struct twin **out) { *out = malloc(40); }
    struct packet *to_caller(void) { return malloc(40); }
    struct link *as_first_member(void) { struct packet *p = malloc(sizeof *p); use(p); return &p->link; }
    point_t *untagged(void) { return calloc(5, sizeof(point_t)); }
    struct twin *any_number(int count) { return calloc(count, sizeof(struct twin)); }
    void through_pointer(void) { struct twin *t; posix_memalign((void **)&t, 8, 40); use(t); }
    void through_inline(void) { global = inlined(40); }
    void through_wrapper(void) { global = checked(40); }
    void through_two(void) { global = nested(7, 2, 20); }
    void after_header(void) { global = with_header(40); }
    void only_a_size(void) { opaque = malloc(sizeof(struct packet)); }
    char *bytes(void) { return malloc(sizeof(struct packet)); }
    struct packet *too_small(void) { return malloc(8); }"#;

#[test]
fn types_come_from_where_the_result_goes() {
    for way in BUILDS {
        let scratch = build(way, "a.c", PROGRAM, "malloc calloc posix_memalign use die");
        let sites = Sites::new(&scratch, "--allocators libc a.elf");
        println!("{way:?}");
        sites.are(
            "to_variable: 40, struct packet, heap
            to_global: 40, struct twin, heap
            to_field: 40, struct twin, heap
            to_element: 40, struct packet, heap
            to_output: 40, struct twin, heap
            to_caller: 40, struct packet, heap
            as_first_member: 40, struct packet, heap
            untagged: 60, point_t, heap
            any_number: ?, struct twin, heap
            through_pointer: 40, struct twin, heap
            through_inline: 40, struct twin, heap
            through_wrapper: 40, struct twin, heap
            through_two: 40, struct twin, heap
            after_header: 56, struct twin, heap
            only_a_size: 40, ?, heap
            bytes: 40, ?, heap
            too_small: 8, ?, heap",
        );
        let line =
            PROGRAM.lines().position(|line| line.contains("void through_inline")).unwrap() + 1;
        let site = sites.of("through_inline");
        assert_eq!((&site["file"], &site["line"]), (&"a.c".into(), &line.into()));
        assert_eq!(sites.of("through_two")["via"], serde_json::json!(["nested", "checked"]));
        assert_eq!(sites.of("through_two")["allocator"], "malloc");
        assert_eq!(sites.of("bytes")["element"], "char");
    }
}

#[test]
fn new_names_the_class_that_is_constructed() {
    let source = r#"
        extern "C" void use(void *);
        namespace net {
            struct Base { int id; Base() : id(1) { use(this); } };
            class Inline : public Base { int words[5]; public: Inline() { words[4] = 2; } };
            struct Outline : Base { int words[7]; __attribute__((noinline)) Outline(); };
            Outline::Outline() { use(words); }
        }
        extern "C" net::Base *inlined() { return new net::Inline; }
        extern "C" void outlined() { use(new net::Outline); }
        extern "C" int *array() { return new int[6]; }"#;
    for way in BUILDS {
        let scratch = build(way, "a.cpp", source, "_Znwj _Znwm _Znaj _Znam use");
        println!("{way:?}");
        Sites::new(&scratch, "a.elf").are(
            "inlined: 24, class net::Inline, heap
            outlined: 32, struct net::Outline, heap
            array: 24, ?, heap",
        );
    }
}

#[test]
fn without_debug_information_sizes_remain() {
    let (toolchain, compiler, _) = BUILDS[0];
    let scratch = build(
        (toolchain, compiler, "-mcpu=cortex-m3 -O2 -g0"),
        "a.c",
        PROGRAM,
        "malloc calloc posix_memalign use die",
    );
    let sites = Sites::new(&scratch, "a.elf");
    assert_eq!(sites.of("through_two")["size"], 40);
    assert!(sites.0.iter().all(|site| site["type"].is_null()));
    scratch.tenon("allocs a.elf").succeeds().says("compile with -g");
    scratch.tool("strip", "a.elf");
    scratch.tenon("allocs a.elf").fails().says("no symbols");
}

#[test]
fn damaged_debug_information_is_no_crash() {
    let scratch = build(BUILDS[0], "a.c", PROGRAM, "malloc calloc posix_memalign use die");
    let (elf, sound) = (scratch.elf("a.elf"), scratch.read("a.elf"));
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..80 {
        let section =
            elf.section([".debug_info", ".debug_abbrev", ".debug_loclists", ".text"][round % 4]);
        let mut bytes = sound.clone();
        for _ in 0..4 {
            bytes[(section.offset + random.u64(..section.size)) as usize] = random.u8(..);
        }
        scratch.write("b.elf", bytes);
        for command in ["allocs b.elf", "stack --root * b.elf"] {
            let run = scratch.tenon(command);
            assert!(matches!(run.code, Some(0 | 1)), "{run}");
        }
    }
}
