#include <stdlib.h>

#include "analysis/profile_summary.h"
#include "base/memory.h"
#include "view/print/profile.h"
#include "view/print/records.h"
#include "view/print/table.h"

#define NO_IPC "cycles and instructions weren't counted between its samples"
#define NOTABLE_UNNAMED 0.05 /* of the samples */

struct listing {
    const struct profile_setup *setup;
    struct function_summary summary;
    size_t shown;
};

static void add_weight(struct table *table, const struct listing *listing,
                       const struct profile_weight *weight)
{
    table_add_number(table, UNIT_COUNT, (double)weight->samples);
    if (listing->summary.total.cycles)
        table_add_value(table, UNIT_RATIO,
                        (struct value){.number = profile_weight_ipc(weight),
                                       .flags = weight->cycles ? FLAG_ESTIMATED : 0,
                                       .missing = weight->cycles ? NULL : NO_IPC});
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
    profile_print_title(out, "Functions", listing->setup, listing->summary.total.samples);
    if (!listing->summary.count)
        return;
    struct table *table = table_new();

    table_add_column(table, "%SELF", TABLE_RIGHT, 6);
    if (listing->setup->stacks)
        table_add_column(table, "%TOTAL", TABLE_RIGHT, 0);
    table_add_column(table, "SAMPLES", TABLE_RIGHT, 0);
    if (listing->summary.total.cycles)
        table_add_column(table, "IPC", TABLE_RIGHT, 5);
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
    if (listing->summary.total.cycles)
        table_print_note(out,
                         "%c A function's IPC is approximate: it takes all that the thread "
                         "did since its previous sample.",
                         metric_mark((struct value){.flags = FLAG_ESTIMATED}));
}

static json_t *function_record(const struct listing *listing, const struct function_entry *entry)
{
    const struct profile_binary *binary = entry->function->binary;
    json_t *line = jsonl_new("function");
    json_t *flags = json_array();
    bool has_ipc = entry->self.cycles;

    if (has_ipc)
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
    json_object_set_new(line, "ipc",
                        has_ipc ? jsonl_ratio(profile_weight_ipc(&entry->self)) : json_null());
    json_object_set_new(line, "flags", flags);
    json_object_set_new(line, "missing",
                        has_ipc ? json_object() : json_pack("{ss}", "ipc", NO_IPC));
    return line;
}

static void write_records(FILE *out, const struct print_options *options,
                          const struct listing *listing)
{
    static const char *const columns[] = {"function", "binary", "build_id",    "samples",
                                          "period",   "share",  "total_share", "ipc",
                                          "flags",    NULL};
    struct records records = records_start(out, options, columns);

    for (size_t i = 0; i < listing->shown; i++)
        records_write(&records, function_record(listing, &listing->summary.entries[i]));
}

void profile_print_functions(FILE *out, const struct profile *profile,
                             const struct print_options *options)
{
    struct listing listing = {&profile->setup, profile_summarize_functions(profile), 0};

    if (options->by_total)
        profile_sort_by_total(&listing.summary);
    listing.shown = print_limit(options, PROFILE_TABLE_LIMIT, listing.summary.count);
    if (options->format->for_people)
        write_table(out, &listing);
    else
        write_records(out, options, &listing);
    free(listing.summary.entries);
}
