/* For each line of its input, takes that many page faults and echoes the line. It sleeps between
 * them, so a test knows exactly what happened between two looks. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

int main(void)
{
    size_t page_size = sysconf(_SC_PAGESIZE);
    char *page = mmap(NULL, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char line[32], name[16];

    if (page == MAP_FAILED || prctl(PR_GET_NAME, name))
        return 1;
    while (fgets(line, sizeof(line), stdin)) {
        /* bpfpmu ends a slice at a rename, so the task has a row even if a switch is hidden. */
        prctl(PR_SET_NAME, name);
        for (long left = atol(line); left > 0; left--) {
            *(volatile char *)page = 1;
            madvise(page, page_size, MADV_DONTNEED);
        }
        fputs(line, stdout);
        fflush(stdout);
    }
    return 0;
}
