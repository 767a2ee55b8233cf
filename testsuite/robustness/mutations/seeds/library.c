/* An archive member with compressed debug sections, that reaches its data through the GOT. */
extern int counter;
extern __thread int local;
static char heap[64];

int scale(int x) { return x * counter + local; }
int twin(int x) { return x * counter + local; }
__attribute__((noipa)) void *malloc(__SIZE_TYPE__ size) { return heap + size; }
const char *name(void) { return "second"; }
