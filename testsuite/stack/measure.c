/* Runs each function of `workloads` on a painted stack and prints how much of it was used. */

#include <stddef.h>
#include <stdint.h>

#define PAINT 0xa5c3e187u
#define PAINTED_BYTES 0x20000

extern void (*const workloads[])(void);

static void semihost(uintptr_t operation, const void *argument) {
#ifdef __aarch64__
    register uintptr_t first __asm__("x0") = operation;
    register const void *second __asm__("x1") = argument;
    __asm__ volatile("hlt 0xf000" : "+r"(first) : "r"(second) : "memory");
#else
    register uintptr_t first __asm__("r0") = operation;
    register const void *second __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(first) : "r"(second) : "memory");
#endif
}

static void print_hex(uint32_t value) {
    static char text[] = "00000000\n";
    for (int digit = 0; digit < 8; digit++)
        text[digit] = "0123456789abcdef"[value >> (28 - 4 * digit) & 15];
    semihost(4, text);
}

__attribute__((noinline)) static uint32_t measure(void (*workload)(void)) {
    volatile uint32_t *top, *word;
    __asm__ volatile("mov %0, sp" : "=r"(top));
    for (word = top - PAINTED_BYTES / 4; word < top; word++)
        *word = PAINT;
    workload();
    for (word = top - PAINTED_BYTES / 4; word < top && *word == PAINT; word++) {
    }
    return (top - word) * 4;
}

void start(void) {
#ifdef __ARM_FP
#ifndef __aarch64__
    *(volatile uint32_t *)0xe000ed88 = 0xf << 20;
    __asm__ volatile("dsb; isb");
#endif
#endif
    for (int index = 0; workloads[index]; index++)
        print_hex(measure(workloads[index]));
#ifdef __aarch64__
    static const uintptr_t success[] = {0x20026, 0};
    semihost(0x18, success);
#else
    semihost(0x18, (void *)0x20026);
#endif
}

#ifdef __aarch64__
/* The C library picks its own versions of these at run time. */
void *memmove(void *to, const void *from, size_t size) {
    volatile char *target = to;
    const char *source = from;
    for (size_t index = 0; index < size; index++) {
        size_t at = to < from ? index : size - 1 - index;
        target[at] = source[at];
    }
    return to;
}

void *memcpy(void *, const void *, size_t) __attribute__((alias("memmove")));

void *memset(void *to, int value, size_t size) {
    for (volatile char *target = to; size--;)
        target[size] = value;
    return to;
}
#else
__attribute__((weak)) void SVC_Handler(void) {}

__attribute__((section(".vectors"), used)) static void *const vectors[16] = {
    (void *)0x20100000, start, [11] = SVC_Handler};
#endif
