#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/profile_summary.h"
#include "base/memory.h"
#include "view/print/profile.h"
#include "view/print/records.h"
#include "view/print/table.h"

#define NO_PREDICTIONS "this CPU's branch records don't tell mispredicts"
#define NO_CYCLES "these branch records have no cycle count"
#define ADDRESS_SIZE 19
/* Of the first name in a table, which would push the second off the line. */
#define NAME_COLUMNS 40

static bool tells_mispredicts(const struct profile_outcomes *outcomes)
{
    return outcomes->mispredicts || outcomes->predicted;
}

static double mean_cycles(const struct profile_outcomes *outcomes)
{
    return outcomes->timed ? (double)outcomes->cycles / (double)outcomes->timed : NAN;
}

static const char *address_text(char text[ADDRESS_SIZE], const struct profile_location *location)
{
    snprintf(text, ADDRESS_SIZE, "0x%" PRIx64, location->address);
    return text;
}

static void add_end(struct table *table, const struct profile_location *location, int columns)
{
    const struct profile_function *function = location->function;
    bool named = !profile_is_unnamed(function);
    const char *name = named ? function->name : profile_binary_name(function->binary);

    table_take_text(table, memory_printf("0x%" PRIx64 " %.*s%s", location->address, columns, name,
                                         strlen(name) > (size_t)columns ? "..." : ""));
}

static void write_table(FILE *out, const struct branch_summary *summary, size_t shown)
{
    struct table *table = table_new();
    bool mispredicts = tells_mispredicts(&summary->total);

    table_add_column(table, "%ALL", TABLE_RIGHT, 6);
    table_add_column(table, "COUNT", TABLE_RIGHT, 0);
    if (mispredicts) {
        table_add_column(table, "MISSED", TABLE_RIGHT, 0);
        table_add_column(table, "%MISSED", TABLE_RIGHT, 0);
    }
    if (summary->total.timed)
        table_add_column(table, "CYCLES", TABLE_RIGHT, 0);
    table_add_column(table, "FROM", TABLE_LEFT, 0);
    table_add_column(table, "TO", TABLE_LEFT, 0);
    for (const struct branch_entry *entry = summary->entries; entry < summary->entries + shown;
         entry++) {
        const struct profile_outcomes *outcomes = &entry->outcomes;
        double missed = tells_mispredicts(outcomes) ? (double)outcomes->mispredicts : NAN;

        table_add_number(table, UNIT_SHARE, entry->share);
        table_add_number(table, UNIT_COUNT, (double)outcomes->count);
        if (mispredicts) {
            table_add_number(table, UNIT_COUNT, missed);
            table_add_number(table, UNIT_SHARE, missed / (double)outcomes->count);
        }
        if (summary->total.timed)
            table_add_number(table, UNIT_RATIO, mean_cycles(outcomes));
        add_end(table, entry->from, NAME_COLUMNS);
        add_end(table, entry->to, PROFILE_MAX_NAME);
    }
    table_finish(table, out);
}

static void write_by_mispredicts(FILE *out, const struct profile *profile,
                                 const struct print_options *options)
{
    struct branch_summary summary = profile_summarize_branches(profile, BRANCHES_BY_MISPREDICTS);
    size_t missed = 0;

    while (missed < summary.count && summary.entries[missed].outcomes.mispredicts)
        missed++;
    fputc('\n', out);
    if (tells_mispredicts(&summary.total))
        table_print_note(out, "Branches by mispredicts: %" PRIu64 " of those records (%.1f%%)",
                         summary.total.mispredicts,
                         100.0 * (double)summary.total.mispredicts / (double)summary.total.count);
    else
        table_print_note(out, "No branches by mispredicts: " NO_PREDICTIONS ".");
    if (missed)
        write_table(out, &summary, print_limit(options, PROFILE_TABLE_LIMIT, missed));
    free(summary.entries);
}

static json_t *branch_record(const struct branch_entry *entry)
{
    const struct profile_outcomes *outcomes = &entry->outcomes;
    json_t *line = jsonl_new("branch");
    char address[ADDRESS_SIZE];

    json_object_set_new(line, "from", jsonl_text(address_text(address, entry->from)));
    json_object_set_new(line, "to", jsonl_text(address_text(address, entry->to)));
    json_object_set_new(line, "from_function", jsonl_text(entry->from->function->name));
    json_object_set_new(line, "to_function", jsonl_text(entry->to->function->name));
    json_object_set_new(line, "from_binary", jsonl_text(entry->from->function->binary->path));
    json_object_set_new(line, "to_binary", jsonl_text(entry->to->function->binary->path));
    json_object_set_new(line, "count", jsonl_count(outcomes->count));
    json_object_set_new(line, "share", jsonl_ratio(entry->share));
    json_object_set_new(line, "mispredicts",
                        tells_mispredicts(outcomes) ? jsonl_count(outcomes->mispredicts)
                                                    : json_null());
    json_object_set_new(line, "mean_cycles",
                        outcomes->timed ? jsonl_ratio(mean_cycles(outcomes)) : json_null());
    json_object_set_new(line, "missing",
                        json_pack("{ss* ss*}", "mispredicts",
                                  tells_mispredicts(outcomes) ? NULL : NO_PREDICTIONS,
                                  "mean_cycles", outcomes->timed ? NULL : NO_CYCLES));
    return line;
}

void profile_print_branches(FILE *out, const struct profile *profile,
                            const struct print_options *options)
{
    static const char *const columns[] = {
        "from",  "to",    "from_function", "to_function", "from_binary", "to_binary",
        "count", "share", "mispredicts",   "mean_cycles", NULL};
    struct branch_summary summary = profile_summarize_branches(profile, BRANCHES_BY_COUNT);
    size_t shown = print_limit(options, PROFILE_TABLE_LIMIT, summary.count);

    if (!options->format->for_people) {
        struct records records = records_start(out, options, columns);

        for (size_t i = 0; i < shown; i++)
            records_write(&records, branch_record(&summary.entries[i]));
    } else if (summary.total.count) {
        table_print_note(out, "Branches by count: %" PRIu64 " records of %zu taken branches",
                         summary.total.count, summary.count);
        write_table(out, &summary, shown);
        write_by_mispredicts(out, profile, options);
    } else {
        table_print_note(out, "Branches: the CPU gave no records for these tasks.");
    }
    free(summary.entries);
}
