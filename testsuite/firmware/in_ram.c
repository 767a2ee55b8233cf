/* Runs from RAM, too far from flash for a branch, so the calls in and out both need a veneer. */
#ifndef RAM_SECTION
#define RAM_SECTION ".ramfunc"
#endif

int in_flash(int value);

__attribute__((section(RAM_SECTION))) int in_ram(int value)
{
    return in_flash(value) + 1;
}
