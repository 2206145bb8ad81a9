#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#undef fail

#include "analysis/compare_functions.h"
#include "analysis/compare_runs.h"

#define MAX_PAIRS 30

struct bench {
    struct layout *layout;
    struct compare_runs_goal goal;
    struct run_comparison *comparison;
    struct failure failure;
};

static void bench_open(struct bench *bench, const char *gates, int direction)
{
    *bench = (struct bench){layout_new(), .goal = {.confidence = 0.95, .precision = 0.01}};
    struct core_kind *kind = layout_add_kind(bench->layout, "cpu");

    kind->cycles = layout_add_counter(bench->layout, "cycles", 1, false);
    kind->instructions = layout_add_counter(bench->layout, "instructions", 1, false);
    layout_add_event(bench->layout, "cycles", NULL);
    layout_add_event(bench->layout, "instructions", NULL);
    if (gates)
        assert_int_equal(
            compare_runs_goal_add_gates(&bench->goal, gates, direction, &bench->failure), 0);
    assert_int_equal(
        compare_runs_new(&bench->comparison, bench->layout, &bench->goal, &bench->failure), 0);
}

static void bench_close(struct bench *bench)
{
    compare_runs_free(bench->comparison);
    compare_runs_goal_release(&bench->goal);
    layout_free(bench->layout);
}

static double jitter(double size)
{
    return 1 + size * (drand48() + drand48() - 1);
}

static void add_run(struct bench *bench, enum side side, double ns, double instructions,
                    uint64_t running_ns)
{
    struct snapshot *run = snapshot_new(bench->layout);

    run->total->usage.cpu_ns = (uint64_t)(ns * jitter(0.01));
    run->total->readings[0] = (struct reading){(uint64_t)(ns * jitter(0.01)), 1000, 1000, 0, 0};
    run->total->readings[1] = (struct reading){(uint64_t)instructions, 1000, running_ns, 0, 0};
    runs_add(bench->comparison->runs[side], run, (uint64_t)ns);
    snapshot_free(run);
}

/* Runs as compare does, on a machine that slows by 0.4% a run, until the answer is clear. */
static void race(struct bench *bench, double more_work, double noise)
{
    double slowness = 1;

    while (bench->comparison->pairs < MAX_PAIRS && !compare_runs_is_clear(bench->comparison)) {
        enum side first = drand48() < 0.5 ? OLD : NEW;

        for (int turn = 0; turn < SIDES; turn++) {
            enum side side = (first + turn) % SIDES;
            double work = 1e9 * (side == NEW ? 1 + more_work : 1);

            slowness *= 1.004;
            add_run(bench, side, work * slowness * jitter(noise), work * jitter(0.001), 1000);
        }
        assert_int_equal(compare_runs_add_pair(bench->comparison, first, &bench->failure), 0);
    }
    assert_int_equal(compare_runs_close_gates(bench->comparison, &bench->failure), 0);
}

static void no_metric_of_equal_commands_differs_more_often_than_allowed(void **state)
{
    int trials = 100, alarms = 0;

    (void)state;
    srand48(1);
    for (int trial = 0; trial < trials; trial++) {
        struct bench bench;
        bool alarm = false;

        bench_open(&bench, NULL, 0);
        race(&bench, 0, 0.02);
        assert_float_equal(bench.comparison->risk * 5, 0.05, 1e-6);
        for (size_t i = 0; i < bench.comparison->change_count; i++)
            alarm |= bench.comparison->changes[i].verdict > VERDICT_NO_DIFFERENCE;
        alarms += alarm;
        bench_close(&bench);
    }
    assert_in_range(alarms, 0, trials / 20);
}

static void gates_follow_the_evidence(void **state)
{
    static const struct {
        const char *gate;
        int direction;
        double more_work, noise;
        enum gate_state state;
    } cases[] = {
        {"instructions=0.5", 1, 0.01, 0.02, GATE_TRIPPED},
        {"instructions=2", 1, 0.01, 0.02, GATE_PASSED},
        {"instructions=0.5", 1, -0.01, 0.02, GATE_PASSED},
        {"instructions=0.5", -1, -0.01, 0.02, GATE_TRIPPED},
        {"instructions=0.5", -1, 0.01, 0.02, GATE_PASSED},
        {"time=1", 1, 0, 0.3, GATE_UNDECIDED},
        /* Surely slower and most likely past the limit, though the interval includes it. */
        {"time=25", 1, 0.3, 0.2, GATE_TRIPPED},
    };

    (void)state;
    srand48(1);
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        struct bench bench;

        bench_open(&bench, cases[i].gate, cases[i].direction);
        race(&bench, cases[i].more_work, cases[i].noise);
        assert_int_equal(bench.goal.gates[0].state, cases[i].state);
        assert_int_equal(bench.comparison->pairs < MAX_PAIRS, cases[i].noise < 0.1);
        bench_close(&bench);
    }
}

