/* Only what sysfs may not name. Its names are safer, as it leaves out what a guest can't count. */
#include "arch/arm64/events.h"

/* KVM leaves these out only because it doesn't tell a guest the width. They still count. */
/* clang-format off */
#define STALLED_SLOTS \
    {"stall_slot_backend", "event=0x3d"}, \
    {"stall_slot_frontend", "event=0x3e"}, \
    {"stall_slot", "event=0x3f"}
/* clang-format on */

const struct cpu_event neoverse_events[] = {
    STALLED_SLOTS,
    {0},
};

const struct cpu_event neoverse_n3_events[] = {
    STALLED_SLOTS,
    {"stall_frontend_flush", "event=0x8162"},
    {"stall_frontend_membound", "event=0x8158"},
    {"stall_backend_membound", "event=0x8164"},
    {0},
};

const struct cpu_event t410_events[] = {
    STALLED_SLOTS,
    {"cpu_slot", "event=0x1e1"},
    {"stall_slot_frontend_without_mispred", "event=0x1e2"},
    {"stall_frontend_membound", "event=0x8158"},
    {"stall_backend_membound", "event=0x8164"},
    {0},
};

const struct cpu_event ampereone_events[] = {
    {"stall_backend_cache", "event=0xd20d"},
    {"stall_backend_tlb", "event=0xd20e"},
    {0},
};
