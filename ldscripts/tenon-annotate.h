/* C and C++ macros that tell tenon's analyses what they cannot infer. They take no room in memory
   and keep nothing alive. In a .S file this gives the macros of tenon-annotate.inc. */

#ifndef TENON_ANNOTATE_H
#define TENON_ANNOTATE_H

#ifdef __ASSEMBLER__
#include "tenon-annotate.inc"
#else

/* At file scope: the function with this symbol never returns. It need not be defined. */
#define TENON_NORETURN(symbol) \
    __asm__(".pushsection .annotate.noreturn, \"\", %progbits\n.dc.a " #symbol "\n.popsection")

/* `goto *pointer`, where the pointer is the address of one of up to 16 labels that follow it. */
#define TENON_GOTO(pointer, ...)                                                             \
    do {                                                                                     \
        __asm__ goto("1: " TENON_JUMP " %0\n"                                                \
                     ".pushsection .annotate.jump_table, \"\", %%progbits\n"                 \
                     ".dc.a 1b, " TENON_TEXT(TENON_COUNT(__VA_ARGS__))                       \
                     TENON_JOIN(TENON_LABELS_, TENON_COUNT(__VA_ARGS__))(__VA_ARGS__) "\n"   \
                     ".popsection" : : "r"(pointer) : : __VA_ARGS__);                        \
        __builtin_unreachable();                                                             \
    } while (0)

#ifdef __aarch64__
#define TENON_JUMP "br"
#else
#define TENON_JUMP "mov pc,"
#endif
#define TENON_TEXT(number) TENON_TEXT_(number)
#define TENON_TEXT_(number) #number
#define TENON_JOIN(first, second) TENON_JOIN_(first, second)
#define TENON_JOIN_(first, second) first##second
#define TENON_COUNT(...) TENON_17TH(__VA_ARGS__, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define TENON_17TH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, count, ...) count
#define TENON_LABELS_1(label) ", %l[" #label "]"
#define TENON_LABELS_2(label, ...) ", %l[" #label "]" TENON_LABELS_1(__VA_ARGS__)
#define TENON_LABELS_3(label, ...) ", %l[" #label "]" TENON_LABELS_2(__VA_ARGS__)
#define TENON_LABELS_4(label, ...) ", %l[" #label "]" TENON_LABELS_3(__VA_ARGS__)
#define TENON_LABELS_5(label, ...) ", %l[" #label "]" TENON_LABELS_4(__VA_ARGS__)
#define TENON_LABELS_6(label, ...) ", %l[" #label "]" TENON_LABELS_5(__VA_ARGS__)
#define TENON_LABELS_7(label, ...) ", %l[" #label "]" TENON_LABELS_6(__VA_ARGS__)
#define TENON_LABELS_8(label, ...) ", %l[" #label "]" TENON_LABELS_7(__VA_ARGS__)
#define TENON_LABELS_9(label, ...) ", %l[" #label "]" TENON_LABELS_8(__VA_ARGS__)
#define TENON_LABELS_10(label, ...) ", %l[" #label "]" TENON_LABELS_9(__VA_ARGS__)
#define TENON_LABELS_11(label, ...) ", %l[" #label "]" TENON_LABELS_10(__VA_ARGS__)
#define TENON_LABELS_12(label, ...) ", %l[" #label "]" TENON_LABELS_11(__VA_ARGS__)
#define TENON_LABELS_13(label, ...) ", %l[" #label "]" TENON_LABELS_12(__VA_ARGS__)
#define TENON_LABELS_14(label, ...) ", %l[" #label "]" TENON_LABELS_13(__VA_ARGS__)
#define TENON_LABELS_15(label, ...) ", %l[" #label "]" TENON_LABELS_14(__VA_ARGS__)
#define TENON_LABELS_16(label, ...) ", %l[" #label "]" TENON_LABELS_15(__VA_ARGS__)

#endif
#endif
