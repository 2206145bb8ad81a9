#include "arch/arm/events.h"
#include "arch/generic/formulas.h"

#define CORTEX(part) "?(0x)*(0)41?f" part "?"

/* Linux gives the generic events of stalls only to the A9. */
const struct cpu_model arm_models[] = {
    {"Arm Cortex-A7", CORTEX("c07"), NULL, 0, cortex_a7_events, {&generic_stalls}},
    {"Arm Cortex-A9", CORTEX("c09"), NULL, 0, NULL, {&generic_stalls}},
    {"Arm Cortex-A15", CORTEX("c0f"), NULL, 0, cortex_a15_events, {&generic_stalls}},
    {0},
};
