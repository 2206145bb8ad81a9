/* swap_code FILE MS [FILE MS]...: writes the same code to each file, then maps each in turn at one
 * address and runs it for that much CPU time. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "pattern.h"

int main(int argc, char **argv)
{
    void *code = NULL;

    for (int i = 1; i + 1 < argc; i += 2) {
        int fd = open(argv[i], O_RDWR | O_CREAT, 0600);

        if (write(fd, __start_pattern, PATTERN_BYTES) < 0)
            err(1, "can't write %s", argv[i]);
        code = mmap(code, PATTERN_BYTES, PROT_READ | PROT_EXEC,
                    MAP_PRIVATE | (code ? MAP_FIXED : 0), fd, 0);
        if (code == MAP_FAILED)
            err(1, "can't map %s", argv[i]);
        run_copy(code, atol(argv[i + 1]));
        munmap(code, PATTERN_BYTES);
    }
    return 0;
}
