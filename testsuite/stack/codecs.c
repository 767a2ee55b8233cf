/* Real work for measure.c: stb's image codecs and printf, and on Arm also newlib and libgcc. */

#include <math.h>
#include <stdlib.h>
#include <string.h>

static char heap[1 << 20] __attribute__((aligned(16)));
static size_t heap_used;

static void *grow(void *old, size_t old_size, size_t size) {
    void *block = heap + heap_used;
    heap_used += (size + 15) & ~15;
    return memcpy(block, old, old_size);
}

#define STBI_MALLOC(size) grow(heap, 0, size)
#define STBI_REALLOC_SIZED grow
#define STBI_FREE(block) ((void)0)
#define STBI_ASSERT(condition) ((void)0)
#define STBIW_MALLOC STBI_MALLOC
#define STBIW_REALLOC_SIZED STBI_REALLOC_SIZED
#define STBIW_FREE STBI_FREE
#define STBIW_ASSERT STBI_ASSERT
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_NO_LINEAR
#define STBI_NO_STDIO
#define STBI_NO_THREAD_LOCALS
#define STBI_WRITE_NO_STDIO
#define STB_SPRINTF_NOUNALIGNED
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_SPRINTF_IMPLEMENTATION
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>
#include <stb/stb_sprintf.h>

enum { SIDE = 24 };
static unsigned char pixels[SIDE * SIDE * 3], file[8192];
static int file_size;
static char text[128];
volatile double real = 1234.5678;
volatile long long whole = 0x123456789abcdef;

void append(void *context, void *data, int size) {
    memcpy(file + file_size, data, size);
    file_size += size;
}

static void draw(void) {
    file_size = heap_used = 0;
    for (unsigned index = 0; index < sizeof pixels; index++)
        pixels[index] = index * index >> 5;
}

static void decode(void) {
    int width, height, channels;
    if (!stbi_load_from_memory(file, file_size, &width, &height, &channels, 4) || width != SIDE)
        __builtin_trap();
}

void work_0(void) {
    draw();
    stbi_write_png_to_func(append, 0, SIDE, SIDE, 3, pixels, 0);
}

void work_1(void) { decode(); }

void work_2(void) {
    draw();
    stbi_write_jpg_to_func(append, 0, SIDE, SIDE, 3, pixels, 80);
}

void work_3(void) { decode(); }

void work_4(void) { stbsp_snprintf(text, sizeof text, "%s %lld %g %a", "x", whole, real, real); }

void work_5(void) {
    whole = whole / (long long)real + whole % 1000003;
#ifndef __aarch64__
    real = pow(sin(real * 1e12), 3) + strtol("123456", 0, 10);
#endif
}

void (*const workloads[])(void) = {work_0, work_1, work_2, work_3, work_4, work_5, 0};
