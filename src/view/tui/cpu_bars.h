/* How busy each CPU is: a meter each where they fit, and otherwise one character each. */
#pragma once

#include "model/snapshot.h"

/* Draws from line `y`, and returns the next free line. Where the CPUs need more than `most_lines`,
 * a character stands for the busiest of several. */
int cpu_bars_draw(int y, const struct snapshot *snapshot, int most_lines);
