/* Giving up capabilities once counting has started. */
#pragma once

#include "base/failure.h"

/* Keeps only what reading the counts, following CPU hotplug and naming containers take on this
 * kernel, and what sampling takes if it `will_sample`. No exec regains anything. */
int drop_privileges(const char *procfs, bool will_sample, struct failure *failure);
