/* Simulated turns over work with known counts, measured as rows. */
#include "metric/measure.h"

#include "made_rows.h"

#include <math.h>
#include <stdlib.h>

#define TURN_NS 4e6
#define STEP_NS 2e5 /* a turn is a whole number of these */
#define CYCLES_PER_NS 2
#define GROUPS 3
#define RUNS 400

/* The row runs at `duty` of the steps, and is in the second of two phases for `share` of each
 * period. Its steps are dealt to `threads`, which are then pooled. */
struct work {
    const char *name;
    double ms, period_ms, share, duty;
    unsigned threads;
    double widest; /* the mean error of a count that would still be of use */
};

static const int group_of[MADE_COUNTERS] = {
    [MADE_CYCLES] = -1, [MADE_INSTRUCTIONS] = -1, [MADE_SLOTS] = -1, [MADE_ISSUED] = 0,
    [MADE_RETIRED] = 0, [MADE_FETCH_BUBBLES] = 1, [MADE_MISSES] = 2};
static const double per_cycle[2][MADE_COUNTERS] = {{1, 2, 1, 2.6, 2.4, 0.6, 0.001},
                                                   {1, 0.25, 1, 0.8, 0.6, 0.2, 0.004}};

static struct layout *layout;
static unsigned short seed[3];

static int start(void **state)
{
    (void)state;
    layout = made_layout(1);
    for (size_t c = 0; c < MADE_COUNTERS; c++)
        layout->kinds[0].counters[c].rotates = group_of[c] >= 0;
    seed[0] = seed[1] = seed[2] = 1;
    return 0;
}

static int finish(void **state)
{
    (void)state;
    layout_free(layout);
    return 0;
}

/* With a `group` of -1, every counter sees it. */
static void add_slice(struct row *row, double ns, int phase, int group)
{
    row->usage.cpu_ns += (uint64_t)ns;
    for (size_t c = 0; c < MADE_COUNTERS; c++) {
        struct reading *reading = &row->readings[c];
        double count = round(ns * CYCLES_PER_NS * per_cycle[phase][c]);

        reading->enabled_ns += (uint64_t)ns;
        if (group >= 0 && group_of[c] >= 0 && group_of[c] != group)
            continue;
        reading->count += (uint64_t)count;
        reading->running_ns += (uint64_t)ns;
        reading->squares += count * count / ns;
    }
}

/* A slice that has a turn to itself. */
static void add_piece(struct row *row, double ns, int group)
{
    row->tasks = 1;
    add_slice(row, ns, 0, group);
    row->pieces.own += ns * ns;
    row->pieces.shared += ns * ns;
}

/* Groups are drawn independently, which is less even than the collector's order. */
static void simulate(const struct work *work, struct row *row, struct row *truth)
{
    double now = erand48(seed) * work->period_ms * 1e6, end = now + work->ms * 1e6;

    row->tasks = work->threads;
    while (now < end) {
        double turn_end = now + TURN_NS * (0.5 + erand48(seed)), piece = 0;
        int group = (int)(nrand48(seed) % GROUPS);

        for (; now < turn_end; now += STEP_NS) {
            int phase = fmod(now / 1e6, work->period_ms) < work->share * work->period_ms;

            if (erand48(seed) >= work->duty)
                continue;
            add_slice(row, STEP_NS, phase, group);
            add_slice(truth, STEP_NS, phase, -1);
            piece += STEP_NS;
        }
        row->pieces.own += piece * fmax(piece / work->threads, STEP_NS);
        row->pieces.shared += piece * piece;
    }
}

struct score {
    unsigned measured, covered;
    double errors, bias;
};

static void score_add(struct score *score, struct value value, double reach, struct value truth)
{
    if (value.missing)
        return;
    assert_int_equal(value.flags & ~FLAG_INVALID, FLAG_SCALED);
    score->measured++;
    score->covered += fabs(value.number - truth.number) <= reach;
    score->errors += value.error;
    score->bias += value.number / truth.number - 1;
}

static void check_work(const struct work *work)
{
    struct score counts = {0}, parts = {0};

    for (int run = 0; run < RUNS; run++) {
        struct row *row = row_new(layout, ROW_TASK), *truth = row_new(layout, ROW_TASK);
        struct measures got, known;

        simulate(work, row, truth);
        for (size_t c = MADE_ISSUED; c < MADE_COUNTERS; c++) {
            struct value value = measure_counter(layout, row, 0, c);

            score_add(&counts, value, value.error * value.number,
                      measure_counter(layout, truth, 0, c));
        }
        measure_row(&got, layout, row, NS_PER_S);
        measure_row(&known, layout, truth, NS_PER_S);
        for (size_t i = 0; i < known.topdown->topdown.part_count; i++) {
            const struct part *which = known.topdown->topdown.parts[i].part;
            struct value part = measure_part(&got, 0, which);

            score_add(&parts, part, part.margin, measure_part(&known, 0, which));
        }
        free(row);
        free(truth);
    }
    if (counts.measured < 3 * RUNS || parts.measured < 2 * RUNS ||
        counts.covered < 0.9 * counts.measured || parts.covered < 0.9 * parts.measured ||
        counts.errors > work->widest * counts.measured ||
        fabs(counts.bias) > 0.02 * counts.measured)
        fail_msg("%s: %u of %u counts and %u of %u parts covered; mean error %.3f, bias %.3f",
                 work->name, counts.covered, counts.measured, parts.covered, parts.measured,
                 counts.errors / counts.measured, counts.bias / counts.measured);
}

