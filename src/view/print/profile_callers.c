#include <stdlib.h>
#include <string.h>

#include "analysis/callers.h"
#include "analysis/profile_summary.h"
#include "base/memory.h"
#include "view/print/profile.h"
#include "view/print/records.h"
#include "view/print/table.h"

#define TABLE_FUNCTIONS 5
/* Among several functions, longer paths under this share would bury the ones that matter. */
#define LEAST_SHARE 0.01
#define SHORTEST_FOLD 4 /* lines */

struct listing {
    struct callers *callers;
    struct callers_request request;
    struct function_summary summary;
    size_t shown;
};

/* A line, and the lone callers that follow it to the end of its path with the same shares. */
struct tail {
    const struct caller_line *line;
    size_t length; /* without `line`; 0 if the path parts again, or loses samples */
};

static bool is_named(const struct profile_function *function, const char *name)
{
    return !strcmp(function->name, name) || !strcmp(function->identity.plain, name);
}

/* An exact name hides the longer ones that contain it. */
static void keep_named(struct function_summary *summary, const char *name)
{
    bool exact = false;
    size_t kept = 0;

    for (size_t i = 0; i < summary->count; i++)
        exact |= is_named(summary->entries[i].function, name);
    for (size_t i = 0; i < summary->count; i++) {
        const struct profile_function *function = summary->entries[i].function;

        if (exact ? is_named(function, name) : strcasestr(function->name, name) != NULL)
            summary->entries[kept++] = summary->entries[i];
    }
    summary->count = kept;
}

bool profile_has_function(const struct profile *profile, const char *name)
{
    struct function_summary summary = profile_summarize_functions(profile);

    keep_named(&summary, name);
    free(summary.entries);
    return summary.count;
}

static void add_line(struct table *table, const struct caller_line *line)
{
    table_add_number(table, UNIT_SHARE, line->share);
    table_add_number(table, UNIT_SHARE, line->total_share);
    table_add_text(table, line->function ? profile_binary_name(line->function->binary) : "");
    table_take_text(table, caller_line_text(line));
}

static struct tail tail_of(const struct caller_tree *tree, const struct caller_line *line)
{
    const struct caller_line *next = line + 1, *end = tree->lines + tree->count;

    while (next < end && !next->opens && next->function && next->total_share == line->total_share)
        next++;
    bool ends = next == end || (next->opens && next->level <= line->level);

    return (struct tail){line, ends ? next - line - 1 : 0};
}

static bool is_repeat(struct tail tail, struct tail earlier)
{
    if (tail.length < SHORTEST_FOLD || tail.length != earlier.length)
        return false;
    for (size_t i = 1; i <= tail.length; i++)
        if (tail.line[i].function != earlier.line[i].function)
            return false;
    return true;
}

/* Most paths end alike, in a program's way from its start to its main loop. `latest` has each
 * function's tail where it was last shown. Returns whether any line is of an inlined function. */
static bool add_tree(struct table *table, const struct caller_tree *tree, struct tail *latest)
{
    bool has_inlined = false;

    for (const struct caller_line *line = tree->lines; line < tree->lines + tree->count; line++) {
        add_line(table, line);
        if (!line->function)
            continue;
        struct tail tail = tail_of(tree, line);

        has_inlined |= line->function->identity.inlined;
        if (!is_repeat(tail, latest[line->function->index])) {
            latest[line->function->index] = tail;
            continue;
        }
        line += tail.length;
        for (size_t cell = 0; cell < 3; cell++)
            table_add_text(table, "");
        table_take_text(table, caller_line_repeat_text(line, tail.length));
    }
    return has_inlined;
}

static void write_table(FILE *out, const struct listing *listing, size_t function_count)
{
    static const char *const headings[] = {"%SELF", "%TOTAL", "BINARY", "FUNCTION <- CALLER"};
    struct caller_tree *trees = memory_new(listing->shown, sizeof(*trees));
    struct tail *latest = memory_new(function_count, sizeof(*latest));
    struct table *table = table_new();
    bool has_inlined = false;

    for (size_t i = 0; i < 4; i++)
        table_add_column(table, headings[i], i < 2 ? TABLE_RIGHT : TABLE_LEFT, 6);
    for (size_t i = 0; i < listing->shown; i++) {
        trees[i] =
            callers_of(listing->callers, listing->summary.entries[i].function, &listing->request);
        for (size_t cell = 0; i && cell < 4; cell++)
            table_add_text(table, "");
        has_inlined |= add_tree(table, &trees[i], latest);
    }
    table_finish(table, out);
    if (has_inlined)
        table_print_note(out, "%%SELF leaves out what is inlined in a function, unless you give "
                              "--no-inline.");
    if (listing->shown < listing->summary.count)
        table_print_note(out, "For the other %zu, use --limit or --function.",
                         listing->summary.count - listing->shown);
    for (size_t i = 0; i < listing->shown; i++)
        free(trees[i].lines);
    free(trees);
    free(latest);
}

static json_t *caller_record(const struct profile_function *function,
                             const struct caller_line *caller)
{
    json_t *line = jsonl_new("caller");

    json_object_set_new(line, "function", jsonl_text(function->name));
    json_object_set_new(line, "binary", jsonl_text(function->binary->path));
    json_object_set_new(line, "inlined", json_boolean(function->identity.inlined));
    json_object_set_new(line, "caller", jsonl_text(caller->function->name));
    json_object_set_new(line, "caller_binary", jsonl_text(caller->function->binary->path));
    json_object_set_new(line, "caller_inlined", json_boolean(caller->function->identity.inlined));
    json_object_set_new(line, "share", jsonl_ratio(caller->share));
    json_object_set_new(line, "total_share", jsonl_ratio(caller->total_share));
    return line;
}

static void write_records(FILE *out, const struct print_options *options,
                          const struct listing *listing)
{
    static const char *const columns[] = {"function", "binary",        "inlined",
                                          "caller",   "caller_binary", "caller_inlined",
                                          "share",    "total_share",   NULL};
    struct records records = records_start(out, options, columns);

    for (size_t i = 0; i < listing->shown; i++) {
        const struct profile_function *function = listing->summary.entries[i].function;
        struct caller_tree tree = callers_of(listing->callers, function, &listing->request);

        for (size_t line = 1; line < tree.count; line++)
            records_write(&records, caller_record(function, &tree.lines[line]));
        free(tree.lines);
    }
}

void profile_print_callers(FILE *out, const struct profile *profile,
                           const struct print_options *options)
{
    struct listing listing = {
        .callers = callers_new(profile),
        .request = {.by_total = options->by_total || options->function,
                    .direct_only = !options->format->for_people,
                    .least_share = options->function ? 0 : LEAST_SHARE},
        .summary = profile_summarize_functions(profile),
    };

    if (options->function)
        keep_named(&listing.summary, options->function);
    if (listing.request.by_total)
        profile_sort_by_total(&listing.summary);
    listing.shown = print_limit(options, TABLE_FUNCTIONS, listing.summary.count);
    if (!options->format->for_people) {
        write_records(out, options, &listing);
    } else {
        /* Functions that only call others are in the trees above them already. */
        while (!listing.request.by_total && listing.shown &&
               !listing.summary.entries[listing.shown - 1].self.samples)
            listing.shown--;
        profile_print_title(out, "Callers", &profile->setup, &listing.summary.total);
        if (listing.shown)
            write_table(out, &listing, profile->functions.count);
    }
    free(listing.summary.entries);
    callers_free(listing.callers);
}
