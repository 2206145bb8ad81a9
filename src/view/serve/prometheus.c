#include "view/serve/prometheus.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "view/serve/labels.h"

struct writer {
    struct evbuffer *page;
    char *node_label;
    const char *family; /* whose heading was written last */
};

struct sample {
    const char *name, *help;
    bool is_gauge;
    double value;
    const char *labels, *row_labels;
};

static void write_sample(struct writer *writer, const struct sample *sample)
{
    const char *sets[] = {sample->labels, sample->row_labels, writer->node_label};
    char separator = '{';

    if (isnan(sample->value))
        return;
    if (strcmp(writer->family, sample->name) != 0)
        evbuffer_add_printf(writer->page, "# HELP %s %s\n# TYPE %s %s\n", sample->name,
                            sample->help, sample->name, sample->is_gauge ? "gauge" : "counter");
    writer->family = sample->name;
    evbuffer_add(writer->page, sample->name, strlen(sample->name));
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
        if (!sets[i] || !*sets[i])
            continue;
        evbuffer_add(writer->page, &separator, 1);
        evbuffer_add(writer->page, sets[i], strlen(sets[i]));
        separator = ',';
    }
    evbuffer_add_printf(writer->page, "%s %.15g\n", separator == ',' ? "}" : "", sample->value);
}

static void write_rows(struct writer *writer, const struct counters *counters)
{
    for (size_t i = 0; i < counters->quantities->count; i++) {
        const struct series *series = &counters->quantities->all[i];

        for (size_t row = 0; row < counters->row_count; row++)
            write_sample(writer, &(struct sample){series->name, series->help, series->is_gauge,
                                                  counters->rows[row]->totals[i], series->labels,
                                                  counters->rows[row]->labels});
    }
}

/* `pairs` is names and values in turn, up to a NULL name. */
static void write_info(struct writer *writer, const char *name, const char *help,
                       const char *const *pairs)
{
    char *labels = memory_strdup("");

    for (; *pairs; pairs += 2)
        labels_add(&labels, pairs[0], pairs[1]);
    write_sample(writer, &(struct sample){name, help, true, 1, labels, NULL});
    free(labels);
}

static void write_missing(struct writer *writer, const char *key, const char *what,
                          const char *reason)
{
    if (reason)
        write_info(writer, "bpfpmu_missing_info", "what can't be measured here, and why",
                   (const char *[]){key, what, "reason", reason, NULL});
}

static void write_layout(struct writer *writer, const struct layout *layout)
{
    write_info(writer, "bpfpmu_build_info", "the version of bpfpmu, and the CPU that it runs on",
               (const char *[]){"version", BPFPMU_VERSION, "arch", layout->arch, "cpu_model",
                                layout->cpu_model, NULL});
    write_missing(writer, "metric", "ipc", layout->ipc_missing.text);
    write_missing(writer, "metric", "topdown", layout->topdown_missing.text);
    write_missing(writer, "metric", "wait", layout->wait_missing.text);
    for (size_t i = 0; i < layout->event_count; i++)
        write_missing(writer, "event", layout->events[i].name, layout->events[i].missing.text);
}

static void write_exporter(struct writer *writer, const struct counters *counters)
{
    const struct cost *cost = &counters->cost;
    const char *cpu_help = "CPU time that bpfpmu took; the BPF programs' part is an estimate";
    const char *memory_help = "memory that bpfpmu holds";
    const struct sample samples[] = {
        {"bpfpmu_lost_tasks_total", "times that a full map or ring left counts unattributed",
         .value = counters->lost.tasks},
        {"bpfpmu_hidden_switches_total", "context switches that the kernel didn't show",
         .value = counters->lost.hidden_switches},
        {"bpfpmu_self_cpu_seconds_total", cpu_help, .labels = "part=\"loader\"",
         .value = (double)cost->loader_cpu_ns / NS_PER_S},
        {"bpfpmu_self_cpu_seconds_total", cpu_help, .labels = "part=\"bpf\"",
         .value = (double)cost->bpf_ns / NS_PER_S},
        {"bpfpmu_self_switches_total", "context switches that the BPF program handled",
         .value = cost->switches},
        {"bpfpmu_self_reads_total", "counter reads that the BPF program made",
         .value = cost->counter_reads},
        {"bpfpmu_self_memory_bytes", memory_help, .is_gauge = true, .labels = "part=\"loader\"",
         .value = cost->resident_bytes},
        {"bpfpmu_self_memory_bytes", memory_help, .is_gauge = true, .labels = "part=\"bpf\"",
         .value = cost->kernel_bytes},
        {"bpfpmu_rows", "rows that have series of their own", .is_gauge = true,
         .value = counters->task_rows},
        {"bpfpmu_rows_limit", "rows beyond which new ones are summed as other", .is_gauge = true,
         .value = counters->limit},
    };

    for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
        write_sample(writer, &samples[i]);
}

void prometheus_write(struct evbuffer *page, const struct counters *counters, const char *node)
{
    struct writer writer = {.page = page, .node_label = memory_strdup(""), .family = ""};

    labels_add(&writer.node_label, "node", node);
    write_layout(&writer, counters->layout);
    write_rows(&writer, counters);
    write_exporter(&writer, counters);
    free(writer.node_label);
}
