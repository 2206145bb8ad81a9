/* Files by build ID, from the servers that DEBUGINFOD_URLS names. elfutils' client fetches and
 * caches them. It is loaded only when needed, as it brings in curl and thirty more libraries. */
#pragma once

#include <stdbool.h>

#include "base/warnings.h"

struct debuginfod;

/* NULL if the variable names no server. Problems go to `warnings`, and end the asking. */
struct debuginfod *debuginfod_new(struct warnings *warnings);
void debuginfod_free(struct debuginfod *servers);
/* A descriptor of the debug file or the program, with its path in the cache for the caller to
 * free; or a negative errno. */
int debuginfod_fetch(struct debuginfod *servers, const char *build_id, bool program, char **path);
