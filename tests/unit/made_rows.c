#include "made_rows.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "metric/rollup.h"

#define NO_PMU "this machine has no PMU"

struct layout *made_layout(size_t kinds)
{
    struct reason no_pmu = reason_of(NO_PMU);
    static const char *const names[MADE_COUNTERS] = {"cycles",
                                                     "instructions",
                                                     "topdown-total-slots",
                                                     "topdown-slots-issued",
                                                     "topdown-slots-retired",
                                                     "topdown-fetch-bubbles",
                                                     "cache-misses"};
    struct layout *layout = layout_new();

    layout->target = memory_strdup("the machine");
    layout->cpu_count = 2;
    layout_add_event(layout, "cycles", kinds ? NULL : &no_pmu);
    layout_add_event(layout, "instructions", kinds ? NULL : &no_pmu);
    if (!kinds) {
        layout_add_kind(layout, "cpu");
        layout->ipc_missing = reason_copy(&no_pmu);
        layout->topdown_missing = reason_copy(&no_pmu);
        return layout;
    }
    layout_add_event(layout, "cache-misses", NULL);
    for (size_t k = 0; k < kinds; k++) {
        struct core_kind *kind = layout_add_kind(layout, kinds == 1 ? "cpu"
                                                         : k        ? "cpu_atom"
                                                                    : "cpu_core");

        for (size_t c = 0; c < MADE_COUNTERS; c++)
            layout_add_counter(layout, names[c], c == MADE_SLOTS ? 4 : 1, c == MADE_MISSES);
        kind->cycles = MADE_CYCLES;
        kind->instructions = MADE_INSTRUCTIONS;
        kind->topdown = (struct topdown_setup){"intel-total-slots", 4, 1};
    }
    return layout;
}

struct snapshot *made_snapshot(const struct layout *layout, unsigned second)
{
    struct snapshot *snapshot = snapshot_new(layout);

    snapshot->time = MADE_START + second * NS_PER_S;
    snapshot->interval_ns = NS_PER_S;
    return snapshot;
}

struct row *made_thread(struct snapshot *snapshot, int pid, int tid, const char *comm, unsigned ms)
{
    struct row *row = row_new(snapshot->layout, ROW_TASK);

    row->tasks = 1;
    row->who =
        (struct identity){.thread_id = tid, .process_id = pid, .pid = pid, .tid = tid, .ppid = 1};
    snprintf(row->who.comm, ROW_COMM_SIZE, "%s", comm);
    snprintf(row->who.process_comm, ROW_COMM_SIZE, "%s", pid == tid ? comm : "server");
    row->usage = (struct usage){.cpu_ns = ms * NS_PER_MS,
                                .user_ns = ms * NS_PER_MS,
                                .wait_ns = ms * NS_PER_US,
                                .switches = 12,
                                .involuntary_switches = 3};
    snapshot_add_row(snapshot, row);
    return row;
}

void made_counts(struct row *row, size_t kind, uint64_t cycles, double ipc)
{
    uint64_t retired = (uint64_t)((double)cycles * ipc), ns = row->usage.cpu_ns;
    uint64_t counts[MADE_COUNTERS] = {cycles,  retired,        cycles, retired + cycles / 5,
                                      retired, cycles * 2 / 5, 1000};

    for (size_t c = 0; c < MADE_COUNTERS; c++)
        row->readings[kind * MADE_COUNTERS + c] =
            (struct reading){.count = counts[c], .enabled_ns = ns, .running_ns = ns};
}

struct snapshot *made_total(struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->row_count; i++)
        row_add(snapshot->total, snapshot->rows[i], snapshot->layout);
    return snapshot;
}

char *made_print(const struct snapshot *snapshot, struct print_options options)
{
    struct failure failure;
    struct printer *printer;
    struct rollup *rollup;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    options.format = options.format ?: format_find("table");
    options.keys = options.keys ? options.keys : KEY_PROCESS;
    rollup = rollup_new(snapshot->layout, options.keys);
    assert_int_equal(printer_new(&printer, out, snapshot->layout, &options, &failure), 0);
    rollup_add(rollup, snapshot);
    assert_int_equal(printer_print(printer, rollup_result(rollup), &failure), 0);
    assert_int_equal(printer_finish(printer, &failure), 0);
    printer_free(printer);
    rollup_free(rollup);
    fclose(out);
    return text;
}

void assert_contains(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("no '%s' in:\n%s", part, text);
}

void assert_lacks(const char *text, const char *part)
{
    if (strstr(text, part))
        fail_msg("'%s' is in:\n%s", part, text);
}
