#include "doctor/verify/verdict.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static struct evidence evidence;
static struct core_evidence *const core = evidence.cores;
static struct verdicts verdicts;

static struct task_evidence counted(double instructions)
{
    struct task_counts counts = {.instructions = {instructions},
                                 .cycles = {instructions / 1.1},
                                 .cpu_ns = {6e7},
                                 .switches = {400}};

    return (struct task_evidence){instructions, counts, counts, 0};
}

/* In percent. */
static void set_shares(enum known_loop loop, int retiring, int speculation, int frontend,
                       int backend)
{
    core->topdown_ran[loop] = true;
    core->topdowns[loop] =
        (struct topdown){.part_count = 5,
                         .parts = {{&part_tree[PART_RETIRING], retiring / 100.0},
                                   {&part_tree[PART_BAD_SPECULATION], speculation / 100.0},
                                   {&part_tree[PART_FRONTEND_BOUND], frontend / 100.0},
                                   {&part_tree[PART_BACKEND_BOUND], backend / 100.0},
                                   {&part_tree[PART_SMT_CONTENTION],
                                    1 - (retiring + speculation + frontend + backend) / 100.0}}};
}

static int make_sound_silicon(void **state)
{
    (void)state;
    evidence = (struct evidence){.core_count = 1};
    *core = (struct core_evidence){.method = "some",
                                   .user = counted(1e8),
                                   .whole = counted(1e8),
                                   .pair = {counted(1e7), counted(3e7)},
                                   .compute_ipc = {5},
                                   .memory_ipc = {0.05},
                                   .counters = {1e8, 1e8 + 300},
                                   .counters_known = 1e8,
                                   .counter_count = 2};
    set_shares(LOOP_RETIRING, 90, 1, 4, 5);
    set_shares(LOOP_MEMORY, 2, 1, 2, 95);
    set_shares(LOOP_MISPREDICTS, 15, 50, 25, 10);
    set_shares(LOOP_FRONTEND, 10, 2, 85, 3);
    return 0;
}

static const struct check_verdict *verdict_on(const char *name)
{
    verdicts_reach(&verdicts, &evidence);
    for (size_t i = 0; i < VERDICTS_PER_CORE; i++)
        if (!strcmp(verdicts.of[0][i].name, name))
            return &verdicts.of[0][i];
    fail_msg("no verdict on %s", name);
    return NULL;
}

#define assert_result(name, expected) assert_int_equal(verdict_on(name)->result, VERDICT_##expected)

static void assert_tally(size_t failed, size_t not_checked)
{
    verdicts_reach(&verdicts, &evidence);
    assert_int_equal(verdicts.result_counts[VERDICT_FAIL], failed);
    assert_int_equal(verdicts.result_counts[VERDICT_NOT_CHECKED], not_checked);
    assert_int_equal(verdicts.result_counts[VERDICT_PASS],
                     VERDICTS_PER_CORE - failed - not_checked);
}

static void sound_silicon_passes_everything(void **state)
{
    (void)state;
    assert_tally(0, 0);
}

static void formulas_that_swap_two_parts_fail(void **state)
{
    (void)state;
    set_shares(LOOP_MISPREDICTS, 15, 25, 50, 10);
    set_shares(LOOP_FRONTEND, 10, 85, 2, 3);
    assert_result("frontend_bound", FAIL);
    assert_tally(1, 0);
}

static void a_remainder_that_swallows_a_dead_event_fails(void **state)
{
    (void)state;
    set_shares(LOOP_MISPREDICTS, 15, 0, 25, 60);
    assert_result("bad_speculation", FAIL);
    set_shares(LOOP_MISPREDICTS, 5, 10, 80, 5);
    assert_result("bad_speculation", FAIL);
}

static void a_busy_sibling_thread_is_no_rival(void **state)
{
    (void)state;
    set_shares(LOOP_RETIRING, 35, 1, 4, 5);
    assert_tally(0, 0);
}

static void contradicting_counts_fail_even_on_an_emulator(void **state)
{
    (void)state;
    core->memory_ipc = core->compute_ipc;
    core->topdowns[LOOP_RETIRING].invalid = true;
    assert_result("topdown_sum", FAIL);
}

