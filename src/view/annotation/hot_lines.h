/* The source lines with most samples, each summed over its instructions. An instruction without a
 * source line stands for itself. */
#pragma once

#include "view/annotation/annotation.h"

/* Fills the annotation's `hot_lines`, from lines that aren't folded yet. */
void hot_lines_find(struct annotation *annotation);
