#include "arch/cpu.h"
#include "base/memory.h"
#include "metric/columns.h"
#include "metric/require.h"
#include "recording/jsonl/lines.h"

#include "made_rows.h"

#include <string.h>

#include <stdlib.h>

#define MISSES_EVENT 2

static struct layout *layout;
static struct snapshot *snapshot;
static struct row *row;
static struct measures measures;

static void start(size_t kinds)
{
    layout = made_layout(kinds);
    snapshot = made_snapshot(layout, 1);
    row = made_thread(snapshot, 10, 10, "work", 1000);
    if (kinds)
        made_counts(row, 0, 2000000000, 1.5);
}

static int finish(void **state)
{
    (void)state;
    snapshot_free(snapshot);
    layout_free(layout);
    return 0;
}

static struct value column(const char *name)
{
    struct metric_table *table = metric_table_new(layout, KEY_PROCESS);

    measure_row(&measures, layout, row, NS_PER_S);
    assert_non_null(metric_find(table, name));
    struct value value = metric_value(metric_find(table, name), &measures);

    metric_table_free(table);
    return value;
}

static void assert_value(const char *name, double number, unsigned flags)
{
    struct value value = column(name);

    assert_null(value.missing);
    assert_float_equal(value.number, number, 1e-6);
    assert_int_equal(value.flags, flags);
}

static void whole_counts_are_exact(void **state)
{
    (void)state;
    start(1);
    assert_value("ipc", 1.5, 0);
    assert_value("retiring", 0.375, 0);
    assert_value("Backend-Bound", 0.475, 0);
    assert_value("%cpu", 100, 0);
    assert_value("voluntary_switches", 9, 0);
    assert_int_equal(measures.flags, 0);
}

static void time_that_was_never_split_is_not_zero_user_time(void **state)
{
    (void)state;
    start(0);
    assert_value("system_ns", 0, 0);
    row->usage.user_ns = 0;
    assert_non_null(column("user_ns").missing);
    assert_non_null(column("system_ns").missing);
}

static void assert_columns_for(const struct method *method)
{
    struct layout *counted = layout_new();
    struct core_kind *kind = layout_add_kind(counted, "cpu");
    size_t levels[2] = {0};

    kind->cycles = layout_add_counter(counted, "cycles", 1, false);
    kind->instructions = layout_add_counter(counted, "instructions", 1, false);
    for (const struct method_event *event = method->events; event->name; event++)
        layout_add_counter(counted, event->name, 1, false);
    kind->topdown = (struct topdown_setup){.width = 6, .level = 2};
    snprintf(kind->topdown.method, sizeof(kind->topdown.method), "%s", method->name);
    struct metric_table *table = metric_table_new(counted, KEY_PROCESS);

    for (size_t i = 0; i < table->count; i++)
        if (table->metrics[i].part && !table->metrics[i].missing)
            levels[table->metrics[i].level > 1]++;
    if (!levels[0] || (method_deepest_level(method) == 2 && !levels[1]))
        fail_msg("%s has %zu and %zu columns", method->name, levels[0], levels[1]);
    metric_table_free(table);
    layout_free(counted);
}

static void every_method_has_columns_for_its_levels(void **state)
{
    (void)state;
    for (const struct cpu_model *model = NULL; (model = cpu_model_next(model));)
        for (const struct method *const *method = model->methods; *method; method++)
            assert_columns_for(*method);
}

static void a_rotating_counter_is_scaled_and_marks_nothing_else(void **state)
{
    double coverage;

    (void)state;
    start(1);
    row->readings[MADE_MISSES].running_ns /= 4;
    assert_value("cache-misses", 4000, FLAG_SCALED);
    measure_event(layout, row, MISSES_EVENT, &coverage);
    assert_float_equal(coverage, 0.25, 0);
    assert_value("ipc", 1.5, 0);
    assert_value("retiring", 0.375, 0);
    assert_int_equal(measures.flags, FLAG_SCALED);
}

