/* Made-up readings, through the tally and out as a Prometheus page. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/duration.h"
#include "base/memory.h"
#include "view/serve/prometheus.h"

#define MS NS_PER_MS
#define CYCLES "bpfpmu_cycles_total{container_id=\"a\"}"
#define MISSES "bpfpmu_events_total{event=\"misses\",container_id=\"a\"}"
#define COVERAGE "bpfpmu_coverage_ratio{event=\"misses\",container_id=\"a\"}"

#define READINGS(...)                           \
    (const struct reading[LAYOUT_MAX_COUNTERS]) \
    {                                           \
        __VA_ARGS__                             \
    }
#define SCALED(number, enabled, running)                                    \
    {                                                                       \
        .count = (number), .enabled_ns = (enabled), .running_ns = (running) \
    }
#define EXACT(number) SCALED(number, MS, MS)

struct fixture {
    struct layout *layout;
    struct counters *counters;
    double piece_ns; /* how long a row runs in each turn */
};

static int set_up(void **state)
{
    struct fixture *fixture = *state = memory_new(1, sizeof(*fixture));

    fixture->layout = layout_new();
    fixture->piece_ns = MS / 50.0;
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;

    counters_free(fixture->counters);
    layout_free(fixture->layout);
    free(fixture);
    return 0;
}

/* Cycles, instructions, and then the counters in `names`, up to a NULL. */
static void add_kind(struct fixture *fixture, const char *name, const char *method, bool rotate,
                     const char *const *names)
{
    struct core_kind *kind = layout_add_kind(fixture->layout, name);

    kind->cycles = layout_add_counter(fixture->layout, "cycles", 1, false);
    kind->instructions = layout_add_counter(fixture->layout, "instructions", 1, false);
    for (; *names; names++)
        layout_add_counter(fixture->layout, *names, 1, rotate);
    snprintf(kind->topdown.method, sizeof(kind->topdown.method), "%s", method);
    kind->topdown.level = 1;
}

static void add_rotating_misses(struct fixture *fixture)
{
    add_kind(fixture, "cpu", "", true, (const char *[]){"misses", NULL});
    layout_add_event(fixture->layout, "misses", NULL);
}

static void add_slots(struct fixture *fixture, const char *name)
{
    add_kind(fixture, name, "intel-total-slots", false,
             (const char *[]){"topdown-total-slots", "topdown-slots-issued",
                              "topdown-slots-retired", "topdown-fetch-bubbles",
                              "topdown-recovery-bubbles", NULL});
}

static void run_as(struct fixture *fixture, struct identity who, const struct reading *readings)
{
    struct snapshot *snapshot = snapshot_new(fixture->layout);
    struct row *row = row_new(fixture->layout, ROW_TASK);

    if (!fixture->counters)
        fixture->counters = counters_new(fixture->layout, KEY_CONTAINER, 2);
    row->who = who;
    row->usage.cpu_ns = MS;
    row->pieces.shared = fixture->piece_ns * MS;
    memcpy(row->readings, readings, fixture->layout->reading_count * sizeof(*readings));
    snapshot->interval_ns = NS_PER_S;
    snapshot_add_row(snapshot, row);
    counters_add(fixture->counters, snapshot);
    snapshot_free(snapshot);
}

static void run(struct fixture *fixture, const char *id, const struct reading *readings)
{
    run_as(fixture, (struct identity){.container_id = id}, readings);
}

/* NaN if the page hasn't the series. */
static double scrape(const struct fixture *fixture, const char *series)
{
    struct evbuffer *page = evbuffer_new();
    char *start = memory_printf("\n%s ", series);

    prometheus_write(page, fixture->counters, NULL);
    evbuffer_add(page, "", 1);
    const char *line = strstr((const char *)evbuffer_pullup(page, -1), start);
    double value = line ? strtod(line + strlen(start), NULL) : NAN;

    assert_true(!line || isfinite(value));
    free(start);
    evbuffer_free(page);
    return value;
}

#define assert_sample(series, expected) \
    assert_true(fabs(scrape(*state, series) - (expected)) < 1e-6)
#define assert_absent(series) assert_true(isnan(scrape(*state, series)))

