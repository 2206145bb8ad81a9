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

static void write_profile(const struct report *report, struct report_profiles profiles,
                          unsigned parts, FILE *out)
{
    static const struct {
        enum report_part part;
        void (*print)(FILE *out, const struct profile *profile,
                      const struct print_options *options);
    } printers[] = {
        {REPORT_CAUSES, profile_print_causes},     {REPORT_FUNCTIONS, profile_print_functions},
        {REPORT_CALLERS, profile_print_callers},   {REPORT_BINARIES, profile_print_binaries},
        {REPORT_BRANCHES, profile_print_branches},
    };

    for (size_t i = 0; i < ARRAY_SIZE(printers); i++) {
        enum report_part part = printers[i].part;

        if (!(parts & part))
            continue;
        if (report->options.format->for_people && parts & (part - 1))
            fputc('\n', out);
        printers[i].print(out, part == REPORT_CALLERS ? profiles.for_callers : profiles.plain,
                          &report->options);
    }
    profile_print_losses(out, profiles.plain, &report->options);
    if (report->options.format->for_people && profiles.plain->setup.sleeps &&
        !profile_is_off_cpu(&profiles.plain->setup))
        table_print_note(out,
                         "These are samples of running. --off-cpu shows where the tasks waited.");
}

static unsigned parts_of(const struct profile *profile)
{
    if (!profile)
        return REPORT_TASKS;
    return REPORT_TASKS | REPORT_FUNCTIONS | (profile->setup.branches ? REPORT_BRANCHES : 0) |
           (profile_is_off_cpu(&profile->setup) ? REPORT_CAUSES : 0);
}

/* The printer would list the tasks, so the lines that frame JSON are written here. */
static int write_without_tasks(struct report *report, struct report_profiles profiles,
                               unsigned parts, FILE *out, struct failure *failure)
{
    const struct snapshot *sums = rollup_result(report->rollup);
    bool json = report->options.format->has_context;

    if (json)
        header_line_write(out, report->layout, report->options.keys);
    write_profile(report, profiles, parts, out);
    if (json)
        end_line_write(out, &sums->lost, &sums->cost);
    if (fflush(out) || ferror(out))
        return fail(failure, errno, "can't write the report: %s", strerror(errno));
    return 0;
}

int report_write(struct report *report, struct report_profiles profiles, unsigned parts, FILE *out,
                 struct failure *failure)
{
    struct printer *printer = NULL;

    parts = parts ? parts : parts_of(profiles.plain);
    if (!(parts & REPORT_TASKS))
        return write_without_tasks(report, profiles, parts, out, failure);
    int error = printer_new(&printer, out, report->layout, &report->options, failure);

    if (!error && !(error = printer_print(printer, rollup_result(report->rollup), failure))) {
        if (parts != REPORT_TASKS)
            write_profile(report, profiles, parts, out);
        if (report->options.format->for_people)
            outliers_print(out, report->outliers);
        else if (report->options.format->has_context)
            outliers_print_json(out, report->outliers);
        error = printer_finish(printer, failure);
    }
    printer_free(printer);
    return error;
}
