#include "view/print/outliers.h"

#include "base/memory.h"
#include "base/time_range.h"
#include "recording/jsonl/value.h"
#include "view/print/table.h"

static void add_outlier(struct table *table, const struct outlier *outlier)
{
    char from[TIME_TEXT_SIZE], to[TIME_TEXT_SIZE];
    char value[METRIC_CELL_SIZE], usual[METRIC_CELL_SIZE];
    const char *unit = outlier->unit == UNIT_PERCENT ? "%" : "";

    /* As one word each, to be pasted after --from and --to. */
    time_format(from, outlier->from, true);
    time_format(to, outlier->to, true);
    from[TIME_OF_DAY_OFFSET - 1] = to[TIME_OF_DAY_OFFSET - 1] = 'T';
    table_add_text(table, from);
    table_add_text(table, to);
    metric_format(value, outlier->unit, (struct value){.number = outlier->value});
    metric_format(usual, outlier->unit, (struct value){.number = outlier->usual});
    table_take_text(
        table, memory_printf("%s %s%s, usually %s%s", outlier->words, value, unit, usual, unit));
    table_take_text(table, outlier->pid ? memory_printf("%s (%d)", outlier->comm, outlier->pid)
                                        : memory_strdup(outlier->comm));
}

void outliers_print(FILE *out, const struct outliers *outliers)
{
    struct outlier found[OUTLIER_MAX];
    size_t count = outliers_find(outliers, found);

    if (!count)
        return;
    struct table *table = table_new();

    fputs("\nIntervals that stand out; select one with --from and --to:\n", out);
    table_add_column(table, "FROM", TABLE_LEFT, 0);
    table_add_column(table, "TO", TABLE_LEFT, 0);
    table_add_column(table, "WHAT", TABLE_LEFT, 0);
    table_add_column(table, "ROSE MOST", TABLE_LEFT, 0);
    for (size_t i = 0; i < count; i++)
        add_outlier(table, &found[i]);
    table_finish(table, out);
}

void outliers_print_json(FILE *out, const struct outliers *outliers)
{
    struct outlier found[OUTLIER_MAX];
    size_t count = outliers_find(outliers, found);

    for (const struct outlier *one = found; one < found + count; one++)
        jsonl_write(out, json_pack("{s:s,s:o,s:o,s:s,s:o,s:o,s:o,s:o}", "type", "standout", "from",
                                   jsonl_time(one->from), "to", jsonl_time(one->to), "metric",
                                   one->metric, "value", jsonl_ratio(one->value), "usual",
                                   jsonl_ratio(one->usual), "pid",
                                   one->pid ? json_integer(one->pid) : json_null(), "comm",
                                   jsonl_text(*one->comm ? one->comm : NULL)));
}
