#include "view/print/profile.h"

#include <inttypes.h>

#include "recording/jsonl/profile_lines.h"
#include "recording/jsonl/value.h"
#include "view/print/table.h"

static void write_profile_line(FILE *out, const struct profile *profile)
{
    json_t *line = profile_setup_to_json(profile, "profile");
    uint64_t samples = profile_total(profile).samples, records = 0;

    for (size_t i = 0; i < profile->branches.count; i++)
        records += profile->branches.items[i]->outcomes.count;
    json_object_set_new(line, "samples", jsonl_count(samples));
    if (profile->setup.branches)
        json_object_set_new(line, "branch_records", jsonl_count(records));
    jsonl_write(out, line);
}

void profile_print_losses(FILE *out, const struct profile *profile,
                          const struct print_options *options)
{
    if (options->format->has_context) {
        write_profile_line(out, profile);
        return;
    }
    if (profile->setup.no_counter && options->format->one_table)
        failure_warn(PROFILE_NO_COUNTER);
    else if (profile->setup.no_counter)
        table_print_note(out, PROFILE_NO_COUNTER);
    for (size_t kind = 0; kind < PROFILE_LOSS_KINDS; kind++) {
        uint64_t count = profile_loss(&profile->lost, kind);

        if (count && options->format->one_table)
            failure_warn("%s: %" PRIu64, profile_loss_kinds[kind].words, count);
        else if (count)
            table_print_note(out, "%s: %" PRIu64 ".", profile_loss_kinds[kind].words, count);
    }
}
