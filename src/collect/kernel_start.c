#include "collect/kernel_start.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bpf/sample/shared.h"

static bool is_for_users(uintptr_t address)
{
    void *page = mmap((void *)address, 1, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);

    return page == MAP_FAILED ? errno == EEXIST : !munmap(page, 1);
}

/* A 32-bit kernel's share is set when it is built, and only mmap tells it. */
uint64_t kernel_start(unsigned word_size)
{
    uint32_t last_page = 0;

    if (word_size == sizeof(uint64_t))
        return KERNEL_START_64;
    for (uint32_t step = 1U << 31; step >= (uint32_t)getpagesize(); step /= 2)
        if (is_for_users(last_page + step))
            last_page += step;
    return (uint64_t)last_page + getpagesize();
}
