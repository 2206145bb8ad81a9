/* Allocation that cannot fail: running out of memory ends the program through exit(3), so a
 * handler registered with atexit(3) can restore the terminal. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
/* -1, 0 or 1, as qsort(3) wants. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* Returns `pointer`, which another allocator gave, or exits if the pointer is NULL. */
void *memory_check(void *pointer) __attribute__((returns_nonnull));
/* Zeroed. */
void *memory_new(size_t count, size_t size) __attribute__((malloc, returns_nonnull));
void *memory_resize(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
/* Returns `array`, moved if need be, with room for one element after its first `count`. */
void *memory_grow(void *array, size_t count, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));
/* Counts one more element at the end of `array`, and gives its address. It isn't zeroed. */
#define memory_append(array, count, capacity) \
    ((array) = memory_grow(array, count, &(capacity), sizeof(*(array))), &(array)[(count)++])
/* A hash table that frees its entries. Each starts with a 64-bit ID, which a search can be given
 * alone. */
struct htab *memory_id_table(void);
/* Finds the entry of such a table, or adds one of `size` bytes that is zero but for its ID. */
void *memory_id_entry(struct htab *table, uint64_t id, size_t size);
/* For entries whose ID is followed by the uint64_t round in which they were last used. */
void memory_id_forget_old(struct htab *table, uint64_t round, uint64_t rounds_kept);
/* NULL stays NULL. */
char *memory_strdup(const char *text);
char *memory_printf(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
/* In a variadic function: the same, for its parameter `format` and the arguments after that. */
#define memory_printf_arguments(format)                   \
    __extension__({                                       \
        char *text_;                                      \
        va_list args_;                                    \
        va_start(args_, format);                          \
        int length_ = vasprintf(&text_, format, args_);   \
        va_end(args_);                                    \
        (char *)memory_check(length_ < 0 ? NULL : text_); \
    })
