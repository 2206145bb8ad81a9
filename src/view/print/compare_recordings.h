/* What changed most between two recordings. */
#pragma once

#include "analysis/compare_recordings.h"
#include "view/print/printer.h"

void compare_recordings_print(FILE *out, const struct print_options *options,
                              const struct recording_comparison *comparison,
                              const char *const paths[SIDES]);
