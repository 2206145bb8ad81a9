/* --from and --to. */
#include "cmd/options/options.h"

enum {
    OPTION_FROM = 0x1800,
    OPTION_TO,
};

static const struct argp_option options[] = {
    {"from", OPTION_FROM, "TIME", 0,
     "Start at a clock time (03:12), a date (2026-12-25 03:12), or an offset from the recording's "
     "end (-10m) or start (+30s)",
     0},
    {"to", OPTION_TO, "TIME", 0, "Stop at such a time", 0},
    {0},
};

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    struct time_range *range = state->input;

    if (key != OPTION_FROM && key != OPTION_TO)
        return ARGP_ERR_UNKNOWN;
    if (!time_bound_parse(key == OPTION_FROM ? &range->from : &range->to, text))
        options_refuse("%s: '%s' isn't a time such as 03:12, '2026-12-25 03:12:30', -10m or +30s",
                       key == OPTION_FROM ? "--from" : "--to", text);
    return 0;
}

const struct argp range_argp = {.options = options, .parser = parse_option};
