/* The cgroup hierarchy that a run uses: v2 on a v2 machine, a v1 controller's on a v1 or hybrid
 * machine, or whichever hierarchy holds the cgroup that the user named. */
#pragma once

#include <stdint.h>

#include "base/failure.h"

struct hierarchy {
    unsigned id;         /* as in /proc/PID/cgroup; 0 is v2 */
    bool has_controller; /* false for v2, and for a named v1 hierarchy */
    uint64_t target;     /* the id of the cgroup that was asked for, or 0 */
};

/* `cgroup` is a name below a hierarchy's root, a full path, or NULL. */
int hierarchy_choose(struct hierarchy *hierarchy, const char *cgroup, struct failure *failure);
/* The PID of a process in that cgroup or below it, or 0. */
int hierarchy_find_member(const char *cgroup);