static void a_gate_fails_when_the_runs_lose_its_counter(void **state)
{
    (void)state;
    for (uint64_t running_ns = 0; running_ns <= 500; running_ns += 500) {
        struct bench bench;

        bench_open(&bench, "instructions=1", 1);
        do {
            add_run(&bench, OLD, 1e9, 1e9, 1000);
            add_run(&bench, NEW, 1e9, 1e6 * (double)running_ns, running_ns);
            assert_false(compare_runs_is_clear(bench.comparison));
            assert_in_range(bench.comparison->pairs, 0, MAX_PAIRS);
        } while (!compare_runs_add_pair(bench.comparison, OLD, &bench.failure));
        assert_non_null(strstr(bench.failure.message, "can't be checked"));
        bench_close(&bench);
    }
}

static void a_rise_from_zero_trips_any_gate(void **state)
{
    struct bench bench;

    (void)state;
    bench_open(&bench, "major_faults=1000,migrations=0", 1);
    while (!compare_runs_is_clear(bench.comparison)) {
        struct snapshot *run = snapshot_new(bench.layout);

        for (enum side side = OLD; side < SIDES; side++) {
            run->total->usage.major_faults = side == NEW;
            runs_add(bench.comparison->runs[side], run, 1000);
        }
        snapshot_free(run);
        assert_int_equal(compare_runs_add_pair(bench.comparison, OLD, &bench.failure), 0);
        assert_in_range(bench.comparison->pairs, 1, MAX_PAIRS);
    }
    assert_int_equal(bench.goal.gates[0].state, GATE_TRIPPED);
    assert_int_equal(bench.goal.gates[1].state, GATE_PASSED);
    bench_close(&bench);
}

static void add_samples(struct profile *profile, const char *path, const char *name,
                        uint64_t samples)
{
    const struct profile_function *function =
        profile_add_function(profile, profile_add_binary(profile, BINARY_FILE, path, ""), name);

    profile_add_sample(
        profile, profile_add_thread(profile, &(struct identity){0}),
        profile_add_stack(profile, NULL, profile_add_location(profile, function, 0, 0)),
        &(struct profile_weight){.samples = samples, .period = 1000 * samples});
}

static void functions_match_across_binaries_and_allow_for_sampling(void **state)
{
    struct profile *profiles[SIDES] = {profile_new(), profile_new()};

    (void)state;
    add_samples(profiles[OLD], "/old", "parse", 500);
    add_samples(profiles[OLD], "/old", "hash", 500);
    add_samples(profiles[NEW], "/new", "parse", 1040);
    add_samples(profiles[NEW], "/new", "hash", 400);
    add_samples(profiles[NEW], "/new", "stray", 2);
    struct function_comparisons all = compare_functions(profiles, (double[]){1, 0.5}, 0.95);

    assert_int_equal(all.count, 3);
    assert_string_equal(all.entries[0].function->name, "hash");
    assert_float_equal(all.entries[0].change.centre, -0.3, 1e-6);
    assert_int_equal(verdict_of(all.entries[0].change), VERDICT_LOWER);
    assert_int_equal(verdict_of(all.entries[1].change), VERDICT_NO_DIFFERENCE);
    assert_int_equal(verdict_of(all.entries[2].change), VERDICT_NO_DIFFERENCE);
    free(all.entries);
    profile_free(profiles[OLD]);
    profile_free(profiles[NEW]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_metric_of_equal_commands_differs_more_often_than_allowed),
        cmocka_unit_test(gates_follow_the_evidence),
        cmocka_unit_test(a_gate_fails_when_the_runs_lose_its_counter),
        cmocka_unit_test(a_rise_from_zero_trips_any_gate),
        cmocka_unit_test(functions_match_across_binaries_and_allow_for_sampling),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
