#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/advice.h"
#include "base/duration.h"
#include "model/row.h"

/* cmocka has its own. */
#undef fail
#include <cmocka.h>

static const struct advice_evidence plenty = {NS_PER_S, 1, 0};

static void add(struct topdown *topdown, enum part_id id, double value)
{
    topdown->family = part_tree[id].family;
    topdown->parts[topdown->part_count++] = (struct part_value){&part_tree[id], value};
}

static struct topdown level1(double retiring, double bad, double frontend, double backend)
{
    struct topdown topdown = {.slots = 1e9};

    add(&topdown, PART_RETIRING, retiring);
    add(&topdown, PART_BAD_SPECULATION, bad);
    add(&topdown, PART_FRONTEND_BOUND, frontend);
    add(&topdown, PART_BACKEND_BOUND, backend);
    return topdown;
}

static void assert_advice(struct topdown topdown, struct advice_evidence evidence,
                          const char *bottleneck, const char *start)
{
    char *line = advice_line(&topdown, &evidence);

    assert_string_equal(advice_bottleneck(&topdown, &evidence), bottleneck);
    assert_true(strlen(bottleneck) <= ADVICE_BOTTLENECK_WIDTH);
    assert_memory_equal(line, start, strlen(start));
    free(line);
}

static void assert_silent(struct topdown topdown, struct advice_evidence evidence)
{
    assert_null(advice_bottleneck(&topdown, &evidence));
    assert_null(advice_line(&topdown, &evidence));
}

static void names_the_largest_loss(void **state)
{
    (void)state;
    assert_advice(level1(0.45, 0.3, 0.15, 0.1), plenty, "bad speculation", "30% of slots go to");
    assert_advice(level1(0.2, 0.1, 0.4, 0.3), plenty, "frontend", "40% of slots wait for instr");
    assert_advice(level1(0.8, 0.05, 0.05, 0.1), plenty, "retiring", "80% of slots do useful");
}

static void goes_to_level_2_where_it_is_known(void **state)
{
    struct topdown topdown = level1(0.2, 0.05, 0.05, 0.7);

    (void)state;
    add(&topdown, PART_MEMORY_BOUND, 0.1);
    add(&topdown, PART_CORE_BOUND, 0.6);
    assert_advice(topdown, plenty, "core", "60% of slots wait for execution units");
}

static void speaks_of_cycles_where_there_are_no_slots(void **state)
{
    struct topdown stack = {.cycles = 1e9}, stalls = {.cycles = 1e9}, calm = {.cycles = 1e9};

    (void)state;
    add(&stack, PART_CPI_EXECUTION_STALL, 3);
    add(&stack, PART_CPI_OTHER, 1);
    assert_advice(stack, plenty, "execution stalls", "75% of cycles");
    add(&stalls, PART_STALL_BACKEND, 0.5);
    assert_advice(stalls, plenty, "backend stalls", "50% of cycles");
    add(&calm, PART_STALL_FRONTEND, 0.1);
    assert_silent(calm, plenty);
}

static void an_estimate_says_so(void **state)
{
    (void)state;
    assert_advice(level1(0.2, 0.1, 0.1, 0.6), (struct advice_evidence){NS_PER_S, 0.5, FLAG_SCALED},
                  "backend", "about 60%");
}

static void says_nothing_without_enough_sound_counts(void **state)
{
    struct topdown clear = level1(0.2, 0.1, 0.1, 0.6), few = clear, invalid = clear;

    (void)state;
    few.slots = 5000;
    invalid.invalid = true;
    assert_silent(few, plenty);
    assert_silent(invalid, plenty);
    assert_silent(clear, (struct advice_evidence){NS_PER_MS, 1, 0});
    assert_silent(clear, (struct advice_evidence){NS_PER_S, 0.001, FLAG_SCALED});
    assert_silent(clear, (struct advice_evidence){NS_PER_S, 1, FLAG_IMPLAUSIBLE});
    assert_silent((struct topdown){.missing = "no PMU"}, plenty);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_the_largest_loss),
        cmocka_unit_test(goes_to_level_2_where_it_is_known),
        cmocka_unit_test(speaks_of_cycles_where_there_are_no_slots),
        cmocka_unit_test(an_estimate_says_so),
        cmocka_unit_test(says_nothing_without_enough_sound_counts),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
