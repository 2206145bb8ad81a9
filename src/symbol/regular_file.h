/* Safely opens files that other users name: in a mapping, a recording or debug information. */
#pragma once

#include <stdbool.h>

/* A descriptor for reading, or a negative errno. Anything but a regular file is -EINVAL, and is
 * never opened: a FIFO would block, and a device may act. Under a `root_fd` other than -1, links
 * and ".." can't leave that directory. */
int regular_file_open(int root_fd, const char *path, bool follow_links);
/* A negative result of regular_file_open, in words. */
const char *regular_file_error(int error);
