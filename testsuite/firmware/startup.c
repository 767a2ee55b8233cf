/* Starts a newlib program on any Cortex-M, with its output going through semihosting. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

extern char stack_top[], data_start[], data_end[], data_source[], __bss_start__[], __bss_end__[];
void initialise_monitor_handles(void);
void __libc_init_array(void);
int main(void);

void reset(void)
{
#ifdef __ARM_FP
    *(volatile uint32_t *)0xe000ed88 |= 0xf << 20; /* CPACR: the FPU is off at reset. */
    __asm__ volatile("dsb; isb");
#endif
    memcpy(data_start, data_source, data_end - data_start);
    memset(__bss_start__, 0, __bss_end__ - __bss_start__);
    initialise_monitor_handles();
    __libc_init_array();
    exit(main());
}

/* libstdc++ refers to this, and newlib leaves it to the board. */
int getentropy(void *buffer, size_t length)
{
    return -1;
}

void unexpected(void)
{
    _exit(99);
}

void nmi(void) __attribute__((weak, alias("unexpected")));
void hard_fault(void) __attribute__((weak, alias("unexpected")));

__attribute__((section(".vectors"), used)) static const void *const vectors[] = {
    stack_top, reset, nmi, hard_fault,
};
