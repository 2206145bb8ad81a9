#include "view/export/export.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "view/export/html/history.h"
#include "view/export/writers.h"

bool export_period_is_time(const struct profile *profile)
{
    const char *event = profile->setup.event;

    return profile_is_off_cpu(&profile->setup) || strcasestr(event, "cpu-clock") == event ||
           strcasestr(event, "task-clock") == event;
}

int exporter_new(struct export_job **result, const struct layout *layout,
                 const struct export_options *options, struct failure *failure)
{
    if (options->binary && options->format->needs != EXPORT_BRANCHES)
        return fail_usage(failure, "--binary is for the formats bolt and profgen");
    struct export_job *job = *result = memory_new(1, sizeof(*job));

    job->options = options;
    if (options->format->needs == EXPORT_ROWS)
        job->history = history_new(layout, options->keys);
    return 0;
}

void exporter_free(struct export_job *job)
{
    if (!job)
        return;
    history_free(job->history);
    feedback_free(job->feedback);
    free(job);
}

void exporter_add(struct export_job *job, const struct snapshot *snapshot)
{
    if (!job->end)
        job->start = snapshot->time - snapshot->interval_ns;
    job->end = snapshot->time;
    if (job->history)
        history_add(job->history, snapshot);
}

int exporter_prepare(struct export_job *job, const struct profile *profile, struct failure *failure)
{
    const struct format *format = job->options->format;

    if (format->needs == EXPORT_SAMPLES && !job->options->may_be_empty &&
        !profile_total(profile).samples)
        return fail(failure, ENODATA,
                    "there are no samples to export; they come from 'bpfpmu record', of tasks "
                    "that run for long enough");
    if (format->needs == EXPORT_BRANCHES && (!profile || !profile->branches.count))
        return fail(failure, ENODATA,
                    "--format %s needs branch records, and there are none; they come from "
                    "'bpfpmu record -b'",
                    format->name);
    if (format->needs == EXPORT_BRANCHES && profile->setup.some_branches)
        return fail(failure, ENODATA,
                    "--format %s needs every sort of branch, and -j left some out; use "
                    "'bpfpmu record -b'",
                    format->name);
    job->profile = profile;
    return format->prepare ? format->prepare(job, failure) : 0;
}

int exporter_write(struct export_job *job, FILE *out, struct failure *failure)
{
    job->out = out;
    int error = job->options->format->export(job, failure);
    if (!error && (fflush(out) || ferror(out)))
        return fail(failure, errno, "can't write the export: %s", strerror(errno));
    return error;
}