static void topdown_from_a_rotating_counter_is_scaled(void **state)
{
    (void)state;
    start(1);
    layout->kinds[0].counters[MADE_RETIRED].rotates = true;
    row->readings[MADE_RETIRED].running_ns /= 2;
    row->readings[MADE_RETIRED].count /= 2;
    assert_value("retiring", 0.375, FLAG_SCALED);
}

static void a_counter_that_never_ran_is_not_measured(void **state)
{
    (void)state;
    start(1);
    row->readings[MADE_MISSES] = (struct reading){.enabled_ns = NS_PER_S};
    assert_contains(column("cache-misses").missing, "turn");
    row->readings[MADE_INSTRUCTIONS] = (struct reading){.enabled_ns = NS_PER_S};
    assert_contains(column("ipc").missing, "never ran");
    assert_value("cycles", 2e9, 0);
}

static void a_pinned_counter_with_a_gap_is_partial_and_unscaled(void **state)
{
    (void)state;
    start(1);
    row->readings[MADE_CYCLES].running_ns /= 2;
    assert_value("cycles", 2e9, FLAG_PARTIAL);
    assert_int_equal(column("ipc").flags, FLAG_PARTIAL);
    assert_value("cpu_ns", 1e9, 0);
    row->flags = FLAG_PARTIAL;
    assert_value("cpu_ns", 1e9, FLAG_PARTIAL);
}

static void stop_halfway(enum made_counter counter)
{
    row->readings[counter].count /= 2;
    row->readings[counter].running_ns /= 2;
}

static void a_counter_that_stopped_alone_gives_its_slots_to_no_other_part(void **state)
{
    (void)state;
    start(1);
    stop_halfway(MADE_FETCH_BUBBLES);
    assert_value("backend_bound", 0.475, FLAG_PARTIAL);
    stop_halfway(MADE_INSTRUCTIONS);
    assert_value("ipc", 1.5, FLAG_PARTIAL);
    row->readings[MADE_FETCH_BUBBLES] = (struct reading){.enabled_ns = NS_PER_S};
    assert_non_null(column("backend_bound").missing);
}

static void a_gap_in_every_counter_leaves_a_rotating_part_as_it_was(void **state)
{
    (void)state;
    start(1);
    layout->kinds[0].counters[MADE_FETCH_BUBBLES].rotates = true;
    double whole = column("frontend_bound").number;

    for (size_t c = 0; c < layout->kinds[0].counter_count; c++)
        stop_halfway(c);
    assert_value("frontend_bound", whole, FLAG_PARTIAL | FLAG_SCALED);
}

static void a_spinning_task_with_395_instructions_is_implausible(void **state)
{
    (void)state;
    start(1);
    row->readings[MADE_INSTRUCTIONS].count = 395;
    assert_int_equal(column("ipc").flags, FLAG_IMPLAUSIBLE);
    assert_int_equal(measures.flags, FLAG_IMPLAUSIBLE);

    /* The same is ordinary for a task that lives in the kernel, when only user mode counts. */
    layout->kinds[0].counters[MADE_CYCLES].no_kernel = true;
    row->usage.user_ns = 0;
    assert_int_equal(column("ipc").flags, 0);
}

static void a_filter_on_cycles_explains_a_low_count_however_it_is_spelled(void **state)
{
    static const struct {
        const char *name;
        unsigned flags;
    } cases[] = {{"cycles:u", 0}, {"cpu/cycles/u", 0}, {"cpu/cpu-cycles/", FLAG_IMPLAUSIBLE}};

    (void)state;
    start(1);
    row->readings[MADE_INSTRUCTIONS].count = 395;
    row->usage.user_ns = 0;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char *text = memory_printf(
            "{\"version\":1,\"pmus\":[{\"name\":\"cpu\",\"counters\":[{\"name\":\"%s\"},"
            "{\"name\":\"instructions\"}],\"cycles\":\"%s\",\"instructions\":\"instructions\"}]}",
            cases[i].name, cases[i].name);
        struct node_parser *parser = node_parser_new();
        const struct node *header;
        struct layout *recorded;
        struct failure failure;
        unsigned keys;

        assert_int_equal(node_parse(parser, text, strlen(text), &header, &failure), 0);
        assert_int_equal(header_line_read(header, &recorded, &keys, &failure), 0);
        measure_row(&measures, recorded, row, NS_PER_S);
        assert_int_equal(measures.ipc.flags, cases[i].flags);
        layout_free(recorded);
        node_parser_free(parser);
        free(text);
    }
}

