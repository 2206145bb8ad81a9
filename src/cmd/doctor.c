#include <stdio.h>
#include <string.h>

#include <libiberty/hashtab.h> /* needs size_t first */

#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/options/options.h"
#include "doctor/checks.h"
#include "doctor/print.h"
#include "doctor/verify/print.h"
#include "doctor/verify/verify.h"

enum {
    KEY_EVENTS = 0x100,
    KEY_VERIFY,
    KEY_FORMAT,
    KEY_SYSFS,
    KEY_PROCFS,
    KEY_BTF,
    KEY_EVENT_LISTS,
};

struct doctor_options {
    struct count_options count;
    bool events, verify, json;
};

static const struct argp_option doctor_option_table[] = {
    {"events", KEY_EVENTS, NULL, 0, "List the events that -e can name instead", 0},
    {"verify", KEY_VERIFY, NULL, 0, "Check the counts against loops with known answers instead", 0},
    {"format", KEY_FORMAT, "FORMAT", 0, "table (the default) or json", 0},
    {"json", 'j', NULL, 0, "The same as --format json", 0},
    {"sysfs", KEY_SYSFS, "DIR", 0, "Where the host's /sys is mounted", 0},
    {"procfs", KEY_PROCFS, "DIR", 0, "Where the host's /proc is mounted", 0},
    {"btf", KEY_BTF, "FILE", 0, "The kernel's BTF, where it has none of its own", 0},
    {"event-lists", KEY_EVENT_LISTS, "DIR", 0, "Another copy of the vendors' lists", 0},
    {"verbose", 'v', NULL, 0, "Show what libbpf and the verifier say", 0},
    {0},
};

static error_t parse_option(int key, char *value, struct argp_state *state)
{
    struct doctor_options *options = state->input;

    switch (key) {
    case KEY_EVENTS:
        options->events = true;
        return 0;
    case KEY_VERIFY:
        options->verify = true;
        return 0;
    case KEY_FORMAT:
        options->json = !strcasecmp(text_trim(value), "json");
        if (!options->json && strcasecmp(text_trim(value), "table") != 0)
            options_refuse("doctor's --format is table or json, not '%s'", value);
        return 0;
    case 'j':
        options->json = true;
        return 0;
    case KEY_SYSFS:
        options->count.live.sysfs = options_folder("--sysfs", value);
        return 0;
    case KEY_PROCFS:
        options->count.live.procfs = options_folder("--procfs", value);
        return 0;
    case KEY_BTF:
        options->count.live.btf = value;
        return 0;
    case KEY_EVENT_LISTS:
        options->count.live.event_lists = options_folder("--event-lists", value);
        return 0;
    case 'v':
        options->count.live.log = stderr;
        return 0;
    case ARGP_KEY_END:
        if (options->events && options->verify)
            options_refuse("give --events or --verify, not both");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp doctor_argp = {
    .options = doctor_option_table,
    .parser = parse_option,
    .doc = "Find what this machine can measure by trying it, with a remedy for each gap.\v"
           "The exit status is 1 if nothing can be counted, or if a check of --verify fails. A "
           "machine with no PMU still counts time, switches and faults.",
};

static int list_events(const struct doctor_options *options)
{
    struct event_listing listing = {0};

    event_listing_fill(&listing, &options->count.live);
    warnings_print(&listing.warnings);
    event_listing_print(stdout, &listing, options->json);
    event_listing_release(&listing);
    return 0;
}

static int diagnose(const struct doctor_options *options)
{
    struct diagnosis diagnosis = {0};

    checks_run(&diagnosis, &options->count.live);
    diagnosis_print(stdout, &diagnosis, options->json);
    diagnosis_release(&diagnosis);
    return diagnosis.can_count ? 0 : 1;
}

static int verify(const struct doctor_options *options)
{
    struct evidence evidence = {.strings = text_pool_new()};
    struct verdicts verdicts;
    struct failure failure;
    int status;

    if (verify_machine(&evidence, &options->count.live, &failure)) {
        status = failure_report(&failure);
    } else {
        verdicts_reach(&verdicts, &evidence);
        verdicts_print(stdout, &evidence, &verdicts, options->json);
        status = verdicts.result_counts[VERDICT_FAIL] || !verdicts.result_counts[VERDICT_PASS];
    }
    htab_delete(evidence.strings);
    return status;
}

int doctor_main(int argc, char **argv)
{
    struct doctor_options options = {0};
    struct failure failure;

    count_options_init(&options.count);
    options_parse(&doctor_argp, argc, argv, &options);

    int status = options.events   ? list_events(&options)
                 : options.verify ? verify(&options)
                                  : diagnose(&options);
    count_options_release(&options.count);
    if (!fflush(stdout) && !ferror(stdout))
        return status;
    failure_format(&failure, false, "can't write the output: %s", strerror(errno));
    return failure_report(&failure);
}
