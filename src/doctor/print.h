/* The findings of `bpfpmu doctor`, as a table or as JSON Lines. The caller checks `out`. */
#pragma once

#include <stdio.h>

#include "doctor/diagnosis.h"

void diagnosis_print(FILE *out, const struct diagnosis *diagnosis, bool json);
/* A table leaves out the events that can't be counted, and says how many there are. */
void event_listing_print(FILE *out, const struct event_listing *listing, bool json);
void event_listing_write_event(FILE *out, const struct listed_event *event);