static void more_slots_retired_than_there_were_is_invalid_and_not_clamped(void **state)
{
    (void)state;
    start(1);
    made_counts(row, 0, 2000000000, 4 * 1.51);
    assert_value("retiring", 1.51, FLAG_INVALID);
    assert_int_equal(measures.flags, FLAG_INVALID);
}

static void an_estimate_has_two_deviations_of_error(void **state)
{
    (void)state;
    start(1);
    row->flags = FLAG_ESTIMATED;
    row->readings[MADE_CYCLES].variance = 3e7 * 3e7;
    row->readings[MADE_INSTRUCTIONS].variance = 6e7 * 6e7;
    assert_float_equal(column("cycles").error, 0.03, 1e-6);
    assert_float_equal(column("ipc").error, 0.05, 1e-6);
    assert_value("ipc", 1.5, FLAG_ESTIMATED);
    assert_value("cpu_ns", 1e9, 0);
}

static void slots_of_two_kinds_are_never_added(void **state)
{
    struct failure failure;

    (void)state;
    start(2);
    assert_value("retiring", 0.375, 0);
    assert_non_null(column("cpu_atom.ipc").missing);
    made_counts(row, 1, 1000000000, 0.6);
    assert_value("ipc", 1.2, 0);
    assert_value("cpu_core.ipc", 1.5, 0);
    assert_value("cpu_atom.retiring", 0.15, 0);
    assert_contains(column("retiring").missing, "several kinds");
    assert_int_equal(require_metrics("topdown", layout, row, &failure), 0);

    row->readings[MADE_COUNTERS + MADE_CYCLES] = (struct reading){.enabled_ns = NS_PER_S};
    assert_value("ipc", 1.5, FLAG_PARTIAL);
}

static void require_gives_the_reason(void **state)
{
    struct failure failure;

    (void)state;
    start(0);
    assert_int_equal(require_metrics(" Wait , cpu_ns,", layout, NULL, &failure), 0);
    assert_int_equal(require_metrics("wait,IPC", layout, NULL, &failure), -ENODATA);
    assert_contains(failure.message, "no PMU");
    assert_int_equal(require_metrics("memory_bound", layout, NULL, &failure), -ENODATA);
    assert_int_equal(require_metrics("ipx", layout, NULL, &failure), -EINVAL);
    assert_true(failure.usage);
}

static void require_looks_at_what_was_counted(void **state)
{
    struct failure failure;

    (void)state;
    start(1);
    assert_int_equal(require_metrics("ipc,topdown,cache-misses", layout, row, &failure), 0);
    row->readings[MADE_CYCLES] = (struct reading){.enabled_ns = NS_PER_S};
    assert_int_equal(require_metrics("ipc", layout, row, &failure), -ENODATA);
}

static void require_refuses_counts_that_no_core_gives(void **state)
{
    struct failure failure;

    (void)state;
    start(1);
    row->readings[MADE_INSTRUCTIONS].count = 395;
    assert_int_equal(require_metrics("cpu_ns", layout, row, &failure), 0);
    for (const char **name = (const char *[]){"ipc", "cycles", "instructions", "topdown", NULL};
         *name; name++) {
        assert_int_equal(require_metrics(*name, layout, row, &failure), -ENODATA);
        assert_contains(failure.message, "distrust the PMU");
    }
}

