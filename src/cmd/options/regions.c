/* --function and --between. */
#include <string.h>

#include "base/text.h"
#include "cmd/options/options.h"

enum {
    OPTION_FUNCTION = 0x1400,
    OPTION_BETWEEN,
};

static const struct argp_option region_table[] = {
    {NULL, 0, NULL, 0, "Inside a program (each can be repeated):", 12},
    {"function", OPTION_FUNCTION, "BINARY:NAME", 0,
     "Count from this function's entry to its return", 0},
    {"between", OPTION_BETWEEN, "START,END", 0,
     "Count between two USDT probes or functions, as in postgres:query__start,query__done", 0},
    {0},
};

/* The first that is outside C++'s parameters and template arguments, or NULL. */
static char *find_comma(char *text)
{
    for (int depth = 0; *text; text++) {
        depth += (*text == '(' || *text == '<') - (*text == ')' || *text == '>');
        if (*text == ',' && depth <= 0)
            return text;
    }
    return NULL;
}

static struct region_request parse_between(char *text)
{
    char *comma = find_comma(text);

    if (!comma || find_comma(comma + 1))
        options_refuse("--between takes two places, as in ./server:begin,end; not '%s'", text);
    *comma = '\0';
    return (struct region_request){text_trim(text), text_trim(comma + 1)};
}

static error_t parse_region(int key, char *arg, struct argp_state *state)
{
    struct count_options *options = state->input;

    if (key != OPTION_FUNCTION && key != OPTION_BETWEEN)
        return ARGP_ERR_UNKNOWN;
    struct region_request request =
        key == OPTION_BETWEEN ? parse_between(arg) : (struct region_request){text_trim(arg), NULL};

    for (size_t i = 0; i < options->live.region_count; i++)
        if (!strcmp(options->regions[i].start, request.start) &&
            text_equal(options->regions[i].end, request.end))
            return 0;
    if (options->live.region_count == LAYOUT_MAX_REGIONS)
        options_refuse("a run takes at most %d of --function and --between", LAYOUT_MAX_REGIONS);
    options->regions[options->live.region_count++] = request;
    options->live.regions = options->regions;
    return 0;
}

const struct argp regions_argp = {.options = region_table, .parser = parse_region};
