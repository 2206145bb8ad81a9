/* Untrusted bytes as text, and typed words as values. Returned strings belong to the caller. */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* Valid UTF-8: other bytes become U+FFFD. */
char *text_utf8(const char *bytes);
/* Valid UTF-8 with control and direction-changing characters spelled out, as in \x1b. */
char *text_for_terminal(const char *bytes);
/* Terminal columns that valid UTF-8 takes. */
size_t text_width(const char *text);
/* NULL equals only NULL. */
bool text_equal(const char *a, const char *b);

/* A pool holds a single copy of each distinct string, until htab_delete frees the pool. */
struct htab *text_pool_new(void);
/* Returns the pool's copy, not the caller's. NULL stays NULL. */
const char *text_pool_keep(struct htab *pool, const char *text);

/* Cuts white space from both ends, in place. */
char *text_trim(char *text);
/* Like strsep(3) on commas, but trims each item and skips empty items. */
char *text_next_item(char **list);
/* A whole decimal number from 0 to `max`, with white space allowed around the digits. */
bool text_to_number(const char *text, uint64_t max, uint64_t *number);
/* Whatever the letter case of `text` and the white space around it. */
bool text_is_word(const char *text, const char *word);
/* Lengthens an allocated list, which starts as NULL. The first item gets no separator. */
void text_append(char **list, const char *separator, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* In a variadic function: prints its parameter `format` and the arguments after that into an array,
 * cut to fit. */
#define text_print_arguments(array, format)             \
    do {                                                \
        va_list args_;                                  \
        va_start(args_, format);                        \
        vsnprintf(array, sizeof(array), format, args_); \
        va_end(args_);                                  \
    } while (0)
