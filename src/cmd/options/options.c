/* What all commands' options have in common. */
#include "cmd/options/options.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/duration.h"
#include "base/text.h"
#include "cmd/options/perf_habits.h"

#define STATUS_USAGE 2
#define MAX_CHILDREN 8

void options_parse(const struct argp *argp, int argc, char **argv, void *input)
{
    struct argp_child children[MAX_CHILDREN + 2] = {0};
    struct argp with_habits = *argp;
    size_t count = 0;

    for (; argp->children && argp->children[count].argp; count++) {
        assert(count < MAX_CHILDREN);
        children[count] = argp->children[count];
    }
    children[count].argp = perf_habits_argp(argv[0]);
    with_habits.children = children;
    argp_err_exit_status = STATUS_USAGE;
    argp_parse(&with_habits, argc, argv, ARGP_IN_ORDER, NULL, input);
}

void options_refuse(const char *format, ...)
{
    struct failure failure = {.usage = true};

    text_print_arguments(failure.message, format);
    exit(failure_report(&failure));
}

uint64_t options_time(const char *option, const char *text, uint64_t bare_unit_ns)
{
    uint64_t ns;

    if (!duration_parse(text, bare_unit_ns, &ns) || ns < NS_PER_MS)
        options_refuse("%s takes a time of 1 ms or more, such as 500ms, 2s or 10m, not '%s'",
                       option, text);
    return ns;
}

uint64_t options_number(const char *option, const char *text, uint64_t min, uint64_t max)
{
    uint64_t number;

    if (!text_to_number(text, max, &number) || number < min)
        options_refuse("%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'", option,
                       min, max, text);
    return number;
}

const char *options_folder(const char *option, const char *path)
{
    struct stat status;

    if (stat(path, &status))
        options_refuse("%s: can't use '%s': %s", option, path, strerror(errno));
    if (!S_ISDIR(status.st_mode))
        options_refuse("%s takes a directory, and '%s' isn't one", option, path);
    return path;
}

void options_add_metrics(struct definitions *metrics, const char *text)
{
    struct failure failure;

    if (definitions_parse(metrics, text, &failure))
        options_refuse("%s", failure.message);
}
