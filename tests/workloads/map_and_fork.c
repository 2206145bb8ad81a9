/* map_and_fork PAGES FORKS: makes that many separate mappings of code, then forks that many
 * children one after another, each of which maps one more. */
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static void map_page(long number)
{
    /* Neighbours differ, or the kernel would make one mapping of them. */
    int protection = PROT_READ | PROT_EXEC | (number % 2 ? PROT_WRITE : 0);

    if (mmap(NULL, 1, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        err(1, "can't map a page");
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: map_and_fork PAGES FORKS");
    for (long page = 0; page < atol(argv[1]); page++)
        map_page(page);
    for (long forks = 0; forks < atol(argv[2]); forks++) {
        if (!fork()) {
            map_page(atol(argv[1]));
            _exit(0);
        }
        wait(NULL);
    }
    return 0;
}