static void each_interval_is_scaled_by_its_own_coverage(void **state)
{
    add_rotating_misses(*state);
    run(*state, "a", READINGS(EXACT(10), EXACT(10), SCALED(1000, 4 * MS, MS)));
    assert_sample(MISSES, 4000);
    assert_sample(COVERAGE, 0.25);
    assert_sample("bpfpmu_flagged_cpu_seconds_total{flag=\"scaled\",container_id=\"a\"}", 0.001);
    /* Scaling the sums instead would fall to 1,616. */
    run(*state, "a", READINGS(EXACT(10), EXACT(10), SCALED(10, 4 * MS, 4 * MS)));
    assert_sample(MISSES, 4010);
    assert_sample(COVERAGE, 1);
}

static void time_that_missed_a_turn_is_scaled_with_the_next(void **state)
{
    add_rotating_misses(*state);
    run(*state, "a", READINGS(EXACT(10), EXACT(10), SCALED(0, MS, 0)));
    assert_sample(CYCLES, 10);
    assert_absent(MISSES);
    run(*state, "a", READINGS(EXACT(10), EXACT(10), EXACT(500)));
    assert_sample(CYCLES, 20);
    assert_sample(MISSES, 1000);
}

static void intervals_with_too_few_turns_add_up_without_bias(void **state)
{
    struct fixture *fixture = *state;
    unsigned seed = 1;
    double truth = 0;

    add_rotating_misses(fixture);
    fixture->piece_ns = MS;
    for (int i = 0; i < 6000; i++) {
        uint64_t count = rand_r(&seed) % 2 ? 100 : 900;
        bool seen = rand_r(&seed) % 3 == 0;

        truth += (double)count;
        run(fixture, "a", READINGS(EXACT(1), EXACT(1), SCALED(seen * count, MS, seen * MS)));
    }
    assert_float_equal((scrape(fixture, MISSES) / truth), 1, 0.04);
}

static void a_counter_that_never_runs_has_no_series(void **state)
{
    add_rotating_misses(*state);
    for (int i = 0; i < 5; i++)
        run(*state, "a", READINGS(EXACT(10), SCALED(0, MS, 0), SCALED(0, MS, 0)));
    assert_absent(MISSES);
    assert_absent(CYCLES);
    assert_sample(COVERAGE, 0);
}

static void no_counter_falls_whatever_the_coverage(void **state)
{
    unsigned seed = 1;
    double before = 0;

    add_rotating_misses(*state);
    run(*state, "a", READINGS(EXACT(1), EXACT(1), EXACT(0)));
    for (int i = 0; i < 300; i++) {
        uint64_t enabled = rand_r(&seed) % 50 * MS, running = enabled * (rand_r(&seed) % 4) / 3;
        uint64_t count = running ? (uint64_t)rand_r(&seed) << rand_r(&seed) % 28 : 0;

        run(*state, "a", READINGS(EXACT(1), EXACT(1), SCALED(count, enabled, running)));
        double now = scrape(*state, MISSES);

        assert_true(now >= before);
        before = now;
    }
}

#define SLOTS(labels) "bpfpmu_topdown_slots_total{" labels ",container_id=\"a\"}"
#define HEALTHY_SLOTS \
    EXACT(250), EXACT(400), EXACT(1000), EXACT(500), EXACT(400), EXACT(200), EXACT(0)

static void topdown_is_in_slots_and_leaves_out_what_is_invalid(void **state)
{
    add_slots(*state, "cpu");
    run(*state, "a", READINGS(HEALTHY_SLOTS));
    run(*state, "a",
        READINGS(EXACT(250), EXACT(400), EXACT(1000), EXACT(1510), EXACT(1510), EXACT(0),
                 EXACT(0)));
    run(*state, "a", READINGS(HEALTHY_SLOTS));
    assert_sample(SLOTS("category=\"retiring\""), 800);
    assert_sample(SLOTS("category=\"bad_speculation\""), 200);
    assert_sample(SLOTS("category=\"frontend_bound\""), 400);
    assert_sample(SLOTS("category=\"backend_bound\""), 600);
    assert_absent(SLOTS("category=\"smt_contention\""));
    assert_sample("bpfpmu_flagged_cpu_seconds_total{flag=\"invalid\",container_id=\"a\"}", 0.001);
}

