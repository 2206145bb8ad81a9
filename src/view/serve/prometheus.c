#include "view/serve/prometheus.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "metric/formula.h"
#include "view/serve/labels.h"
#include "view/serve/promql.h"

struct writer {
    struct evbuffer *page;
    struct labels node;
    const char *family; /* whose heading was written last */
};

struct sample {
    const char *name, *help;
    bool is_gauge;
    double value;
    const char *part;               /* the "part" label, or NULL */
    const struct labels *labels[3]; /* unused sets are NULL */
    const char *histogram;          /* as in struct series */
};

/* Returns what comes before the next label. */
static char write_label(struct evbuffer *page, char before, const char *name, const char *value)
{
    evbuffer_add_printf(page, "%c%s=\"", before, name);
    while (*value) {
        size_t plain = strcspn(value, "\"\\");

        evbuffer_add(page, value, plain);
        value += plain;
        if (*value)
            evbuffer_add_printf(page, "\\%c", *value++);
    }
    evbuffer_add(page, "\"", 1);
    return ',';
}

static void write_sample(struct writer *writer, const struct sample *sample)
{
    const struct labels *sets[] = {sample->labels[0], sample->labels[1], sample->labels[2],
                                   &writer->node};
    const char *family = sample->histogram ?: sample->name;
    char separator = '{';

    if (isnan(sample->value))
        return;
    if (strcmp(writer->family, family) != 0)
        evbuffer_add_printf(writer->page, "# HELP %s %s\n# TYPE %s %s\n", family, sample->help,
                            family,
                            sample->histogram  ? "histogram"
                            : sample->is_gauge ? "gauge"
                                               : "counter");
    writer->family = family;
    evbuffer_add(writer->page, sample->name, strlen(sample->name));
    if (sample->part)
        separator = write_label(writer->page, separator, "part", sample->part);
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        for (size_t n = 0; sets[i] && n < sets[i]->count; n++)
            separator = write_label(writer->page, separator, sets[i]->pairs[n].name,
                                    sets[i]->pairs[n].value);
    evbuffer_add_printf(writer->page, "%s %.15g\n", separator == ',' ? "}" : "", sample->value);
}

static void write_series(struct writer *writer, const struct counters *counters, size_t index)
{
    const struct series *series = &counters->series->all[index];

    for (size_t r = 0; r < counters->row_count; r++) {
        const struct counters_row *row = counters->rows[r];

        write_sample(writer, &(struct sample){series->name, series->help, series->is_gauge,
                                              row->totals[index],
                                              .labels = {&series->labels, &row->key, &row->names},
                                              .histogram = series->histogram});
    }
}

/* Every region has the same series, and the samples of one name must stay together. */
static void write_rows(struct writer *writer, const struct counters *counters)
{
    for (size_t i = 0; i < counters->series->count; i++)
        write_series(writer, counters, i);
    for (size_t i = 0; counters->regions[0] && i < counters->regions[0]->series->count; i++)
        for (size_t region = 0; region < counters->layout->region_count; region++)
            write_series(writer, counters->regions[region], i);
}

/* `pairs` is names and values in turn, up to a NULL name. */
static void write_info(struct writer *writer, const char *name, const char *help,
                       const char *const *pairs)
{
    struct labels labels = {0};

    for (; *pairs; pairs += 2)
        labels_add(&labels, pairs[0], pairs[1]);
    write_sample(writer, &(struct sample){name, help, true, 1, .labels = {&labels}});
    labels_release(&labels);
}

static void write_missing(struct writer *writer, const char *key, const char *what,
                          const char *reason)
{
    if (reason)
        write_info(writer, "bpfpmu_missing_info", "what can't be measured here, and why",
                   (const char *[]){key, what, "reason", reason, NULL});
}

/* A ratio can't be summed over rows or time, so Prometheus gets the counts and the query. */
static void write_metric(struct writer *writer, const struct layout *layout,
                         const struct layout_metric *metric)
{
    size_t count = formula_of_all_kinds(layout, metric) ? 1 : layout->kind_count;

    for (size_t k = 0; !metric->missing.text && k < count; k++) {
        const char *pmu = count > 1 ? layout->kinds[k].name : NULL;

        if (!metric->formulas[k])
            continue;
        char *query = promql_of_formula(layout, metric->formulas[k], pmu);

        write_info(writer, "bpfpmu_metric_info", "a metric of -M, and the query that gives it",
                   (const char *[]){"metric", metric->name, "pmu", pmu, "unit", metric->unit,
                                    "query", query, NULL});
        free(query);
    }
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
    for (size_t i = 0; i < layout->metric_count; i++)
        write_missing(writer, "formula", layout->metrics[i].name, layout->metrics[i].missing.text);
    for (size_t i = 0; i < layout->metric_count; i++)
        write_metric(writer, layout, &layout->metrics[i]);
}

static void write_exporter(struct writer *writer, const struct counters *counters)
{
    const struct cost *cost = &counters->cost;
    const char *cpu_help = "CPU time that bpfpmu took; the BPF programs' part is an estimate";
    const char *memory_help = "memory that bpfpmu holds";
    const struct sample samples[] = {
        {"bpfpmu_lost_tasks_total", "times that a full map or ring left counts unattributed",
         .value = counters->lost.tasks},
        {"bpfpmu_lost_cgroups_total", "rows whose cgroup's path was too long, or found no room",
         .value = counters->lost.cgroups},
        {"bpfpmu_lost_command_lines_total", "times that the ring had no room for a command line",
         .value = counters->lost.command_lines},
        {"bpfpmu_hidden_switches_total", "context switches that the kernel didn't show",
         .value = counters->lost.hidden_switches},
        {"bpfpmu_self_cpu_seconds_total", cpu_help, .part = "loader",
         .value = (double)cost->loader_cpu_ns / NS_PER_S},
        {"bpfpmu_self_cpu_seconds_total", cpu_help, .part = "bpf",
         .value = (double)cost->bpf_ns / NS_PER_S},
        {"bpfpmu_self_switches_total", "context switches that the BPF program handled",
         .value = cost->switches},
        {"bpfpmu_self_reads_total", "counter reads that the BPF program made",
         .value = cost->counter_reads},
        {"bpfpmu_self_memory_bytes", memory_help, .is_gauge = true, .part = "loader",
         .value = cost->resident_bytes},
        {"bpfpmu_self_memory_bytes", memory_help, .is_gauge = true, .part = "bpf",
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
    struct writer writer = {.page = page, .family = ""};

    labels_add(&writer.node, "node", node);
    write_layout(&writer, counters->layout);
    write_rows(&writer, counters);
    write_exporter(&writer, counters);
    labels_release(&writer.node);
}