static void errors_cover_the_truth_and_are_no_wider_than_need_be(void **state)
{
    static const struct work works[] = {
        {"steady", 1000, 1, 0, 1, 1, 0.04},
        {"steady and brief", 100, 1, 0, 1, 1, 0.4},
        {"phases as long as a turn", 1000, 9, 0.5, 1, 1, 0.2},
        {"long phases", 1000, 300, 0.5, 1, 1, 0.2},
        {"long phases and few turns", 100, 70, 0.5, 1, 1, 0.7},
        {"a rare phase", 500, 500, 0.02, 1, 1, 0.15},
        {"a rare fast phase", 500, 500, 0.95, 1, 1, 0.2},
        {"light work", 1000, 50, 0.5, 0.03, 1, 0.3},
        {"threads that share their turns", 1000, 50, 0.5, 1, 20, 0.2},
    };

    (void)state;
    for (size_t i = 0; i < sizeof(works) / sizeof(*works); i++)
        check_work(&works[i]);
}

static struct value misses_of(struct row *row)
{
    struct value value = measure_counter(layout, row, 0, MADE_MISSES);

    free(row);
    return value;
}

static struct row *row_of_turns(unsigned seen, double seen_ns, unsigned missed, double missed_ns)
{
    struct row *row = row_new(layout, ROW_TASK);

    for (unsigned i = 0; i < seen; i++)
        add_piece(row, seen_ns, group_of[MADE_MISSES]);
    for (unsigned i = 0; i < missed; i++)
        add_piece(row, missed_ns, group_of[MADE_ISSUED]);
    return row;
}

static void too_few_turns_are_not_measured(void **state)
{
    (void)state;
    assert_contains(misses_of(row_of_turns(3, TURN_NS, 3, TURN_NS)).missing, "too few turns");
    assert_null(misses_of(row_of_turns(5, TURN_NS, 5, TURN_NS)).missing);
}

static void many_slivers_do_not_stand_for_long_runs(void **state)
{
    (void)state;
    assert_non_null(misses_of(row_of_turns(50, 5000, 50, TURN_NS)).missing);
    assert_non_null(misses_of(row_of_turns(50, 5000, 1, TURN_NS)).missing);
}

static void one_turn_is_enough_for_nearly_all_of_the_time(void **state)
{
    struct value nearly = misses_of(row_of_turns(1, TURN_NS, 1, TURN_NS / 100));
    struct value all = misses_of(row_of_turns(1, TURN_NS, 0, 0));

    (void)state;
    assert_int_equal(nearly.flags, FLAG_SCALED);
    assert_true(nearly.error > 0.005 && nearly.error < 0.02);
    assert_true(!all.missing && !all.flags && all.error == 0);
}

static void short_tasks_are_measured_together(void **state)
{
    struct row *sum = row_new(layout, ROW_TOTAL);

    (void)state;
    for (unsigned i = 0; i < 300; i++) {
        struct row *row = row_of_turns(i % 3 == 0, 1e6, i % 3 != 0, 1e6);

        row_add(sum, row, layout);
        sum->tasks++;
        free(row);
    }
    struct value value = misses_of(sum);

    assert_float_equal(value.number, 300 * 2000, 0);
    assert_true(value.error > 0 && value.error < 0.03);
}

static void topdown_is_missing_with_one_of_its_inputs(void **state)
{
    struct row *row = row_of_turns(20, TURN_NS, 20, TURN_NS);
    struct measures measures;

    (void)state;
    add_piece(row, TURN_NS, group_of[MADE_FETCH_BUBBLES]);
    measure_row(&measures, layout, row, NS_PER_S);
    assert_non_null(measure_part(&measures, 0, &part_tree[PART_BACKEND_BOUND]).missing);
    assert_true(!measures.ipc.missing && !measures.ipc.flags);
    free(row);
}

static void every_format_gives_the_error(void **state)
{
    static const struct {
        const char *format;
        const char *parts[2];
    } cases[] = {
        {"table", {"(scaled ±2.6% from 33%)", "60.0*"}},
        {"json", {"\"error\":{\"cache-misses\":0.020", "\"margin\":{\"retiring\":0.012"}},
        {"csv", {" cache-misses=0.0201,", ",retiring=0.012 bad_speculation=0.025 "}},
    };
    struct snapshot *snapshot = made_snapshot(layout, 1);
    struct row *row = made_thread(snapshot, 10, 10, "work", 0);

    (void)state;
    for (int turn = 0; turn < 300; turn++)
        add_piece(row, TURN_NS, turn % GROUPS);
    made_total(snapshot);
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        char *text =
            made_print(snapshot, (struct print_options){.format = format_find(cases[i].format)});

        assert_contains(text, cases[i].parts[0]);
        assert_contains(text, cases[i].parts[1]);
        assert_lacks(text, "estimated");
        free(text);
    }
    snapshot_free(snapshot);
}

#define SCALING_TEST(test) cmocka_unit_test_setup_teardown(test, start, finish)

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCALING_TEST(errors_cover_the_truth_and_are_no_wider_than_need_be),
        SCALING_TEST(too_few_turns_are_not_measured),
        SCALING_TEST(many_slivers_do_not_stand_for_long_runs),
        SCALING_TEST(one_turn_is_enough_for_nearly_all_of_the_time),
        SCALING_TEST(short_tasks_are_measured_together),
        SCALING_TEST(topdown_is_missing_with_one_of_its_inputs),
        SCALING_TEST(every_format_gives_the_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
