#include <stdlib.h>

#include "analysis/profile_summary.h"
#include "base/memory.h"
#include "view/print/profile.h"
#include "view/print/records.h"
#include "view/print/table.h"

struct listing {
    const struct profile_setup *setup;
    struct binary_summary summary;
    size_t shown;
};

/* `entry` has no binary if it is the sum of several. */
static void add_line(struct table *table, const struct listing *listing,
                     const struct binary_entry *entry, const char *name)
{
    table_add_number(table, UNIT_SHARE, entry->share);
    if (listing->setup->stacks && entry->binary)
        table_add_number(table, UNIT_SHARE, entry->inclusive_share);
    else if (listing->setup->stacks)
        table_add_text(table, "");
    table_add_number(table, UNIT_SHARE, entry->unnamed_share);
    profile_add_amount(table, listing->setup, &entry->self);
    table_add_text(table, name);
}

static void add_other(struct table *table, const struct listing *listing)
{
    char *name = memory_printf("[other: %zu more]", listing->summary.count - listing->shown);
    struct binary_entry other = {0};

    for (size_t i = listing->shown; i < listing->summary.count; i++) {
        profile_weight_add(&other.self, &listing->summary.entries[i].self);
        other.share += listing->summary.entries[i].share;
        other.unnamed_share += listing->summary.entries[i].unnamed_share;
    }
    add_line(table, listing, &other, name);
    free(name);
}

static void write_table(FILE *out, const struct listing *listing)
{
    struct table *table = table_new();

    table_add_column(table, "%SELF", TABLE_RIGHT, 6);
    if (listing->setup->stacks)
        table_add_column(table, "%TOTAL", TABLE_RIGHT, 0);
    table_add_column(table, "%UNNAMED", TABLE_RIGHT, 0);
    profile_add_amount_column(table, listing->setup);
    table_add_column(table, "BINARY", TABLE_LEFT, 0);
    for (size_t i = 0; i < listing->shown; i++)
        add_line(table, listing, &listing->summary.entries[i],
                 listing->summary.entries[i].binary->path);
    if (listing->shown < listing->summary.count)
        add_other(table, listing);
    table_finish(table, out);
}

/* "binary" is the type of a recording's own lines. */
static json_t *binary_record(const struct listing *listing, const struct binary_entry *entry)
{
    const struct profile_binary *binary = entry->binary;
    json_t *line = jsonl_new("binary_total");

    json_object_set_new(line, "binary", jsonl_text(binary->path));
    json_object_set_new(line, "build_id", jsonl_text(*binary->build_id ? binary->build_id : NULL));
    json_object_set_new(line, "samples", jsonl_count(entry->self.samples));
    json_object_set_new(line, "period", jsonl_count(entry->self.period));
    json_object_set_new(line, "share", jsonl_ratio(entry->share));
    if (listing->setup->stacks)
        json_object_set_new(line, "total_share", jsonl_ratio(entry->inclusive_share));
    json_object_set_new(line, "unnamed_share", jsonl_ratio(entry->unnamed_share));
    return line;
}

static void write_records(FILE *out, const struct print_options *options,
                          const struct listing *listing)
{
    static const char *const columns[] = {"binary", "build_id",    "samples",       "period",
                                          "share",  "total_share", "unnamed_share", NULL};
    struct records records = records_start(out, options, columns);

    for (size_t i = 0; i < listing->shown; i++)
        records_write(&records, binary_record(listing, &listing->summary.entries[i]));
}

void profile_print_binaries(FILE *out, const struct profile *profile,
                            const struct print_options *options)
{
    struct listing listing = {&profile->setup,
                              profile_summarize_binaries(profile, options->by_total), 0};

    listing.shown = print_limit(options, PROFILE_TABLE_LIMIT, listing.summary.count);
    if (!options->format->for_people) {
        write_records(out, options, &listing);
    } else {
        profile_print_title(out, "Binaries", &profile->setup, &listing.summary.total);
        if (listing.shown)
            write_table(out, &listing);
    }
    free(listing.summary.entries);
}
