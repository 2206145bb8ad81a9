#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "cmd/options/options.h"
#include "metric/metric.h"
#include "metric/rollup.h"

enum {
    OPTION_BY = 0x1100,
    OPTION_PER_THREAD,
    OPTION_SORT,
    OPTION_LIMIT,
    OPTION_COMM,
    OPTION_OUTPUT,
};

static const struct argp_option rows_table[] = {
    {NULL, 0, NULL, 0, "Rows:", 20},
    {"by", OPTION_BY, "KEY,...", 0,
     "What a row is: thread, process, comm, pool, cgroup, container, cpu or user", 0},
    {"per-thread", OPTION_PER_THREAD, NULL, 0, "The same as --by thread", 0},
    {"sort", OPTION_SORT, "COLUMN", 0, "The order of the rows (CPU time)", 0},
    {"limit", OPTION_LIMIT, "N", 0, "Show this many, and sum the rest as 'other'; 0 for all", 0},
    {"comm", OPTION_COMM, "REGEX", 0,
     "Show threads whose name matches, and sum the rest as 'other'", 0},
    {0},
};

static const struct argp_option format_table[] = {
    {NULL, 0, NULL, 0, "Output:", 21},
    {"format", VIEW_OPTION_FORMAT, "FORMAT", 0, NULL, 0},
    {"json", 'j', NULL, 0, "The same as --format json", 0},
    {"field-separator", 'x', "SEP", 0, "CSV with this separator", 0},
    {"output", OPTION_OUTPUT, "FILE", 0, "Write to this file; - for standard output", 0},
    {0},
};

void view_options_init(struct view_options *options)
{
    *options = (struct view_options){
        .print = {.format = format_find("table"), .keys = KEY_PROCESS, .limit = -1}};
}

unsigned view_options_keys(const struct view_options *options)
{
    return options->print.keys | (options->comm ? KEY_COMM : 0);
}

static error_t parse_rows(int key, char *arg, struct argp_state *state)
{
    struct view_options *options = state->input;
    struct failure failure;

    switch (key) {
    case OPTION_BY:
        if (rollup_parse_keys(arg, &options->print.keys, &failure))
            options_refuse("%s", failure.message);
        return 0;
    case OPTION_PER_THREAD:
        options->print.keys = KEY_THREAD;
        return 0;
    case OPTION_SORT:
        options->print.sort = text_trim(arg);
        return 0;
    case OPTION_LIMIT:
        options->print.limit = (long)options_number("--limit", arg, 0, INT_MAX);
        return 0;
    case OPTION_COMM:
        options->comm = arg;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct format *format_named(const char *name, bool or_export)
{
    const struct format *format = format_find(name);

    if (format && (or_export || !format->export))
        return format;
    if (or_export)
        options_refuse("--format takes %s, %s; not '%s'", format_names(false, ", "),
                       format_names(true, ", "), name);
    options_refuse("--format takes %s, not '%s'", format_names(false, " or "), name);
}

error_t view_options_parse_format(struct view_options *options, int key, char *arg)
{
    switch (key) {
    case VIEW_OPTION_FORMAT:
        options->print.format = format_named(arg, options->offers_exports);
        return 0;
    case 'j':
        options->print.format = format_find("json");
        return 0;
    case 'x':
        options->print.format = format_find("csv");
        options->print.separator = strcmp(arg, "\\t") != 0 ? arg : "\t";
        if (!*arg || strpbrk(arg, "\"\r\n"))
            options_refuse("-x takes a separator with no quote or line break in it, such as ';'");
        return 0;
    case OPTION_OUTPUT:
        options->output = arg;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static error_t parse_format(int key, char *arg, struct argp_state *state)
{
    return view_options_parse_format(state->input, key, arg);
}

static char *describe_format(int key, const char *text, void *input)
{
    (void)input;
    return key == VIEW_OPTION_FORMAT ? format_names(false, " or ") : (char *)text;
}

const struct argp rows_argp = {.options = rows_table, .parser = parse_rows};
const struct argp format_argp = {
    .options = format_table, .parser = parse_format, .help_filter = describe_format};

char *view_options_help(int key, const char *text, void *input)
{
    (void)input;
    if (key != ARGP_KEY_HELP_EXTRA)
        return (char *)text;

    char *columns = metric_help();
    char *help = memory_printf("Columns, for --sort and --require:\n%s", columns);

    free(columns);
    return help;
}
