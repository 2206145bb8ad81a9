/* The keys that steer the timeline, which work in the list and in a task alike. */
#pragma once

#include "view/tui/screen_stack.h"

/* Errors go to the message line, so that one damaged interval doesn't end a replay. */
void timeline_keys_take(struct screen_stack *stack, int key);
