/* The selected line of a list, and the part of the list that is on the screen. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct cursor {
    size_t at, top;
    size_t count, page; /* as last fitted */
    bool follows;       /* once moved, the cursor keeps to its item when the list reorders */
};

/* Scrolls `at` into view. */
void cursor_fit(struct cursor *cursor, size_t count, int page);
/* One past the last line on the screen. */
size_t cursor_end(const struct cursor *cursor);
/* Takes the arrows, j, k, Page Up, Page Down, Home and End. */
bool cursor_key(struct cursor *cursor, int key);
