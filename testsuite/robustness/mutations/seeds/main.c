/* As many kinds of section, symbol and relocation as a few lines can have. It is never run. */
#include "tenon-annotate.h"

struct node { struct node *next; int values[5]; };
void *malloc(__SIZE_TYPE__);
int scale(int), shapes(int);
extern int optional(void) __attribute__((weak));
void halt(void);
TENON_NORETURN(halt);

int common[3], counter = 7;
__thread int local = 1, zeroed;
const char *names[] = { "first", "second", "cond" };
int (*hook)(int) = scale;

__attribute__((section(".ramfunc"), noinline)) int in_ram(int x) { return scale(x) + 1; }
__attribute__((constructor(200))) static void early(void) { counter++; }

#if __ARM_FEATURE_CMSE == 3
__attribute__((cmse_nonsecure_entry)) int gateway(int x) { return x + counter; }
#endif

int main(int count)
{
    struct node *node = malloc(sizeof *node);
    switch (node->values[count]) {
    case 0: return in_ram(count) + local;
    case 1: return hook(count) + zeroed;
    case 2: return optional ? optional() : common[1];
    case 3: return shapes(*names[count]);
    case 4: return main(count - 1) * counter;
    case 5: halt();
    }
    static void *const labels[] = { &&odd, &&even };
    TENON_GOTO(labels[count & 1], odd, even);
odd:
    return 1;
even:
    return 2;
}
