/* Follows a path as the kernel would, but through no symbolic link that another user has made. */
#pragma once

#include "base/failure.h"

/* Where a path ends. */
struct path_end {
    int directory;           /* held open, so that nobody can point the path elsewhere afterwards */
    char *name;              /* which need not exist */
    bool is_descriptor_link; /* one of procfs, which only the kernel can follow */
};

/* Without `follows_last`, a link at the very end is the result. The caller closes the directory and
 * frees the name, even after a failure. */
int trusted_path_follow(struct path_end *end, const char *path, bool follows_last,
                        struct failure *failure);
/* The user who ran sudo, or else the effective one. */
unsigned trusted_path_invoker(void);
