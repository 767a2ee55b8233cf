/* The vector table, the start-up code and a console through semihosting. */
#include "board.h"

enum { WRITE_STRING = 0x04, EXIT = 0x18, EXIT_SUCCESS = 0x20026, EXIT_FAILURE = 0x20023 };

extern unsigned stack_top[], data_start[], data_end[], data_source[], bss_start[], bss_end[];

static void semihost(unsigned operation, unsigned argument)
{
    register unsigned r0 __asm__("r0") = operation;
    register unsigned r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void print(const char *text)
{
    semihost(WRITE_STRING, (unsigned)text);
}

void fault(void)
{
    for (;;)
        semihost(EXIT, EXIT_FAILURE);
}

void reset(void)
{
    for (unsigned *to = data_start, *from = data_source; to < data_end;)
        *to++ = *from++;
    for (unsigned *to = bss_start; to < bss_end;)
        *to++ = 0;
    for (unsigned status = main() ? EXIT_FAILURE : EXIT_SUCCESS;;)
        semihost(EXIT, status);
}

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {
    stack_top, reset, fault, fault,
};
