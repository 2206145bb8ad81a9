/* Giving up capabilities once counting has started. */
#pragma once

#include "base/failure.h"

/* Keeps only what reading the counts, following CPU hotplug and naming containers take on this
 * kernel. No BPF program can be loaded afterwards, and no exec regains anything. */
int drop_privileges(const char *procfs, struct failure *failure);
