/* What changed most between two recordings. */
#pragma once

#include "analysis/compare_recordings.h"
#include "view/print/printer.h"

void contrast_print(FILE *out, const struct print_options *options, const struct contrast *contrast,
                    const char *const paths[SIDES]);
