/* The report of `doctor --verify`, as plain text or as JSON Lines. The caller checks `out`. */
#pragma once

#include <stdio.h>

#include "doctor/verify/verdict.h"

void verdicts_print(FILE *out, const struct evidence *evidence, const struct verdicts *verdicts,
                    bool json);
