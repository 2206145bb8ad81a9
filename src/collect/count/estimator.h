/* On a CPU that switches too fast to read at every switch, one read covers many stretches. This
 * shares such counts out among the stretches' owners. The shares add up to exactly what was
 * read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bpf/count/shared.h"

/* `pool` holds the counts to share. It and `blocks` are of one kind of core (bpf/count/shared.h).
 * Each block's channels become estimates of the whole, and its squares their standard
 * deviations. `some_hidden` says that the kernel hid a switch. */
void estimator_share(__u64 *const *blocks, size_t block_count, const __u64 *pool, unsigned channels,
                     bool some_hidden);
bool estimator_touched(const __u64 *block, unsigned channels);
