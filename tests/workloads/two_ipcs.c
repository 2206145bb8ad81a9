/* two_ipcs MS: takes turns in two functions whose IPC is 2 and 0.5, where getppid stands for a
 * cycle and getpgid for an instruction, as in tests/cli/support/made_up.py. */
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

static inline __attribute__((always_inline)) void run(int cycles, int instructions)
{
    for (int round = 0; round < 2000; round++) {
        burn(5000);
        for (int i = 0; i < cycles; i++)
            getppid();
        for (int i = 0; i < instructions; i++)
            getpgid(0);
    }
}

static NAMED void efficient(void)
{
    run(1, 2);
}

static NAMED void stalled(void)
{
    run(2, 1);
}

int main(int argc, char **argv)
{
    for (long ms = argc > 1 ? atol(argv[1]) : 1000; cpu_ms() < ms;) {
        efficient();
        stalled();
    }
    return 0;
}
