/* Who held the CPU while a task waited, as a pane. */
#pragma once

#include "model/neighbours.h"
#include "view/tui/pane.h"

/* A line for each neighbour, and one that sums up the waits. */
void neighbour_pane_draw(const struct neighbours *neighbours, struct cursor *cursor,
                         struct pane_place place);
