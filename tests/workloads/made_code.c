/* made_code MS NAME [COMMAND]: runs code in anonymous memory for that much CPU time, and names it
 * in /tmp/perf-PID.map as a JIT compiler would. Prints its PID. With a COMMAND it writes no map,
 * but gives that to the shell after the work, with the map's path in $MAP and its line in $LINE. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pattern.h"

/* The same in every process, as a runtime's often is. */
#define PLACE ((void *)0x20000000)

int main(int argc, char **argv)
{
    char *code =
        mmap(PLACE, PATTERN_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char path[32], *line;

    if (argc < 3 || code == MAP_FAILED ||
        asprintf(&line, "%lx %zx %s", (unsigned long)code, PATTERN_BYTES, argv[2]) < 0)
        errx(1, "can't make the code");
    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    memcpy(code, __start_pattern, PATTERN_BYTES);
    mprotect(code, PATTERN_BYTES, PROT_READ | PROT_EXEC);
    if (argc == 3) {
        FILE *map = fopen(path, "wx");

        if (!map)
            err(1, "can't write %s", path);
        fprintf(map, "%s\n", line);
        fclose(map);
    }
    printf("%d\n", getpid());
    fflush(stdout);
    run_copy(code, atol(argv[1]));
    setenv("MAP", path, 1);
    setenv("LINE", line, 1);
    return argc > 3 && system(argv[3]);
}
