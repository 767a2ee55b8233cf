/* Counts primes with a sieve. */
#include "board.h"

enum { LIMIT = 1000 };

static char composite[LIMIT];
char message[] = "There are ... primes below 1000.\n";

unsigned count_primes(void)
{
    unsigned count = 0;
    for (unsigned number = 2; number < LIMIT; number++) {
        if (composite[number])
            continue;
        count++;
        for (unsigned multiple = number * number; multiple < LIMIT; multiple += number)
            composite[multiple] = 1;
    }
    return count;
}

int main(void)
{
    unsigned count = count_primes();
    for (char *digit = message + 12; *digit == '.'; count /= 10)
        *digit-- = '0' + count % 10;
    print("Hello from a Cortex-M3.\n");
    print(message);
    return 0;
}
