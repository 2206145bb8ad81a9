/* Shortens a long function to the code around its hottest instructions and busiest branches. */
#pragma once

#include "view/annotation/activity.h"

/* `activities` has one entry for each instruction of the annotation, whose arrows aren't drawn yet.
 * A fold takes the samples of its instructions, and jumps into it lose their target. */
void folding_apply(struct annotation *annotation, const struct activity *activities, size_t count);
