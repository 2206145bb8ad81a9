#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/profile_summary.h"
#include "analysis/sampled_counts.h"
#include "base/memory.h"
#include "base/text.h"
#include "view/print/profile.h"
#include "view/print/records.h"
#include "view/print/table.h"

#define NOTABLE_UNNAMED 0.05 /* of the samples */

struct listing {
    const struct profile_setup *setup;
    struct function_summary summary;
    size_t shown;
    struct topdown parts; /* those that the method gives; none unless topdown was sampled */
};

/* Topdown's own events aren't worth a column each. */
static size_t others_shown(const struct listing *listing)
{
    return *listing->setup->topdown.method ? 0 : listing->setup->other_count;
}

static void add_weight_columns(struct table *table, const struct listing *listing)
{
    profile_add_amount_column(table, listing->setup);
    if (listing->summary.total.cycles)
        table_add_column(table, "IPC", TABLE_RIGHT, 5);
    for (size_t i = 0; i < others_shown(listing); i++)
        table_add_column(table, listing->setup->others[i], TABLE_RIGHT, 0);
    for (size_t i = 0; i < listing->parts.part_count; i++)
        table_add_column(table, listing->parts.parts[i].part->heading, TABLE_RIGHT, 0);
    if (listing->parts.part_count)
        table_add_column(table, "MARGIN", TABLE_RIGHT, 0);
}

static void add_weight(struct table *table, const struct listing *listing,
                       const struct profile_weight *weight)
{
    struct sampled_topdown sampled = sampled_topdown(listing->setup, weight);
    double margin = NAN;

    profile_add_amount(table, listing->setup, weight);
    if (listing->summary.total.cycles)
        table_add_value(table, UNIT_RATIO, sampled_ipc(listing->setup, weight));
    for (size_t i = 0; i < others_shown(listing); i++)
        table_add_value(table, UNIT_COUNT, sampled_count(weight, i + 1));
    for (size_t i = 0; i < listing->parts.part_count; i++) {
        table_add_value(table, UNIT_SHARE, sampled_part(&sampled, i));
        margin = sampled.topdown.missing ? NAN : fmax(margin, sampled.margins[i]);
    }
    if (listing->parts.part_count)
        table_add_number(table, UNIT_SHARE, margin);
}

static void note_errors(FILE *out, const struct listing *listing)
{
    char mark = metric_mark((struct value){.flags = FLAG_ESTIMATED});
    const char *no_topdown = listing->parts.missing;
    size_t cycles, instructions;

    if (listing->summary.total.cycles &&
        !profile_setup_find_ipc(listing->setup, &cycles, &instructions))
        table_print_note(out,
                         "%c A function's IPC is approximate: it takes all that the thread "
                         "did since its previous sample.",
                         mark);
    if (others_shown(listing))
        table_print_note(out, "%c From each event's own samples; -j has the errors.", mark);
    else if (listing->parts.part_count)
        table_print_note(
            out,
            "%c From each event's own samples. MARGIN is the widest error of a part, in "
            "points; a function with too few samples has no parts.",
            mark);
    else if (*listing->setup->topdown.method)
        table_print_note(out, "Not measured: topdown: %s", no_topdown);
}

static void add_other(struct table *table, const struct listing *listing)
{
    struct function_entry other = {0};

    for (size_t i = listing->shown; i < listing->summary.count; i++) {
        profile_weight_add(&other.self, &listing->summary.entries[i].self);
        other.share += listing->summary.entries[i].share;
    }
    table_add_number(table, UNIT_SHARE, other.share);
    if (listing->setup->stacks)
        table_add_text(table, "");
    add_weight(table, listing, &other.self);
    table_add_text(table, "");
    table_take_text(table,
                    memory_printf("[other: %zu more]", listing->summary.count - listing->shown));
}

static void note_missing_symbols(FILE *out, const struct function_summary *summary)
{
    double share = 0;

    for (size_t i = 0; i < summary->count; i++) {
        const struct profile_function *function = summary->entries[i].function;

        /* Without a build ID, no debug file can be matched to it. */
        if (*function->binary->build_id && profile_is_unnamed(function))
            share += summary->entries[i].share;
    }
    if (share >= NOTABLE_UNNAMED)
        table_print_note(out,
                         "%.0f%% is in code without symbols. Debug files can still name it: "
                         "install them, give --debug-dir, or set DEBUGINFOD_URLS.",
                         100 * share);
}

static void write_table(FILE *out, const struct listing *listing)
{
    profile_print_title(out, "Functions", listing->setup, &listing->summary.total);
    if (!listing->summary.count)
        return;
    struct table *table = table_new();

    table_add_column(table, "%SELF", TABLE_RIGHT, 6);
    if (listing->setup->stacks)
        table_add_column(table, "%TOTAL", TABLE_RIGHT, 0);
    add_weight_columns(table, listing);
    table_add_column(table, "BINARY", TABLE_LEFT, 0);
    table_add_column(table, "FUNCTION", TABLE_LEFT, 0);
    for (size_t i = 0; i < listing->shown; i++) {
        const struct function_entry *entry = &listing->summary.entries[i];

        table_add_number(table, UNIT_SHARE, entry->share);
        if (listing->setup->stacks)
            table_add_number(table, UNIT_SHARE, entry->inclusive_share);
        add_weight(table, listing, &entry->self);
        table_add_text(table, profile_binary_name(entry->function->binary));
        table_take_text(table, memory_printf("%s%s", entry->function->name,
                                             profile_function_remark(entry->function)));
    }
    if (listing->shown < listing->summary.count)
        add_other(table, listing);
    table_finish(table, out);
    note_missing_symbols(out, &listing->summary);
    note_errors(out, listing);
}

