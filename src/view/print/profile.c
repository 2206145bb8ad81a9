#include "view/print/profile.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/unnamed_code.h"
#include "base/memory.h"
#include "recording/jsonl/profile_lines.h"
#include "recording/jsonl/value.h"
#include "view/print/table.h"

static json_t *unnamed_to_json(const struct profile *profile)
{
    struct unnamed_code *unnamed = unnamed_code_new();
    json_t *causes = json_object();

    unnamed_code_add(unnamed, profile);
    for (enum name_gap cause = GAP_NONE + 1; cause < NAME_GAPS; cause++) {
        uint64_t samples = unnamed_code_share(unnamed, cause).samples;

        if (samples)
            json_object_set_new(causes, name_gap_kinds[cause].key, jsonl_count(samples));
    }
    unnamed_code_free(unnamed);
    return causes;
}

static void explain_unnamed(FILE *out, const struct profile *profile, bool as_warnings)
{
    struct unnamed_code *unnamed = unnamed_code_new();

    unnamed_code_add(unnamed, profile);
    for (enum name_gap cause = GAP_NONE; cause < NAME_GAPS; cause++) {
        char *text = unnamed_code_explain(unnamed, cause);

        if (text && as_warnings)
            failure_warn("%s", text);
        else if (text)
            table_print_note(out, "%s.", text);
        free(text);
    }
    unnamed_code_free(unnamed);
}

void profile_print_title(FILE *out, const char *title, const struct profile_setup *setup,
                         const struct profile_weight *total)
{
    uint64_t samples = total->samples;
    char time[METRIC_CELL_SIZE];

    if (profile_is_off_cpu(setup)) {
        table_print_note(out, "%s: %s off the CPU", title, metric_format_ns(time, total->period));
        return;
    }
    char *rate = setup->period ? memory_printf("with a period of %" PRIu64, setup->period)
                               : memory_printf("at %" PRIu64 " Hz", setup->frequency);

    table_print_note(out, "%s: %" PRIu64 " sample%s of %s %s%s", title, samples,
                     samples == 1 ? "" : "s", setup->event, rate,
                     samples ? "" : ". Record for longer, or sample more often.");
    free(rate);
}

void profile_add_amount_column(struct table *table, const struct profile_setup *setup)
{
    table_add_column(table, profile_is_off_cpu(setup) ? "TIME" : "SAMPLES", TABLE_RIGHT, 0);
}

void profile_add_amount(struct table *table, const struct profile_setup *setup,
                        const struct profile_weight *weight)
{
    if (profile_is_off_cpu(setup))
        table_add_number(table, UNIT_NS, (double)weight->period);
    else
        table_add_number(table, UNIT_COUNT, (double)weight->samples);
}

static void add_endings(json_t *line, const struct profile *profile, uint64_t samples)
{
    uint64_t endings[ENDINGS];
    bool known = profile->setup.unwound;

    profile_count_endings(profile, endings);
    json_object_set_new(line, "whole_share",
                        known && samples ? jsonl_ratio(profile_whole_share(profile)) : json_null());
    json_object_set_new(line, "cut_stacks", jsonl_count(endings[ENDING_CUT]));
    json_object_set_new(line, "broken_stacks",
                        known ? jsonl_count(endings[ENDING_BROKEN]) : json_null());
}

static void note_endings(FILE *out, const struct profile *profile)
{
    uint64_t endings[ENDINGS];

    profile_count_endings(profile, endings);
    uint64_t whole = endings[ENDING_WHOLE], others = endings[ENDING_CUT] + endings[ENDING_BROKEN];
    /* Rounded down, so that 100 means all. */
    double percent = floor(1000 * profile_whole_share(profile)) / 10;

    if (endings[ENDING_UNKNOWN])
        table_print_note(out, "These stacks weren't unwound by table, so callers may be missing.");
    else if (others)
        table_print_note(out,
                         "Whole stacks: %.1f%%. Of the other samples, %" PRIu64 " are [cut] at a "
                         "limit, and %" PRIu64 " [broken] at code whose caller can't be found.",
                         percent, endings[ENDING_CUT], endings[ENDING_BROKEN]);
    else if (whole)
        table_print_note(out, "Whole stacks: 100%%.");
}

static void write_profile_line(FILE *out, const struct profile *profile)
{
    json_t *line = profile_setup_to_json(profile, "profile");
    uint64_t samples = profile_total(profile).samples, records = 0;

    for (size_t i = 0; i < profile->branches.count; i++)
        records += profile->branches.items[i]->outcomes.count;
    json_object_set_new(line, "samples", jsonl_count(samples));
    if (profile->setup.stacks)
        add_endings(line, profile, samples);
    if (profile->setup.branches)
        json_object_set_new(line, "branch_records", jsonl_count(records));
    json_object_set_new(line, "unnamed", unnamed_to_json(profile));
    jsonl_write(out, line);
}

void profile_print_losses(FILE *out, const struct profile *profile,
                          const struct print_options *options)
{
    if (options->format->has_context) {
        write_profile_line(out, profile);
        return;
    }
    if (profile->setup.stacks && !options->format->one_table)
        note_endings(out, profile);
    if (profile->setup.no_counter && options->format->one_table)
        failure_warn(PROFILE_NO_COUNTER);
    else if (profile->setup.no_counter)
        table_print_note(out, PROFILE_NO_COUNTER);
    explain_unnamed(out, profile, options->format->one_table);
    for (size_t kind = 0; kind < PROFILE_LOSS_KINDS; kind++) {
        uint64_t count = profile_loss(&profile->lost, kind);

        if (count && options->format->one_table)
            failure_warn("%s: %" PRIu64, profile_loss_kinds[kind].words, count);
        else if (count)
            table_print_note(out, "%s: %" PRIu64 ".", profile_loss_kinds[kind].words, count);
    }
}
