#include "collect/count/estimator.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

enum {
    EVENT = CHANNEL_ENABLED + 1,
    CHANNELS,
    TASKS = 200,
    READ_NS = 300
};

static __u64 blocks[TASKS][BLOCK_WORDS(CHANNELS)], pool[BLOCK_WORDS(CHANNELS)], truth[TASKS];

static struct unread *unread_of(__u64 *block)
{
    return (struct unread *)(block + CHANNELS);
}

static int clear(void **state)
{
    (void)state;
    memset(blocks, 0, sizeof(blocks));
    memset(pool, 0, sizeof(pool));
    memset(truth, 0, sizeof(truth));
    return 0;
}

/* Enters a stretch as the switch program would. */
static void run_stretch(int task, bool measured, __u64 ns, __u64 events)
{
    const __u64 delta[CHANNELS] = {ns, events};
    __u64 *block = blocks[task];

    truth[task] += events;
    for (int i = 0; i < CHANNELS; i++) {
        (measured ? block : pool)[i] += delta[i];
        block[BLOCK_MEASURED(CHANNELS) + i] += measured * delta[i];
        block[BLOCK_SQUARES(CHANNELS) + i] += measured * delta[i] * delta[i];
    }
    unread_of(block)->measured_slices += measured;
    unread_of(block)->measured_ns += measured * ns;
    unread_of(block)->slices += !measured;
    unread_of(block)->ns += measured ? 0 : ns;
    unread_of(pool)->slices += !measured;
}

static void share_and_check_the_sum(void)
{
    __u64 *pointers[TASKS], estimated = 0, real = 0;

    for (int task = 0; task < TASKS; task++)
        pointers[task] = blocks[task];
    estimator_share(pointers, TASKS, pool, CHANNELS, false);
    for (int task = 0; task < TASKS; task++) {
        estimated += blocks[task][EVENT];
        real += truth[task];
    }
    assert_int_equal(estimated, real);
}

static double miss(int task)
{
    return fabs((double)blocks[task][EVENT] - truth[task]);
}

static __u64 deviation(int task)
{
    return blocks[task][BLOCK_SQUARES(CHANNELS) + EVENT];
}

static void the_time_of_a_read_biases_neither_kind_of_event(void **state)
{
    for (int goes_with_time = 0; goes_with_time < 2; goes_with_time++) {
        clear(state);
        for (int i = 0; i < 20000; i++) {
            bool measured = i / 2 % 100 == 0;
            __u64 ns = (i % 2 ? 10000 : 1000) + measured * READ_NS;

            run_stretch(i % 2, measured, ns, goes_with_time ? 3 * ns : 7);
        }
        share_and_check_the_sum();
        assert_true(miss(0) < 0.001 * truth[0] && miss(1) < 0.001 * truth[1]);
    }
}

static void two_deviations_cover_most_tasks_and_are_not_much_wider(void **state)
{
    unsigned seed = 1, within_two = 0, within_half = 0;

    (void)state;
    for (int task = 0; task < TASKS; task++)
        for (int i = 0; i < 100; i++)
            run_stretch(task, i < 16, 2000 + rand_r(&seed) % 50, rand_r(&seed) % (20 + task));
    share_and_check_the_sum();
    for (int task = 0; task < TASKS; task++) {
        within_two += miss(task) <= 2.0 * deviation(task);
        within_half += miss(task) <= 0.5 * deviation(task);
    }
    assert_in_range(within_two, 0.9 * TASKS, TASKS);
    assert_in_range(within_half, 0.25 * TASKS, 0.55 * TASKS);
}

static void two_deviations_cover_bursts_that_most_samples_miss(void **state)
{
    static const int task_counts[] = {2, 10, 50, TASKS};

    for (size_t n = 0; n < sizeof(task_counts) / sizeof(*task_counts); n++) {
        for (int wakes = 100; wakes <= 10000; wakes *= 10) {
            unsigned covered = 0, rows = 0;

            for (unsigned seed = 1, random = 1; rows < 200; random = ++seed) {
                clear(state);
                for (int task = 0; task < task_counts[n]; task++) {
                    int phase = rand_r(&random) % 50;

                    for (int i = 0; i < wakes; i++) {
                        __u64 calls = i % 50 == phase ? 50 + 25 * (task % 5) : 0;

                        run_stretch(task, i < 16 || rand_r(&random) % 128 == 0, 2000 + 100 * calls,
                                    calls);
                    }
                }
                share_and_check_the_sum();
                for (int task = 0; task < task_counts[n]; task++, rows++)
                    covered += miss(task) <= 2.0 * deviation(task);
            }
            assert_in_range(covered, 0.9 * rows, rows);
        }
    }
}

static void a_long_stretch_gives_back_the_short_ones_that_its_read_took_in(void **state)
{
    (void)state;
    for (int i = 0; i < 1000; i++)
        run_stretch(0, i < 16, 1000, 10);
    pool[EVENT] -= 500;
    pool[CHANNEL_ENABLED] -= 50000;
    unread_of(pool)->slices -= 50;
    unread_of(blocks[1])->borrowed = 50;
    blocks[1][EVENT] = 500 + (truth[1] = 4000);
    blocks[1][CHANNEL_ENABLED] = 50000 + 200000;
    share_and_check_the_sum();
    assert_int_equal(blocks[1][EVENT], 4000);
    assert_true(estimator_touched(blocks[1], CHANNELS) && deviation(1) > 0);
}

static void a_task_with_no_sample_is_as_uncertain_as_it_is_large(void **state)
{
    (void)state;
    for (int i = 0; i < 100; i++)
        run_stretch(0, false, 1000, 10);
    run_stretch(1, true, 1000, 0);
    share_and_check_the_sum();
    assert_int_equal(deviation(0), 1000);
    assert_false(estimator_touched(blocks[1], CHANNELS));
    assert_int_equal(deviation(1), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_time_of_a_read_biases_neither_kind_of_event),
        cmocka_unit_test_setup(two_deviations_cover_most_tasks_and_are_not_much_wider, clear),
        cmocka_unit_test(two_deviations_cover_bursts_that_most_samples_miss),
        cmocka_unit_test_setup(a_long_stretch_gives_back_the_short_ones_that_its_read_took_in,
                               clear),
        cmocka_unit_test_setup(a_task_with_no_sample_is_as_uncertain_as_it_is_large, clear),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
