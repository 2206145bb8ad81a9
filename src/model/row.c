#include "model/row.h"

#include <ctype.h>
#include <string.h>

#include "base/memory.h"

struct row *row_new(const struct layout *layout, enum row_type type)
{
    struct row *row = memory_new(1, sizeof(*row) + layout->reading_count * sizeof(struct reading));

    row->type = type;
    return row;
}

void row_add(struct row *sum, const struct row *row, const struct layout *layout)
{
    sum->flags |= row->flags;
    sum->usage.cpu_ns += row->usage.cpu_ns;
    sum->usage.wait_ns += row->usage.wait_ns;
    sum->usage.user_ns += row->usage.user_ns;
    sum->usage.system_ns += row->usage.system_ns;
    sum->usage.switches += row->usage.switches;
    sum->usage.involuntary_switches += row->usage.involuntary_switches;
    sum->usage.migrations += row->usage.migrations;
    sum->usage.faults += row->usage.faults;
    sum->usage.major_faults += row->usage.major_faults;
    sum->pieces.own += row->pieces.own;
    sum->pieces.shared += row->pieces.shared;
    for (size_t i = 0; i < layout->reading_count; i++) {
        sum->readings[i].count += row->readings[i].count;
        sum->readings[i].enabled_ns += row->readings[i].enabled_ns;
        sum->readings[i].running_ns += row->readings[i].running_ns;
        sum->readings[i].variance += row->readings[i].variance;
        sum->readings[i].squares += row->readings[i].squares;
    }
}

size_t row_pool_length(const char *comm)
{
    size_t length = strlen(comm);

    while (length && isdigit((unsigned char)comm[length - 1]))
        length--;
    return length;
}
