/* Counters that stop during a run, on one made-up CPU. */
#include "collect/count/stuck.h"

#include <stdlib.h>

#include "made_rows.h"
#include "metric/measure.h"

#define NONE_FROZEN MADE_COUNTERS
#define FIRST_CHANNEL 2 /* after the CPU's time and the group's */
#define ROW_CYCLES 60000000

struct outcome {
    struct value ipc;
    bool has_topdown;
};

/* A row of 20 ms, after all counters but one went on by `step` in the second interval. */
static struct outcome after_freeze(enum made_counter frozen, uint64_t step)
{
    static struct cpu_state cpu;
    struct programs programs = {.cpus = &cpu, .cpu_count = 1};
    struct layout *layout = made_layout(1);
    struct cpuset cpus = {0};
    struct outcome outcome;

    programs.setup.kinds[0] = (struct kind_setup){
        .group_count = 1,
        .cycles = FIRST_CHANNEL + MADE_CYCLES,
        .instructions = FIRST_CHANNEL + MADE_INSTRUCTIONS,
        .groups = {{.channel = FIRST_CHANNEL - 1, .count = MADE_MISSES, .mode = GROUP_PINNED}},
    };
    cpuset_add(&cpus, 0);

    struct stuck_watch *watch = stuck_watch_new(&programs);
    for (unsigned second = 0; second < 2; second++) {
        struct snapshot *snapshot = made_snapshot(layout, second);
        struct row *row = made_thread(snapshot, 1, 1, "brief", 20);
        struct measures measures;

        for (enum made_counter counter = 0; counter < MADE_MISSES; counter++)
            cpu.counters.baseline[FIRST_CHANNEL + counter] =
                1000 + (counter == frozen ? 0 : second * step);
        made_counts(row, 0, ROW_CYCLES, 2);
        if (frozen != NONE_FROZEN)
            row->readings[frozen].count = 0;
        stuck_watch_apply(watch, &cpus, snapshot);
        measure_row(&measures, layout, row, NS_PER_S);
        outcome = (struct outcome){measures.ipc, measures.topdown};
        snapshot_free(snapshot);
    }
    stuck_watch_free(watch);
    layout_free(layout);
    return outcome;
}

static void counters_that_move_or_idle_together_are_kept(void **state)
{
    (void)state;
    for (uint64_t step = 0; step <= TOPDOWN_STUCK_AFTER_CYCLES;
         step += TOPDOWN_STUCK_AFTER_CYCLES) {
        struct outcome outcome = after_freeze(NONE_FROZEN, step);

        assert_true(outcome.ipc.number == 2 && !outcome.ipc.flags && outcome.has_topdown);
    }
}

static void frozen_instructions_give_no_ipc(void **state)
{
    struct outcome outcome = after_freeze(MADE_INSTRUCTIONS, TOPDOWN_STUCK_AFTER_CYCLES);

    (void)state;
    assert_non_null(outcome.ipc.missing);
    assert_true(outcome.has_topdown);
}

static void until_that_is_proved_an_ipc_of_0_is_implausible(void **state)
{
    struct outcome outcome = after_freeze(MADE_INSTRUCTIONS, ROW_CYCLES);

    (void)state;
    assert_null(outcome.ipc.missing);
    assert_int_equal(outcome.ipc.flags, FLAG_IMPLAUSIBLE);
}

static void frozen_cycles_give_neither_ipc_nor_topdown(void **state)
{
    struct outcome outcome = after_freeze(MADE_CYCLES, TOPDOWN_STUCK_AFTER_CYCLES);

    (void)state;
    assert_contains(outcome.ipc.missing, "never ran");
    assert_false(outcome.has_topdown);
}

static void a_frozen_topdown_event_leaves_ipc(void **state)
{
    struct outcome outcome = after_freeze(MADE_FETCH_BUBBLES, TOPDOWN_STUCK_AFTER_CYCLES);

    (void)state;
    assert_true(outcome.ipc.number == 2 && !outcome.has_topdown);
    assert_true(after_freeze(MADE_FETCH_BUBBLES, TOPDOWN_STUCK_AFTER_CYCLES - 1).has_topdown);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counters_that_move_or_idle_together_are_kept),
        cmocka_unit_test(frozen_instructions_give_no_ipc),
        cmocka_unit_test(until_that_is_proved_an_ipc_of_0_is_implausible),
        cmocka_unit_test(frozen_cycles_give_neither_ipc_nor_topdown),
        cmocka_unit_test(a_frozen_topdown_event_leaves_ipc),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
