#pragma once

#include "arch/method.h"

extern const struct method intel_sandybridge, intel_total_slots;
extern const struct method intel_icelake, intel_goldencove, intel_lioncove;
extern const struct method intel_slots, intel_slots_icelake, intel_slots_goldencove;
extern const struct method intel_atom, intel_gracemont, intel_crestmont;
extern const struct method amd_zen2, amd_zen4, amd_zen5;
extern const struct method amd_zen_whole_core, amd_zen_shared_core;
