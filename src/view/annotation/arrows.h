/* Draws the jumps within an annotation in its margin. */
#pragma once

#include "view/annotation/annotation.h"

/* From each line's target_line, fills in its `arrows`, and the annotation's arrow_width. */
void arrows_draw(struct annotation *annotation, bool ascii);
