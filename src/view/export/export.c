#include "view/export/export.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "view/export/html/history.h"
#include "view/export/writers.h"

struct exporter {
    struct export_options options;
    struct export_job job;
};

bool export_period_is_time(const struct profile *profile)
{
    const char *event = profile->setup.event;

    return strcasestr(event, "cpu-clock") == event || strcasestr(event, "task-clock") == event;
}

int exporter_new(struct exporter **result, const struct layout *layout,
                 const struct export_options *options, struct failure *failure)
{
    const struct format *format = options->format;
    unsigned keys = options->keys ? options->keys : KEY_PROCESS;

    *result = NULL;
    if (options->binary && format->needs != EXPORT_BRANCHES)
        return fail_usage(failure, "--binary is for the formats bolt and profgen");
    struct exporter *exporter = memory_new(1, sizeof(*exporter));
    exporter->options = *options;
    exporter->options.keys = keys;
    exporter->job.options = &exporter->options;
    if (format->needs == EXPORT_ROWS)
        exporter->job.history = history_new(layout, keys);
    *result = exporter;
    return 0;
}

void exporter_free(struct exporter *exporter)
{
    if (!exporter)
        return;
    history_free(exporter->job.history);
    feedback_free(exporter->job.feedback);
    free(exporter);
}

void exporter_add(struct exporter *exporter, const struct snapshot *snapshot)
{
    if (!exporter->job.end)
        exporter->job.start = snapshot->time - snapshot->interval_ns;
    exporter->job.end = snapshot->time;
    if (exporter->job.history)
        history_add(exporter->job.history, snapshot);
}

int exporter_prepare(struct exporter *exporter, const struct profile *profile,
                     struct failure *failure)
{
    const struct format *format = exporter->options.format;

    if (format->needs == EXPORT_SAMPLES && (!profile || !profile->samples.count))
        return fail(failure, ENODATA,
                    "there are no samples to export; they come from 'bpfpmu record', of tasks "
                    "that run for long enough");
    if (format->needs == EXPORT_BRANCHES && (!profile || !profile->branches.count))
        return fail(failure, ENODATA,
                    "--format %s needs branch records, and there are none; they come from "
                    "'bpfpmu record -b'",
                    format->name);
    exporter->job.profile = profile;
    return format->prepare ? format->prepare(&exporter->job, failure) : 0;
}

int exporter_write(struct exporter *exporter, FILE *out, struct failure *failure)
{
    exporter->job.out = out;
    int error = exporter->options.format->export(&exporter->job, failure);
    if (!error && (fflush(out) || ferror(out)))
        return fail(failure, errno, "can't write the export: %s", strerror(errno));
    return error;
}
