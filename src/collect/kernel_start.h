/* Where user addresses end, and the kernel's begin. */
#pragma once

#include <stdint.h>

/* `word_size` is the kernel's, in bytes. */
uint64_t kernel_start(unsigned word_size);