static void add_counts(json_t *line, const struct profile_setup *setup,
                       const struct profile_weight *weight)
{
    for (size_t event = 0; setup->other_count && event <= setup->other_count; event++) {
        char *name = text_utf8(profile_setup_event(setup, event));
        struct value count = sampled_count(weight, event);

        json_object_set_new(jsonl_add_object(line, "counts"), name, jsonl_amount(count.number));
        json_object_set_new(jsonl_add_object(line, "error"), name, jsonl_ratio(count.error));
        free(name);
    }
}

static void add_topdown(json_t *line, const struct profile_setup *setup,
                        const struct profile_weight *weight)
{
    struct sampled_topdown sampled = sampled_topdown(setup, weight);

    if (*setup->topdown.method && sampled.topdown.missing) {
        json_object_set_new(line, "topdown", json_null());
        json_object_set_new(jsonl_add_object(line, "missing"), "topdown",
                            jsonl_text(sampled.topdown.missing));
    }
    for (size_t i = 0; i < sampled.topdown.part_count; i++) {
        const struct part_value *part = &sampled.topdown.parts[i];

        json_object_set_new(jsonl_add_object(line, "topdown"), part->part->name,
                            jsonl_ratio(part->value));
        json_object_set_new(jsonl_add_object(line, "margin"), part->part->name,
                            jsonl_ratio(sampled.margins[i]));
    }
}

static json_t *function_record(const struct listing *listing, const struct function_entry *entry)
{
    const struct profile_binary *binary = entry->function->binary;
    json_t *line = jsonl_new("function");
    json_t *flags = json_array();
    struct value ipc = sampled_ipc(listing->setup, &entry->self);

    if (!ipc.missing || listing->setup->other_count)
        json_array_append_new(flags, json_string("estimated"));
    if (entry->function->identity.inlined)
        json_array_append_new(flags, json_string("inlined"));
    json_object_set_new(line, "function", jsonl_text(entry->function->name));
    json_object_set_new(line, "binary", jsonl_text(binary->path));
    json_object_set_new(line, "build_id", jsonl_text(*binary->build_id ? binary->build_id : NULL));
    json_object_set_new(line, "samples", jsonl_count(entry->self.samples));
    json_object_set_new(line, "period", jsonl_count(entry->self.period));
    json_object_set_new(line, "share", jsonl_ratio(entry->share));
    if (listing->setup->stacks)
        json_object_set_new(line, "total_share", jsonl_ratio(entry->inclusive_share));
    json_object_set_new(line, "ipc", ipc.missing ? json_null() : jsonl_ratio(ipc.number));
    json_object_set_new(line, "flags", flags);
    json_object_set_new(line, "missing",
                        ipc.missing ? json_pack("{ss}", "ipc", ipc.missing) : json_object());
    add_counts(line, listing->setup, &entry->self);
    if (ipc.error > 0)
        json_object_set_new(jsonl_add_object(line, "error"), "ipc", jsonl_ratio(ipc.error));
    add_topdown(line, listing->setup, &entry->self);
    return line;
}

static void write_records(FILE *out, const struct print_options *options,
                          const struct listing *listing)
{
    static const char *const usual[] = {"function", "binary",      "build_id", "samples", "period",
                                        "share",    "total_share", "ipc",      "flags"};
    char *added[PROFILE_MAX_EVENTS + 2 * PART_COUNT];
    const char *columns[ARRAY_SIZE(usual) + ARRAY_SIZE(added) + 1] = {0};
    size_t count = 0;

    for (size_t i = 0; i < listing->setup->other_count; i++)
        added[count++] = memory_printf("counts.%s", listing->setup->others[i]);
    for (size_t i = 0; i < listing->parts.part_count; i++) {
        added[count++] = memory_printf("topdown.%s", listing->parts.parts[i].part->name);
        added[count++] = memory_printf("margin.%s", listing->parts.parts[i].part->name);
    }
    memcpy(mempcpy(columns, usual, sizeof(usual)), added, count * sizeof(*added));
    struct records records = records_start(out, options, columns);

    for (size_t i = 0; i < listing->shown; i++)
        records_write(&records, function_record(listing, &listing->summary.entries[i]));
    while (count)
        free(added[--count]);
}

void profile_print_functions(FILE *out, const struct profile *profile,
                             const struct print_options *options)
{
    struct listing listing = {&profile->setup, .summary = profile_summarize_functions(profile)};

    listing.parts = sampled_topdown(listing.setup, &listing.summary.total).topdown;
    if (options->by_total)
        profile_sort_by_total(&listing.summary);
    listing.shown = print_limit(options, PROFILE_TABLE_LIMIT, listing.summary.count);
    if (options->format->for_people)
        write_table(out, &listing);
    else
        write_records(out, options, &listing);
    free(listing.summary.entries);
}
