/* The file that BINARY:NAME means, as the target sees it. */
#pragma once

#include "collect/options.h"
#include "symbol/binary.h"

struct named_file {
    struct binary *binary;
    char *path;
    const char *name; /* what follows the binary, in the text that was given */
};

/* Without BINARY, it is `usual` if that isn't NULL, and else the target's program. `cgroup` is the
 * target's, or NULL. Release `file` even after a failure. */
int named_file_open(struct named_file *file, const char *text, const char *usual,
                    const struct live_options *options, const char *cgroup,
                    struct failure *failure);
void named_file_release(struct named_file *file);
