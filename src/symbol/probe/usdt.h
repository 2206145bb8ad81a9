/* The probes that a program declares, in its section .note.stapsdt. */
#pragma once

#include "symbol/elf_file.h"

struct usdt_probe {
    const char *provider, *name; /* untrusted; they live as long as the file */
    uint64_t address, semaphore;
};

/* For the caller to free. */
struct usdt_probe *usdt_read(const struct elf_file *file, size_t *count);
