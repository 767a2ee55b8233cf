/* The secure half of an image for QEMU's mps2-an505: opens some memory to the non-secure world,
   starts it, and serves it through gateways. */
#include <arm_cmse.h>
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define NON_SECURE_START 0x00200000u
#define NON_SECURE_END 0x00400000u

extern char gateways_start[], gateways_end[];

static void semihost(int operation, const void *argument) {
  register int r0 __asm("r0") = operation;
  register const void *r1 __asm("r1") = argument;
  __asm volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void finish(const char *message) {
  semihost(0x04, message);
  semihost(0x18, (void *)0x20026);
}

static const uint32_t secret = 7;

__attribute__((cmse_nonsecure_entry, noipa)) int sign(int value) { return value * secret; }
__attribute__((cmse_nonsecure_entry)) void print(const char *text) { semihost(0x04, text); }
__attribute__((cmse_nonsecure_entry)) const void *where_is_the_secret(void) { return &secret; }

static void open_region(int number, uint32_t start, uint32_t end, int is_callable) {
  REGISTER(0xe000edd8) = number;
  REGISTER(0xe000eddc) = start;
  REGISTER(0xe000ede0) = (end - 32) | is_callable << 1 | 1;
}

void reset(void) {
  /* The memory protection controller of SSRAM1, whose table has a bit for each block. */
  uint32_t word_covers = 32 << (REGISTER(0x58007014) + 5);
  for (uint32_t at = NON_SECURE_START; at < NON_SECURE_END; at += word_covers) {
    REGISTER(0x58007018) = at / word_covers;
    REGISTER(0x5800701c) = ~0u;
  }
  REGISTER(0x50080014) = 1; /* Secure code memory may hold gateways. */
  open_region(0, NON_SECURE_START, NON_SECURE_END, 0);
  open_region(1, (uint32_t)gateways_start, (uint32_t)gateways_end, 1);
  REGISTER(0xe000edd0) = 1;
  __asm volatile("dsb; isb; msr msp_ns, %0" : : "r"(NON_SECURE_END));
  typedef void __attribute__((cmse_nonsecure_call)) Start(void);
  ((Start *)REGISTER(NON_SECURE_START))();
  finish("the secret was read\n");
}

static void fault(void) { finish("secure fault\n"); }

__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    (void *)0x38010000, reset, fault, fault};
