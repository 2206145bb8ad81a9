/* Each core's own events. sysfs names those that the architecture defines. */
#include "arch/arm/events.h"

const struct cpu_event cortex_a7_events[] = {
    {"bus_access_rd", "event=0x60"},     {"bus_access_wr", "event=0x61"},
    {"exc_irq", "event=0x86"},           {"exc_fiq", "event=0x87"},
    {"ext_mem_req", "event=0xc0"},       {"ext_mem_req_nc", "event=0xc1"},
    {"prefetch_linefill", "event=0xc2"}, {0},
};

const struct cpu_event cortex_a15_events[] = {
    {"l1d_cache_rd", "event=0x40"},        {"l1d_cache_wr", "event=0x41"},
    {"l1d_cache_refill_rd", "event=0x42"}, {"l1d_cache_refill_wr", "event=0x43"},
    {"l1d_tlb_refill_rd", "event=0x4c"},   {"l1d_tlb_refill_wr", "event=0x4d"},
    {"l2d_cache_rd", "event=0x50"},        {"l2d_cache_wr", "event=0x51"},
    {"l2d_cache_refill_rd", "event=0x52"}, {"l2d_cache_refill_wr", "event=0x53"},
    {"pc_write_spec", "event=0x76"},       {0},
};
