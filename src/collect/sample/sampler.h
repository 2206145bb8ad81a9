/* Samples the tasks that the counting programs count. */
#pragma once

#include "collect/options.h"

struct counting;
struct sampler;

/* `counting` and `options` must outlive the sampler. */
int sampler_open(struct sampler **sampler, const struct counting *counting,
                 const struct live_options *options, const struct sampling_request *request,
                 struct failure *failure);
void sampler_close(struct sampler *sampler);
/* Call sampler_service() soon after this descriptor becomes readable. */
int sampler_fd(const struct sampler *sampler);
void sampler_service(struct sampler *sampler);
/* Sets the snapshot's profile and lost samples. Call after the snapshot has its rows. */
int sampler_collect(struct sampler *sampler, struct snapshot *snapshot, struct failure *failure);
