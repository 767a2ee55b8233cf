/* Prints values that come out right only if data, constructors and veneers are all in place. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int readings[] = {42, 7, 19, 3, 88};
volatile float side = 3.0f;
static char order[4];
int in_ram(int value);
void optional_hook(void) __attribute__((weak));

__attribute__((constructor(200))) static void second(void) { strcat(order, "b"); }
__attribute__((constructor)) static void third(void) { strcat(order, "c"); }
__attribute__((constructor(101))) static void first(void) { strcat(order, "a"); }

int in_flash(int value)
{
    return value * 3;
}

static int ascending(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

int main(void)
{
    qsort(readings, 5, sizeof *readings, ascending);
    char *text = malloc(32);
    snprintf(text, 32, "%d %d %d", readings[0], readings[2], readings[4]);
    printf("sorted %s\n", text);
    printf("constructors %s\n", order);
    printf("hypotenuse %d\n", (int)lroundf(100 * hypotf(side, side + 1)));
    printf("quotient %d\n", (int)(((uint64_t)readings[4] << 40) / ((uint64_t)readings[0] << 36)));
    printf("ram %d\n", in_ram(readings[1]));
    printf("hook %s\n", optional_hook ? "present" : "absent");
    return 0;
}
