/* Kernels on which the BPF programs can't run, or mustn't. */
#pragma once

#include <stdbool.h>

#include "base/reason.h"

/* Whether the ring buffer's lock can sleep, which the verifier doesn't check. With a NULL
 * `btf_path` it goes by the kernel's own BTF. */
bool kernel_ring_may_sleep(const char *btf_path);
/* Static: a known reason why no load works here, with the remedy; or NULL. */
const struct reason *kernel_obstacle(const char *sysfs);
