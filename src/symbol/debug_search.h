/* Finds a build's files by its build ID alone: in the places that the user names, and then through
 * debuginfod. Only commands that read a recording search, so sampling never waits for a server. */
#pragma once

#include "base/failure.h"
#include "base/warnings.h"

enum debug_wanted {
    WANTED_NAMES, /* a debug file, or a copy that isn't stripped */
    WANTED_CODE,
};

struct debug_search;

struct debug_search *debug_search_new(void);
void debug_search_free(struct debug_search *search);
/* `path` is a file, or a folder with any layout. Call before the first search. */
int debug_search_add(struct debug_search *search, const char *path, struct failure *failure);
/* NULL if there is none, or `search` or `build_id` is NULL. `build_id` may be untrusted. */
struct elf_file *debug_search_find(struct debug_search *search, const char *build_id,
                                   enum debug_wanted wanted);
/* What went wrong, for the command to show once it has searched. */
struct warnings *debug_search_warnings(struct debug_search *search);
