/* Where the functions of a stripped file begin and end. Compilers describe each function in
 * .eh_frame, which stays because exceptions need it. The section is read at the first question. */
#pragma once

#include "symbol/elf_file.h"
#include "symbol/symtab.h"

struct frame_ranges;

/* `file` must outlive the result. `base` is its lowest address. */
struct frame_ranges *frame_ranges_new(const struct elf_file *file, uint64_t base);
void frame_ranges_free(struct frame_ranges *ranges);
/* The function that holds `address`, named after its start as PROFILE_UNKNOWN_AT says, or NULL. */
const struct symbol *frame_ranges_find(struct frame_ranges *ranges, uint64_t address);
/* Where the first function after `address` starts, or UINT64_MAX. */
uint64_t frame_ranges_next_start(struct frame_ranges *ranges, uint64_t address);