static void cells_round_into_the_next_unit(void **state)
{
    static const struct {
        enum metric_unit unit;
        double number;
        const char *text;
    } cases[] = {
        {UNIT_COUNT, 99999, "99999"},  {UNIT_COUNT, 999499, "999k"}, {UNIT_COUNT, 999500, "1.00M"},
        {UNIT_COUNT, 1.8e19, "18.0E"}, {UNIT_COUNT, 2.5, "2.50"},    {UNIT_NS, 0, "0"},
        {UNIT_NS, 999.6e6, "1.00s"},   {UNIT_NS, 12.34e6, "12.3ms"}, {UNIT_NS, 3.6e12, "60.0min"},
        {UNIT_SHARE, 0.382, "38.2"},   {UNIT_RATIO, 0.5, "0.50"},
    };
    char cell[METRIC_CELL_SIZE];

    (void)state;
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
        assert_string_equal(
            metric_format(cell, cases[i].unit, (struct value){.number = cases[i].number}),
            cases[i].text);
}

static void one_column_of_a_row_is_what_measuring_the_whole_row_gives(void **state)
{
    (void)state;
    start(1);
    struct metric_table *table = metric_table_new(layout, KEY_PROCESS);

    for (int implausible = 0; implausible < 2; implausible++) {
        made_counts(row, 0, implausible ? 400 : 2000000000, 1.5);
        measure_row(&measures, layout, row, NS_PER_S);
        assert_int_equal(!!(measures.flags & FLAG_IMPLAUSIBLE), implausible);
        for (size_t i = 0; i < table->count; i++) {
            struct value whole = metric_value(&table->metrics[i], &measures);
            struct value alone = metric_of_row(&table->metrics[i], layout, row, NS_PER_S);

            assert_true(alone.number == whole.number);
            assert_int_equal(alone.flags, whole.flags);
            assert_ptr_equal(alone.missing, whole.missing);
        }
    }
    metric_table_free(table);
}

static void every_member_of_usage_is_stored_by_one_column(void **state)
{
    size_t columns[sizeof(struct usage) / sizeof(uint64_t)] = {0};

    (void)state;
    for (const struct metric *metric = plain_metrics; metric->name; metric++)
        if (metric->traits & TRAIT_STORED)
            columns[metric->index / sizeof(uint64_t)]++;
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
        assert_int_equal(columns[i], 1);
}

#define TEST(name) cmocka_unit_test_teardown(name, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(whole_counts_are_exact),
        TEST(time_that_was_never_split_is_not_zero_user_time),
        cmocka_unit_test(every_method_has_columns_for_its_levels),
        TEST(a_rotating_counter_is_scaled_and_marks_nothing_else),
        TEST(topdown_from_a_rotating_counter_is_scaled),
        TEST(a_counter_that_never_ran_is_not_measured),
        TEST(a_pinned_counter_with_a_gap_is_partial_and_unscaled),
        TEST(a_counter_that_stopped_alone_gives_its_slots_to_no_other_part),
        TEST(a_gap_in_every_counter_leaves_a_rotating_part_as_it_was),
        TEST(a_spinning_task_with_395_instructions_is_implausible),
        TEST(a_filter_on_cycles_explains_a_low_count_however_it_is_spelled),
        TEST(more_slots_retired_than_there_were_is_invalid_and_not_clamped),
        TEST(an_estimate_has_two_deviations_of_error),
        TEST(slots_of_two_kinds_are_never_added),
        TEST(one_column_of_a_row_is_what_measuring_the_whole_row_gives),
        cmocka_unit_test(every_member_of_usage_is_stored_by_one_column),
        TEST(require_gives_the_reason),
        TEST(require_looks_at_what_was_counted),
        TEST(require_refuses_counts_that_no_core_gives),
        cmocka_unit_test(cells_round_into_the_next_unit),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
