#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/confidence.h"

#define RISK 0.05
#ifndef TRIALS
#define TRIALS 200
#endif

/* A machine's effect on the logarithm of the time of its `run`th run. */
typedef double (*machine)(int run);

static double normal(void)
{
    return sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
}

static double steady(int run)
{
    (void)run;
    return 0.01 * normal();
}

static double warming(int run)
{
    return 0.002 * run;
}

static double wandering(int run)
{
    static double level;

    level = run ? level + 0.01 * normal() : 0;
    return level + 0.002 * normal();
}

/* Would fool a fixed order, whether AB AB or AB BA. */
static double beating(int run)
{
    return 0.03 * (run % 2) + 0.02 * (run % 4 == 1 || run % 4 == 2) + 0.002 * normal();
}

static double spiking(int run)
{
    return steady(run) + (drand48() < 0.05 ? 2 * drand48() : 0);
}

static double worsening(int run)
{
    return steady(run) * (run < 20 ? 0.1 : 5);
}

struct outcome {
    int missed, found; /* trials in which some interval left out the truth, or zero */
    double pairs;      /* the mean number until zero was left out */
};

/* Looks after every pair, as one who wants to stop early does. */
static struct outcome simulate(machine noise, double change)
{
    struct outcome outcome = {0};

    srand48(1);
    for (int trial = 0; trial < TRIALS; trial++) {
        struct confidence_sequence sequence = {0};
        bool missed = false, found = false;

        for (int pair = 0; pair < 50 && !found; pair++) {
            double first = noise(2 * pair), second = noise(2 * pair + 1);

            confidence_add(&sequence, change + (drand48() < 0.5 ? 1 : -1) * (second - first));
            struct confidence_interval estimate = confidence_interval_of(&sequence, RISK);

            assert_true(estimate.low <= estimate.centre && estimate.centre <= estimate.high);
            missed |= estimate.low > change || estimate.high < change;
            found = estimate.low > 0 || estimate.high < 0;
        }
        outcome.missed += missed;
        outcome.found += found;
        outcome.pairs += (double)sequence.count / TRIALS;
        confidence_release(&sequence);
    }
    print_message("change %.0f%%: %d of %d missed, %d found, in %.1f pairs\n", 100 * change,
                  outcome.missed, TRIALS, outcome.found, outcome.pairs);
    return outcome;
}

static void equal_commands_rarely_differ(void **state)
{
    assert_in_range(simulate((machine)*state, 0).found, 0, TRIALS * RISK);
}

static void three_percent_is_found(void **state)
{
    struct outcome outcome = simulate((machine)*state, 0.03);

    assert_in_range(outcome.found, TRIALS * 0.98, TRIALS);
    assert_in_range(outcome.missed, 0, TRIALS * RISK);
    assert_true(outcome.pairs < 15);
}

static void a_change_as_small_as_the_noise_is_mostly_found(void **state)
{
    (void)state;
    assert_in_range(simulate(steady, 0.01).found, TRIALS * 0.9, TRIALS);
}

static struct confidence_interval estimate_repeated(double difference, size_t pairs)
{
    struct confidence_sequence sequence = {0};

    while (pairs--)
        confidence_add(&sequence, difference);
    struct confidence_interval estimate = confidence_interval_of(&sequence, RISK);

    confidence_release(&sequence);
    return estimate;
}

static void exact_counts_give_a_point_once_luck_is_ruled_out(void **state)
{
    size_t least = confidence_least_pairs(RISK);

    (void)state;
    /* Equal commands fall the same way n times running with a chance of 2 / 2^n. */
    assert_true(2 / pow(2, (double)least) <= RISK);
    assert_true(isinf(estimate_repeated(0.01, least - 1).low));
    assert_true(estimate_repeated(0.01, least).low == 0.01);
    assert_true(estimate_repeated(0.01, least).high == 0.01);
    assert_true(estimate_repeated(0, least).low == 0 && estimate_repeated(0, least).high == 0);
}

static void ties_are_not_a_difference(void **state)
{
    struct confidence_sequence sequence = {0};

    (void)state;
    for (int i = 0; i < 60; i++)
        confidence_add(&sequence, i == 7 ? -0.3 : i == 30 ? 0.7 : 0);
    struct confidence_interval estimate = confidence_interval_of(&sequence, RISK);

    assert_true(estimate.low <= 0 && estimate.high >= 0);
    confidence_release(&sequence);
}

#define ON(test, noise) ((struct CMUnitTest){#test " on " #noise, test, .initial_state = (noise)})

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON(equal_commands_rarely_differ, steady),
        ON(equal_commands_rarely_differ, warming),
        ON(equal_commands_rarely_differ, wandering),
        ON(equal_commands_rarely_differ, beating),
        ON(equal_commands_rarely_differ, spiking),
        ON(equal_commands_rarely_differ, worsening),
        ON(three_percent_is_found, steady),
        ON(three_percent_is_found, wandering),
        ON(three_percent_is_found, spiking),
        cmocka_unit_test(a_change_as_small_as_the_noise_is_mostly_found),
        cmocka_unit_test(exact_counts_give_a_point_once_luck_is_ruled_out),
        cmocka_unit_test(ties_are_not_a_difference),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
