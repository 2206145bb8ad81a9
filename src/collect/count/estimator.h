/* Shares out the counts that were read in bulk among those whose stretches went unread. What they
 * get adds up to exactly what was read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/count/shared.h"

/* `blocks` and `pool` are of one kind of core, laid out as in bpf/count/shared.h. Each block's
 * channels become estimates of the whole, and its squares become their standard deviations. */
void estimator_share(__u64 *const *blocks, size_t block_count, const __u64 *pool,
                     unsigned channels);
bool estimator_touched(const __u64 *block, unsigned channels);