static void each_kind_of_core_has_its_own_series(void **state)
{
    add_slots(*state, "cpu_core");
    add_slots(*state, "cpu_atom");
    run(*state, "a", READINGS([7] = HEALTHY_SLOTS));
    assert_absent("bpfpmu_cycles_total{pmu=\"cpu_core\",container_id=\"a\"}");
    run(*state, "a", READINGS(HEALTHY_SLOTS, HEALTHY_SLOTS));
    assert_sample("bpfpmu_cycles_total{pmu=\"cpu_core\",container_id=\"a\"}", 250);
    assert_sample("bpfpmu_instructions_total{pmu=\"cpu_atom\",container_id=\"a\"}", 800);
    assert_sample(SLOTS("pmu=\"cpu_core\",category=\"retiring\""), 400);
    assert_sample(SLOTS("pmu=\"cpu_atom\",category=\"retiring\""), 800);
    assert_sample("bpfpmu_cpu_seconds_total{container_id=\"a\"}", 0.002);
}

static void a_cpi_stack_is_in_cycles(void **state)
{
    add_kind(*state, "cpu", "power10", false,
             (const char *[]){"pm_disp_stall_cyc", "pm_issue_stall", "pm_exec_stall",
                              "pm_cmpl_stall", NULL});
    run(*state, "a",
        READINGS(EXACT(1000), EXACT(500), EXACT(100), EXACT(200), EXACT(300), EXACT(0)));
    assert_sample("bpfpmu_cpi_stack_cycles_total{category=\"issue_stall\",container_id=\"a\"}",
                  200);
    assert_sample("bpfpmu_cpi_stack_cycles_total{category=\"other\",container_id=\"a\"}", 400);
}

static void stalls_are_in_cycles(void **state)
{
    add_kind(*state, "cpu", "stalls", false,
             (const char *[]){"stalled-cycles-frontend", "stalled-cycles-backend", NULL});
    run(*state, "a", READINGS(EXACT(1000), EXACT(500), EXACT(100), EXACT(700)));
    assert_sample("bpfpmu_stall_cycles_total{category=\"backend\",container_id=\"a\"}", 700);
}

static void a_name_learned_late_keeps_the_count_and_stays(void **state)
{
    add_rotating_misses(*state);
    run(*state, "a", READINGS(EXACT(10), EXACT(10)));
    run_as(*state, (struct identity){.container_id = "a", .container = "db"},
           READINGS(EXACT(10), EXACT(10)));
    run(*state, "a", READINGS(EXACT(10), EXACT(10)));
    assert_absent(CYCLES);
    assert_sample("bpfpmu_cycles_total{container_id=\"a\",container=\"db\"}", 30);
}

static bool only_b_exists(const struct identity *who, void *context)
{
    (void)context;
    return !strcmp(who->container_id, "b");
}

static void an_expired_row_makes_room_for_one_that_was_in_other(void **state)
{
    struct fixture *fixture = *state;

    add_rotating_misses(fixture);
    run(fixture, "a", READINGS(EXACT(1), EXACT(1)));
    run(fixture, "b", READINGS(EXACT(2), EXACT(1)));
    run(fixture, "c", READINGS(EXACT(4), EXACT(1)));
    counters_expire(fixture->counters, 100, 10, only_b_exists, NULL);
    counters_expire(fixture->counters, 109, 10, only_b_exists, NULL);
    assert_sample(CYCLES, 1);
    counters_expire(fixture->counters, 110, 10, only_b_exists, NULL);
    run(fixture, "c", READINGS(EXACT(8), EXACT(1)));
    assert_absent(CYCLES);
    assert_sample("bpfpmu_cycles_total{container_id=\"b\"}", 2);
    assert_sample("bpfpmu_cycles_total{type=\"other\"}", 4);
    assert_sample("bpfpmu_cycles_total{container_id=\"c\"}", 8);
}

#define COUNTERS_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        COUNTERS_TEST(each_interval_is_scaled_by_its_own_coverage),
        COUNTERS_TEST(time_that_missed_a_turn_is_scaled_with_the_next),
        COUNTERS_TEST(intervals_with_too_few_turns_add_up_without_bias),
        COUNTERS_TEST(a_counter_that_never_runs_has_no_series),
        COUNTERS_TEST(no_counter_falls_whatever_the_coverage),
        COUNTERS_TEST(topdown_is_in_slots_and_leaves_out_what_is_invalid),
        COUNTERS_TEST(each_kind_of_core_has_its_own_series),
        COUNTERS_TEST(a_cpi_stack_is_in_cycles),
        COUNTERS_TEST(stalls_are_in_cycles),
        COUNTERS_TEST(a_name_learned_late_keeps_the_count_and_stays),
        COUNTERS_TEST(an_expired_row_makes_room_for_one_that_was_in_other),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
