#include "view/print/report.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "metric/rollup.h"
#include "recording/jsonl/lines.h"
#include "view/print/outliers.h"
#include "view/print/profile.h"

struct report {
    const struct layout *layout;
    struct print_options options;
    struct rollup *rollup;
    struct outliers *outliers;
};

int report_new(struct report **out, const struct layout *layout,
               const struct print_options *options, struct failure *failure)
{
    struct printer *trial = NULL; /* finds a bad --sort before a long recording is read */
    int error = printer_new(&trial, NULL, layout, options, failure);

    printer_free(trial);
    if (error)
        return error;
    *out = memory_new(1, sizeof(**out));
    **out = (struct report){layout, *options, rollup_new(layout, options->keys), outliers_new()};
    return 0;
}

void report_free(struct report *report)
{
    if (!report)
        return;
    rollup_free(report->rollup);
    outliers_free(report->outliers);
    free(report);
}

void report_add(struct report *report, const struct snapshot *snapshot)
{
    rollup_add(report->rollup, snapshot);
    outliers_add(report->outliers, snapshot);
}

static void write_profile(const struct report *report, const struct profile *profile,
                          unsigned parts, FILE *out)
{
    bool table = report->options.format->for_people;

    if (table && parts & REPORT_TASKS)
        fputc('\n', out);
    if (parts & REPORT_FUNCTIONS)
        profile_print_functions(out, profile, &report->options);
    if (table && parts & REPORT_FUNCTIONS && parts & REPORT_BRANCHES)
        fputc('\n', out);
    if (parts & REPORT_BRANCHES)
        profile_print_branches(out, profile, &report->options);
    profile_print_losses(out, profile, &report->options);
}

static unsigned parts_of(const struct profile *profile)
{
    if (!profile)
        return REPORT_TASKS;
    return REPORT_TASKS | REPORT_FUNCTIONS | (profile->setup.branches ? REPORT_BRANCHES : 0);
}

/* The printer would list the tasks, so the lines that frame JSON are written here. */
static int write_without_tasks(struct report *report, const struct profile *profile, unsigned parts,
                               FILE *out, struct failure *failure)
{
    const struct snapshot *sums = rollup_result(report->rollup);
    bool json = report->options.format->has_context;

    if (json)
        header_line_write(out, report->layout, report->options.keys);
    write_profile(report, profile, parts, out);
    if (json)
        end_line_write(out, &sums->lost, &sums->cost);
    if (fflush(out) || ferror(out))
        return fail(failure, errno, "can't write the report: %s", strerror(errno));
    return 0;
}

int report_write(struct report *report, const struct profile *profile, unsigned parts, FILE *out,
                 struct failure *failure)
{
    struct printer *printer = NULL;

    parts = parts ? parts : parts_of(profile);
    if (!(parts & REPORT_TASKS))
        return write_without_tasks(report, profile, parts, out, failure);
    int error = printer_new(&printer, out, report->layout, &report->options, failure);

    if (!error && !(error = printer_print(printer, rollup_result(report->rollup), failure))) {
        if (parts != REPORT_TASKS)
            write_profile(report, profile, parts, out);
        if (report->options.format->for_people)
            outliers_print(out, report->outliers);
        else if (report->options.format->has_context)
            outliers_print_json(out, report->outliers);
        error = printer_finish(printer, failure);
    }
    printer_free(printer);
    return error;
}
