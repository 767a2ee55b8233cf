// Start-up and printing for the generated programs, on all their cores.
typedef unsigned long word;
extern char data_load[], data_start[], data_end[];
void run(void);

static void host(word operation, const void *argument) {
#ifdef __aarch64__
  register word first __asm("x0") = operation;
  register const void *second __asm("x1") = argument;
  __asm volatile("hlt 0xf000" : "+r"(first) : "r"(second) : "memory");
#else
  register word first __asm("r0") = operation;
  register const void *second __asm("r1") = argument;
#ifdef __thumb__
  __asm volatile("bkpt 0xab" : "+r"(first) : "r"(second) : "memory");
#else
  __asm volatile("svc 0x123456" : "+r"(first) : "r"(second) : "memory", "lr");
#endif
#endif
}

enum { WRITE = 0x04, EXIT = 0x20, APPLICATION_EXIT = 0x20026 };

static void quit(word status) {
  word block[2] = {APPLICATION_EXIT, status};
  for (;;) host(EXIT, block);
}

// A check whose premise does not hold in this layout shows a dash.
void show(const char *name, int premise, unsigned value) {
  char text[11];
  text[0] = ' ';
  for (int digit = 0; digit < 8; digit++) {
    unsigned nibble = value >> (28 - 4 * digit) & 15;
    text[1 + digit] = !premise ? '-' : nibble < 10 ? '0' + nibble : 'a' + nibble - 10;
  }
  text[9] = '\n';
  text[10] = 0;
  host(WRITE, name);
  host(WRITE, text);
}

void begin(void) {
  volatile char *from = data_load, *to = data_start;
  while (to < data_end) *to++ = *from++;
  run();
  quit(0);
}

#ifdef __thumb__
static void fault(void) { quit(1); }
extern char stack_top[];
__attribute__((section(".vectors"), used)) void *const reset[] = {stack_top, begin, fault, fault};
#elif defined __aarch64__
__asm(".section .vectors, \"ax\"; .globl reset; reset: ldr x0, =stack_top; mov sp, x0; b begin; .ltorg; .text");
#else
__asm(".section .vectors, \"ax\"; .globl reset; reset: ldr sp, =stack_top; b begin; .ltorg; .text");
#endif
