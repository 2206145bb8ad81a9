#include "view/serve/promql.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "metric/formula.h"
#include "view/serve/series.h"

#define MAX_LENGTH 16384
#define WINDOW "[5m]"
/* A series for every row, which turns a number into one for each. */
#define ZERO "0 * rate(bpfpmu_cpu_seconds_total" WINDOW ")"

struct query {
    FILE *out;
    const struct layout *layout;
    const char *pmu;
};

/* $A, $B and $C are the operands. $a and $b are the same, but series even if they are numbers. */
static const char *const templates[EXPRESSION_KINDS] = {
    [EXPRESSION_MIN] = "(($A + $B - abs($a - $B)) / 2)",
    [EXPRESSION_MAX] = "(($A + $B + abs($a - $B)) / 2)",
    [EXPRESSION_RATIO] = "($A / ($b != 0) or 0 * $b)",
    [EXPRESSION_OR] = "(($A != bool 0) + ($B != bool 0) > bool 0)",
    [EXPRESSION_XOR] = "(($A != bool 0) != bool ($B != bool 0))",
    [EXPRESSION_AND] = "(($A != bool 0) * ($B != bool 0))",
    [EXPRESSION_LESS] = "($A < bool $B)",
    [EXPRESSION_GREATER] = "($A > bool $B)",
    [EXPRESSION_ADD] = "($A + $B)",
    [EXPRESSION_SUBTRACT] = "($A - $B)",
    [EXPRESSION_MULTIPLY] = "($A * $B)",
    [EXPRESSION_DIVIDE] = "($A / $B)",
    [EXPRESSION_REMAINDER] = "($A % $B)",
    [EXPRESSION_IF] = "($B + 0 * ($a != 0) or $C + 0 * ($a == 0))",
};

/* Counts become rates, so the duration is a second. */
static void print_name(const struct query *query, const char *name)
{
    const struct metric *column = formula_column(name);

    if (layout_has_event(query->layout, name)) {
        fprintf(query->out, "sum without (event, pmu) (rate(bpfpmu_events_total{event=\"%s\"",
                name);
        if (query->pmu)
            fprintf(query->out, ",pmu=\"%s\"", query->pmu);
        fputs("}" WINDOW "))", query->out);
    } else if (column) {
        char *series = series_name_of_column(column);

        fprintf(query->out, "(%srate(bpfpmu_%s" WINDOW "))",
                column->unit == UNIT_NS ? "1e9 * " : "", series);
        free(series);
    } else {
        fputs("(1 + " ZERO ")", query->out);
    }
}

static bool is_any(const char *name, const void *unused)
{
    (void)unused;
    return name;
}

static void print(const struct query *query, const struct expression *node, bool as_series)
{
    if (ftell(query->out) > MAX_LENGTH)
        return;
    if (as_series && !expression_find(node, is_any, NULL)) {
        fputs("(" ZERO " + ", query->out);
        print(query, node, false);
        fputc(')', query->out);
    } else if (node->name) {
        print_name(query, node->name);
    } else if (node->kind == EXPRESSION_NUMBER) {
        fprintf(query->out, "%.15g", node->number);
    } else {
        for (const char *at = templates[node->kind]; *at; at++) {
            if (*at != '$') {
                fputc(*at, query->out);
                continue;
            }
            at++;
            print(query, node->operands[tolower(*at) - 'a'], islower(*at));
        }
    }
}

char *promql_of_formula(const struct layout *layout, const struct expression *formula,
                        const char *pmu)
{
    char *text;
    size_t length;
    struct query query = {memory_check(open_memstream(&text, &length)), layout, pmu};

    print(&query, formula, true);
    fclose(query.out);
    if (length <= MAX_LENGTH)
        return text;
    free(text);
    return NULL;
}