static void a_part_that_is_largest_by_chance_does_not_pass(void **state)
{
    (void)state;
    core->memory_ipc = core->compute_ipc;
    for (enum known_loop loop = 0; loop < BOTTLENECK_LOOPS; loop++)
        set_shares(loop, 20, 10, 40, 30);
    assert_non_null(strstr(verdict_on("frontend_bound")->note, "emulated"));
    assert_tally(0, BOTTLENECK_LOOPS);
    core->memory_ipc.number = 0.05;
    assert_tally(3, 0);
}

static void dead_topdown_events_are_excused_only_under_a_hypervisor(void **state)
{
    (void)state;
    for (enum known_loop loop = 0; loop < BOTTLENECK_LOOPS; loop++)
        core->topdowns[loop] = (struct topdown){.missing = "the topdown events stayed at 0"};
    assert_tally(1 + BOTTLENECK_LOOPS, 0);
    evidence.hypervisor = "KVM";
    assert_tally(0, 1 + BOTTLENECK_LOOPS);
}

static void counts_charged_to_the_other_task_fail(void **state)
{
    (void)state;
    core->pair[0].ours.instructions.number += 2e6;
    core->pair[1].ours.instructions.number -= 2e6;
    assert_result("short_turns", FAIL);
    assert_result("long_turns", FAIL);
}

static void a_partial_count_is_excused_only_for_being_low(void **state)
{
    (void)state;
    core->user.ours.instructions = (struct value){.number = 5e7, .flags = FLAG_PARTIAL};
    assert_result("known_instructions", NOT_CHECKED);
    core->user.ours.instructions.number = 2e8;
    assert_result("known_instructions", FAIL);
}

static void agreeing_on_nothing_fails(void **state)
{
    (void)state;
    core->whole.ours.instructions.number = core->whole.plain.instructions.number = 0;
    core->counters[1] = 0;
    assert_result("instructions", FAIL);
    assert_result("each_counter", FAIL);
    assert_true(verdict_on("each_counter")->measured == 0);
}

static void a_gap_fails_only_where_plain_counters_have_none(void **state)
{
    (void)state;
    core->whole.ours.cycles.missing = "no counter";
    assert_result("cycles", FAIL);
    core->whole.plain.cycles.missing = "none is free";
    assert_result("cycles", NOT_CHECKED);
    assert_string_equal(verdict_on("ipc")->note, "no counter");
}

static void another_run_may_differ_more_than_the_same_one(void **state)
{
    (void)state;
    core->whole.plain.cycles.number *= 1.1;
    assert_tally(2, 0);
    core->whole.apart_ns = core->whole.plain.cpu_ns.number;
    assert_tally(0, 0);
    core->whole.plain.cycles.number *= 2;
    assert_tally(2, 0);
    core->whole.apart_ns *= 2;
    assert_tally(0, 0);
}

static void a_kind_of_core_that_never_ran_passes_nothing(void **state)
{
    (void)state;
    *core = (struct core_evidence){.untried = "it is offline"};
    assert_tally(0, VERDICTS_PER_CORE);
    assert_true(isnan(verdict_on("ipc")->measured));
}

#define TEST(name) cmocka_unit_test_setup(name, make_sound_silicon)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(sound_silicon_passes_everything),
        TEST(formulas_that_swap_two_parts_fail),
        TEST(a_remainder_that_swallows_a_dead_event_fails),
        TEST(a_busy_sibling_thread_is_no_rival),
        TEST(contradicting_counts_fail_even_on_an_emulator),
        TEST(a_part_that_is_largest_by_chance_does_not_pass),
        TEST(dead_topdown_events_are_excused_only_under_a_hypervisor),
        TEST(counts_charged_to_the_other_task_fail),
        TEST(a_partial_count_is_excused_only_for_being_low),
        TEST(agreeing_on_nothing_fails),
        TEST(a_gap_fails_only_where_plain_counters_have_none),
        TEST(another_run_may_differ_more_than_the_same_one),
        TEST(a_kind_of_core_that_never_ran_passes_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
