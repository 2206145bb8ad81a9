/* Sums of the intervals' losses and of bpfpmu's own cost. */
#pragma once

#include "model/snapshot.h"

void losses_add(struct losses *sum, const struct losses *losses);
/* Memory is the peak. */
void cost_add(struct cost *sum, const struct cost *cost);
