#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/options/options.h"
#include "doctor/checks.h"
#include "doctor/list/print.h"

enum {
    OPTION_NAMES = 0x100,
    OPTION_EVENT_LISTS,
    OPTION_SYSFS,
    OPTION_PROCFS,
};

struct list_options {
    struct live_options paths;
    struct list_request request;
};

static const struct argp_option option_table[] = {
    {"json", 'j', NULL, 0, "JSON Lines, with each event's code and each metric's expression", 0},
    {"names", OPTION_NAMES, "events|metrics", 0, "Only the names that -e, or -M, takes", 0},
    {"event-lists", OPTION_EVENT_LISTS, "DIR", 0, "Another copy of the vendors' lists", 0},
    {"sysfs", OPTION_SYSFS, "DIR", 0, "Where sysfs is mounted (/sys)", 0},
    {"procfs", OPTION_PROCFS, "DIR", 0, "Where procfs is mounted (/proc)", 0},
    {0},
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
    struct list_options *options = state->input;

    switch (key) {
    case 'j':
        options->request.style = LIST_JSON;
        return 0;
    case OPTION_NAMES:
        if (!text_is_word(arg, "events") && !text_is_word(arg, "metrics"))
            options_refuse("--names takes events or metrics, not '%s'", arg);
        options->request.style = text_is_word(arg, "events") ? LIST_EVENT_NAMES : LIST_METRIC_NAMES;
        return 0;
    case OPTION_EVENT_LISTS:
        options->paths.event_lists = options_folder("--event-lists", arg);
        return 0;
    case OPTION_SYSFS:
        options->paths.sysfs = options_folder("--sysfs", arg);
        return 0;
    case OPTION_PROCFS:
        options->paths.procfs = options_folder("--procfs", arg);
        return 0;
    case ARGP_KEY_ARG:
        if (options->request.pattern)
            options_refuse("list takes one pattern; put quotes around one that has * or spaces");
        options->request.pattern = text_trim(arg);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

int list_main(int argc, char **argv)
{
    static const struct argp argp = {
        .options = option_table,
        .parser = parse_option,
        .args_doc = "[PATTERN]",
        .doc = "List the events that -e takes, and the vendor's metrics that -M takes. Needs no "
               "privileges.\vPATTERN is a part of a name, a group or a description, or a whole "
               "name with * and ?. The exit status is 1 if nothing matches.",
    };
    struct list_options options = {0};
    struct event_listing listing = {0};
    struct failure failure;

    options_parse(&argp, argc, argv, &options);
    event_listing_describe(&listing, &options.paths);
    if (options.request.style <= LIST_JSON)
        warnings_print(&listing.warnings);
    size_t matches = list_print(stdout, &listing, &options.request);

    event_listing_release(&listing);
    if (fflush(stdout) || ferror(stdout))
        failure_format(&failure, false, "can't write the output: %s", strerror(errno));
    else if (!matches)
        failure_format(&failure, false, "nothing matches '%s'", options.request.pattern ?: "*");
    else
        return 0;
    return failure_report(&failure);
}
