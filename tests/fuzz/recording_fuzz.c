/* Reads any bytes as a recording, and does with them what report and replay do. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "metric/rollup.h"
#include "model/profile.h"
#include "recording/recording.h"
#include "view/export/export.h"
#include "view/print/outliers.h"
#include "view/print/profile.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void report(struct source *source, unsigned keys, FILE *out)
{
    struct outliers *outliers = outliers_new();
    struct profile *profile = profile_new();
    struct snapshot *snapshot;
    struct failure failure;
    struct rollup *rollup = rollup_new(source->layout, keys);

    while (source->ops->next(source, &snapshot, &failure) > 0) {
        rollup_add(rollup, snapshot);
        outliers_add(outliers, snapshot);
        profile_merge(profile, snapshot->profile, NULL, NULL);
        snapshot_free(snapshot);
    }
    for (const char **format = (const char *[]){"table", "json", "csv", NULL}; *format; format++) {
        struct print_options options = {
            .format = format_find(*format), .keys = keys, .limit = 2, .advice = true};
        struct printer *printer;

        if (printer_new(&printer, out, source->layout, &options, &failure) ||
            printer_print(printer, rollup_result(rollup), &failure))
            abort();
        printer_free(printer);
        profile_print_functions(out, profile, &options);
        profile_print_branches(out, profile, &options);
    }
    outliers_print(out, outliers);
    outliers_free(outliers);
    profile_free(profile);
    rollup_free(rollup);
}

static void export(const char *path, const char *format, FILE *out)
{
    struct export_options options = {format_find(format), .title = path, .keys = KEY_PROCESS};
    struct export_job *exporter;
    struct snapshot *snapshot;
    struct failure failure;
    struct source *source;

    if (recording_open(&source, path, NULL, &failure) ||
        exporter_new(&exporter, source->layout, &options, &failure))
        abort();
    struct profile *profile = profile_new();

    while (source->ops->next(source, &snapshot, &failure) > 0) {
        exporter_add(exporter, snapshot);
        profile_merge(profile, snapshot->profile, NULL, NULL);
        snapshot_free(snapshot);
    }
    if (!exporter_prepare(exporter, profile, &failure))
        exporter_write(exporter, out, &failure);
    exporter_free(exporter);
    profile_free(profile);
    source->ops->close(source);
}

static void step_backwards(struct source *source)
{
    struct snapshot *snapshot;
    struct failure failure;

    for (size_t i = source->ops->interval_count(source); i--;) {
        source->ops->seek(source, i);
        if (source->ops->next(source, &snapshot, &failure) > 0)
            snapshot_free(snapshot);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* Not bolt and profgen, which would open the files that the input names. */
    static const char *const formats[] = {"folded", "pprof", "html"};
    int fd = memfd_create("recording", 0);
    FILE *out = fopen("/dev/null", "w");
    struct failure failure;
    struct source *source;
    char path[32];

    if (!out || write(fd, data, size) != (ssize_t)size)
        abort();
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    if (!recording_open(&source, path, NULL, &failure)) {
        report(source, 1 + size % (2 * KEY_CPU - 1), out);
        step_backwards(source);
        source->ops->close(source);
        export(path, formats[size % ARRAY_SIZE(formats)], out);
    }
    fclose(out);
    close(fd);
    return 0;
}
