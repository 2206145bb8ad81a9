#pragma once

#include "arch/cpu.h"

extern const struct cpu_event neoverse_events[], neoverse_n3_events[], ampereone_events[],
    t410_events[];
