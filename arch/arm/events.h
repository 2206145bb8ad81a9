#pragma once

#include "arch/cpu.h"

extern const struct cpu_event cortex_a7_events[], cortex_a15_events[];
