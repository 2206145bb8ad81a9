#pragma once

#include "arch/cpu.h"

extern const struct cpu_event sandybridge_events[], skylake_events[], icelake_events[],
    goldencove_events[], lioncove_events[], architectural_events[], atom_events[];
extern const struct cpu_event zen2_events[], zen4_events[], zen5_events[];
