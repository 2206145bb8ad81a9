#include "symbol/probe/probe.h"

#include "base/memory.h"

void probe_list_add(struct probe_list *probes, struct probe probe)
{
    for (size_t i = 0; i < probes->count; i++)
        if (probes->items[i].role == probe.role && probes->items[i].address == probe.address)
            return;
    *memory_append(probes->items, probes->count, probes->capacity) = probe;
}

size_t probe_list_count(const struct probe_list *probes, enum probe_role role)
{
    size_t count = 0;

    for (size_t i = 0; i < probes->count; i++)
        count += probes->items[i].role == role;
    return count;
}
