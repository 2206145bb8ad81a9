/* Finds a file's code that the process has copied to other memory at the same address, as programs
 * do to get huge pages. The rest of the file stays mapped around it, and gives it away. */
#pragma once

#include "symbol/process/procfs.h"

/* Whether such a mapping could hold moved code: it has no file, or one that has no name. */
bool moved_text_is_possible(const struct mapped_file_id *id);
/* If `listing->items[index]` holds moved code, sets `moved` to the mapping that the file had there.
 * `route` leads to the process. */
bool moved_text_find(struct mapping *moved, const struct mapping_listing *listing, size_t index,
                     struct mapped_files *files, struct mapped_file_route route);
