/* The formulas, against counts that others measured on real CPUs and published with perf's results.
 */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "arch/cpu.h"
#include "base/memory.h"

#define INPUTS(...) ((const struct topdown_input[]){__VA_ARGS__, {0}})
#define METRICS(slots, retiring, bad, frontend, backend)                         \
    {"slots", slots}, {"topdown-retiring", retiring}, {"topdown-bad-spec", bad}, \
        {"topdown-fe-bound", frontend},                                          \
    {                                                                            \
        "topdown-be-bound", backend                                              \
    }
/* A count from another group, brought to the cycles of the first. */
#define AT_CYCLES(cycles, count, own_cycles) ((double)(count) * (cycles) / (own_cycles))

#define TIGER_LAKE "GenuineIntel-6-8C"
#define SAPPHIRE_RAPIDS "GenuineIntel-6-8F"
#define ALDER_LAKE "GenuineIntel-6-97"
#define EARLY_N2 "0x00000000410fd490"
#define TIGER_LAKE_METRICS METRICS(72813380, 18560273, 4568682, 17703645, 31980778)

/* By way of the CPU table, so that a wrong width or method there fails too. */
static struct topdown compute(const char *cpuid, const char *pmu, enum method_style style,
                              const struct topdown_input *inputs)
{
    const struct cpu_model *model = cpu_model_find(cpuid, pmu);
    const struct method *const *method = model->methods;
    struct topdown_setup setup = {.width = model->width, .level = 1};
    struct topdown result;
    size_t count = 0;

    while ((*method)->style != style)
        method++;
    while (inputs[count].name)
        count++;
    snprintf(setup.method, sizeof(setup.method), "%s", (*method)->name);
    topdown_compute(&setup, inputs, count, &result);
    return result;
}

static void assert_percentages(struct topdown result, int digits, const char *published)
{
    char text[64];

    assert_null(result.missing);
    snprintf(text, sizeof(text), "%.*f %.*f %.*f %.*f", digits,
             100 * topdown_find(&result, "retiring")->value, digits,
             100 * topdown_find(&result, "bad_speculation")->value, digits,
             100 * topdown_find(&result, "frontend_bound")->value, digits,
             100 * topdown_find(&result, "backend_bound")->value);
    assert_string_equal(text, published);
}

static void assert_published(struct topdown result, int digits, const char *published)
{
    assert_false(result.invalid);
    assert_percentages(result, digits, published);
}

/* The perf wiki's page on top-down analysis. */
static void tiger_lake(void **state)
{
    (void)state;
    assert_published(compute(TIGER_LAKE, "cpu", STYLE_SLOTS,
                             INPUTS(TIGER_LAKE_METRICS, {"int_misc.uop_dropping", 43171},
                                    {"int_misc.clears_count", 55052})),
                     1, "25.5 6.0 24.3 44.3");
    assert_published(compute(TIGER_LAKE, "cpu", STYLE_SLOTS, INPUTS(TIGER_LAKE_METRICS)), 1,
                     "25.5 6.3 24.3 43.9");
}

/* Dapeng Mi, on the kernel list, 2023-08-08. */
static void sapphire_rapids(void **state)
{
    (void)state;
    assert_published(
        compute(SAPPHIRE_RAPIDS, "cpu", STYLE_SLOTS,
                INPUTS(METRICS(751979445222, 286047083084, 5897878000, 14744695003, 445289789131),
                       {"int_misc.uop_dropping", 138674397})),
        1, "38.0 0.8 1.9 59.2");
}

/* Ian Rogers, on the kernel list, 2025-11-06. */
static void alder_lake(void **state)
{
    (void)state;
    assert_published(
        compute(ALDER_LAKE, "cpu_core", STYLE_SLOTS,
                INPUTS(METRICS(7782334296, 2668927977, 803623987, 1555265776, 2792733013),
                       {"int_misc.uop_dropping", 10790192})),
        1, "34.1 10.4 19.7 35.7");
    assert_published(
        compute(ALDER_LAKE, "cpu_atom", STYLE_PLAIN,
                INPUTS({"cycles", 457917232}, {"topdown-retiring", 279769310},
                       {"topdown-fe-bound", 783519226}, {"topdown-be-bound", 879845633})),
        1, "12.2 15.1 34.2 38.4");
}

/* The kernel list; SMT was off. */
static void skylake(void **state)
{
    (void)state;
    assert_published(
        compute(
            "GenuineIntel-6-55-4", "cpu", STYLE_PLAIN,
            INPUTS({"cycles", 5364230382}, {"uops_retired.retire_slots", 10194062626},
                   {"uops_issued.any", 14613100390}, {"int_misc.recovery_cycles", 608066701},
                   {"idq_uops_not_delivered.core", AT_CYCLES(5364230382, 2928793077, 5357291185)})),
        0, "48 32 14 7");
}

/* perf's output, as quoted in public source code. */
static void amd_six_wide(void **state)
{
    (void)state;
    assert_published(compute("AuthenticAMD-25-11", "cpu", STYLE_PLAIN,
                             INPUTS({"cycles", 29557874567}, {"ex_ret_ops", 64382628404},
                                    {"de_src_op_disp.all", 74722674738},
                                    {"de_no_dispatch_per_slot.no_ops_from_frontend",
                                     AT_CYCLES(29557874567, 99571510280, 29508518726)},
                                    {"de_no_dispatch_per_slot.backend_stalls",
                                     AT_CYCLES(29557874567, 2964589640, 29528187809)})),
                     1, "36.3 5.8 56.2 1.7");
}

/* The kernel list, 2023-01-13, from before perf's formulas had terms for mispredicts. */
static void neoverse_n2_with_its_erratum(void **state)
{
    const struct topdown_input *inputs =
        INPUTS({"cycles", 3408960257}, {"stall_slot", 19576079610}, {"op_spec", 877673452},
               {"op_retired", 876324270},
               {"stall_slot_frontend", AT_CYCLES(3408960257, 7961814801, 3406548064)},
               {"stall_slot_backend", AT_CYCLES(3408960257, 11746647747, 3415528440)});
    struct topdown mended = compute("0x00000000410fd493", "armv8", STYLE_PLAIN, inputs);

    (void)state;
    assert_published(compute(EARLY_N2, "armv8", STYLE_PLAIN, inputs), 1, "5.1 0.0 26.7 68.8");
    assert_true(mended.invalid);
    assert_float_equal(topdown_find(&mended, "retiring")->value, -0.148, 0.0005);
}

static void more_retired_than_slots_is_invalid_and_not_clamped(void **state)
{
    struct topdown metrics =
        compute(TIGER_LAKE, "cpu", STYLE_SLOTS, INPUTS(METRICS(1000, 1510, 0, 100, 200)));
    struct topdown plain =
        compute(SAPPHIRE_RAPIDS, "cpu", STYLE_PLAIN,
                INPUTS({"slots", 1000}, {"uops_retired.slots", 1510},
                       {"idq_uops_not_delivered.core", 100}, {"topdown.backend_bound_slots", 200}));

    (void)state;
    assert_true(metrics.invalid && plain.invalid);
    assert_percentages(metrics, 0, "151 0 10 20");
    assert_percentages(plain, 0, "151 -81 10 20");
}

static void a_remainder_just_below_zero_is_zero(void **state)
{
    (void)state;
    assert_published(
        compute(SAPPHIRE_RAPIDS, "cpu", STYLE_PLAIN,
                INPUTS({"topdown.slots_p", 1000}, {"uops_retired.slots", 510},
                       {"idq_uops_not_delivered.core", 200}, {"topdown.backend_bound_slots", 300})),
        0, "51 0 20 30");
}

static void an_unknown_method_is_not_measured(void **state)
{
    struct topdown result;

    (void)state;
    topdown_compute(&(struct topdown_setup){"from-the-future", 4, 1}, NULL, 0, &result);
    assert_non_null(result.missing);
    assert_int_equal(result.part_count, 0);
}

static void for_each_method(void (*check)(const struct method *, const struct topdown_setup *))
{
    for (const struct cpu_model *model = NULL; (model = cpu_model_next(model));) {
        for (const struct method *const *method = model->methods; *method; method++) {
            struct topdown_setup setup = {.width = model->width ? model->width : 4, .level = 2};

            snprintf(setup.method, sizeof(setup.method), "%s", (*method)->name);
            assert_ptr_equal(method_find(setup.method), *method);
            check(*method, &setup);
        }
    }
}

static size_t list_inputs(const struct method *method, struct topdown_input *inputs)
{
    size_t count = 0;

    inputs[count++] = (struct topdown_input){"cycles", 1e9};
    inputs[count++] = (struct topdown_input){"instructions", 5e8};
    for (const struct method_event *event = method->events; event->name; event++)
        inputs[count++] = (struct topdown_input){event->name, 0};
    return count;
}

static void check_dead_events(const struct method *method, const struct topdown_setup *setup)
{
    struct topdown_input inputs[METHOD_MAX_EVENTS + 2];
    struct topdown result;

    topdown_compute(setup, inputs, list_inputs(method, inputs), &result);
    assert_string_equal(result.missing, "the topdown events stayed at 0");
    assert_int_equal(result.part_count, 0);
}

static void events_that_stay_at_zero_are_not_measured(void **state)
{
    struct topdown only_retiring =
        compute(SAPPHIRE_RAPIDS, "cpu", STYLE_PLAIN,
                INPUTS({"slots", 1000}, {"uops_retired.slots", 300},
                       {"idq_uops_not_delivered.core", 0}, {"topdown.backend_bound_slots", 0}));

    (void)state;
    assert_string_equal(only_retiring.missing, "the topdown events stayed at 0");
    for_each_method(check_dead_events);
}

static struct topdown with_backend_at_zero(double cycles)
{
    return compute(
        SAPPHIRE_RAPIDS, "cpu", STYLE_PLAIN,
        INPUTS({"cycles", cycles}, {"slots", 6 * cycles}, {"uops_retired.slots", 3 * cycles},
               {"idq_uops_not_delivered.core", 1.5 * cycles}, {"topdown.backend_bound_slots", 0}));
}

static void one_event_that_is_stuck_inflates_no_other_part(void **state)
{
    struct topdown stalls = compute(
        "unknown", "cpu", STYLE_STALLS,
        INPUTS({"cycles", 1e9}, {"stalled-cycles-frontend", 2.5e8}, {"stalled-cycles-backend", 0}));

    (void)state;
    assert_string_equal(
        with_backend_at_zero(1e9).missing,
        "a topdown event stayed at 0; its counter is stuck, or the event is filtered");
    assert_percentages(with_backend_at_zero(1000), 0, "50 25 25 0");
    assert_true(topdown_find(&stalls, "frontend")->value == 0.25);
    assert_null(topdown_find(&stalls, "backend"));
}

static void an_e_core_with_a_stuck_event_has_no_topdown(void **state)
{
    /* The rest add up to 86%, which passes for a whole. */
    struct topdown result =
        compute("GenuineIntel-6-AF", "cpu", STYLE_PLAIN,
                INPUTS({"cycles", 1e9}, {"topdown-retiring", 2.4e9}, {"topdown-bad-spec", 0.6e9},
                       {"topdown-fe-bound", 0}, {"topdown-be-bound", 2.16e9}));

    (void)state;
    assert_int_equal(result.part_count, 0);
    assert_string_equal(result.missing, with_backend_at_zero(1e9).missing);
}

static struct topdown level2_without_memory_or_heavy(double cycles)
{
    return compute(
        SAPPHIRE_RAPIDS, "cpu", STYLE_PLAIN,
        INPUTS({"cycles", cycles}, {"slots", 6 * cycles}, {"uops_retired.slots", 0.6 * cycles},
               {"idq_uops_not_delivered.core", 0.3 * cycles},
               {"topdown.backend_bound_slots", 4.8 * cycles}, {"uops_retired.heavy", 0},
               {"topdown.br_mispredict_slots", 0.12 * cycles}, {"topdown.memory_bound_slots", 0}));
}

static void a_stuck_event_of_level_2_costs_only_its_split(void **state)
{
    struct topdown stuck = level2_without_memory_or_heavy(3e9);
    struct topdown brief = level2_without_memory_or_heavy(1000);

    (void)state;
    assert_published(stuck, 0, "10 5 5 80");
    assert_null(topdown_find(&stuck, "memory_bound"));
    assert_null(topdown_find(&stuck, "core_bound"));
    assert_true(stuck.lost[PART_MEMORY_BOUND] && stuck.lost[PART_CORE_BOUND]);
    assert_float_equal(topdown_find(&stuck, "machine_clears")->value, 0.03, 1e-6);
    assert_float_equal(topdown_find(&stuck, "light_operations")->value, 0.1, 1e-6);
    assert_float_equal(topdown_find(&brief, "core_bound")->value, 0.8, 1e-6);
}

static struct topdown with_slots(const char *cpuid, double slots)
{
    return compute(cpuid, "cpu", STYLE_PLAIN,
                   INPUTS({"cycles", 1e9}, {"slots", slots}, {"uops_retired.slots", 3e9},
                          {"idq_uops_not_delivered.core", 6e8}, {"idq_bubbles.core", 6e8},
                          {"topdown.backend_bound_slots", 1.8e9}));
}

static void more_slots_than_the_cycles_hold_are_invalid(void **state)
{
    static const char *const cpus[] = {TIGER_LAKE, SAPPHIRE_RAPIDS, "GenuineIntel-19-1"};

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cpus); i++) {
        assert_published(with_slots(cpus[i], 6e9), 0, "50 10 10 30");
        assert_true(with_slots(cpus[i], 6e9 + 0x1p47).invalid);
    }
}

static void check_random_counts(const struct method *method, const struct topdown_setup *setup)
{
    static const double counts[] = {0, 1, 3e8, 5e8, 1e9, 1e9, 4e9, 1.8e19};
    uint64_t seed = 1;

    for (int round = 0; round < 300; round++) {
        struct topdown_input inputs[METHOD_MAX_EVENTS + 2];
        size_t count = list_inputs(method, inputs);
        struct topdown result;

        for (size_t i = 0; i < count; i++) {
            seed = seed * 6364136223846793005 + 1442695040888963407;
            inputs[i].count = counts[seed >> 61];
            if ((seed >> 32) % 16 == 0)
                inputs[i].name = "unmeasured";
        }
        topdown_compute(setup, inputs, count, &result);
        assert_true(!result.missing != !result.part_count);
        for (size_t i = 0; i < result.part_count; i++) {
            const struct part_value *part = &result.parts[i];

            assert_true(isfinite(part->value));
            assert_true(!part->part->parent || topdown_find(&result, part->part->parent->name));
            assert_true(result.invalid || part->value >= 0);
            assert_true(result.invalid || result.family == TOPDOWN_CPI_STACK || part->value <= 1);
        }
    }
}

static void any_counts_give_parts_in_range_or_a_reason(void **state)
{
    (void)state;
    for_each_method(check_random_counts);
}

/* With every set of the method's events. */
static void check_declared_parts(const struct method *method, const struct topdown_setup *setup)
{
    struct topdown_input all[METHOD_MAX_EVENTS + 2];
    size_t events = list_inputs(method, all) - 2;

    for (unsigned set = 0; set < 1U << events; set++) {
        struct topdown_input inputs[METHOD_MAX_EVENTS + 2];
        const char *names[METHOD_MAX_EVENTS + 2];
        bool declared[PART_COUNT] = {0}, computed[PART_COUNT] = {0};
        struct topdown result;
        size_t count = 0;

        for (size_t i = 0; i < events + 2; i++) {
            if (i >= 2 && !(set & 1U << (i - 2)))
                continue;
            names[count] = all[i].name;
            inputs[count++] = (struct topdown_input){all[i].name, 1e9};
        }
        topdown_compute(setup, inputs, count, &result);
        for (size_t i = 0; i < result.part_count; i++)
            computed[result.parts[i].part - part_tree] = true;
        method_list_parts(method, names, count, declared);
        for (enum part_id id = 0; id < PART_COUNT; id++)
            if (declared[id] != computed[id])
                fail_msg("%s with events %#x: %s", method->name, set, part_tree[id].name);
    }
    for (const struct method_event *event = method->events; event->name; event++)
        assert_int_equal(event->level, event->part ? part_level(&part_tree[event->part]) : 1);
}

static void methods_declare_the_parts_that_their_formulas_give(void **state)
{
    (void)state;
    for_each_method(check_declared_parts);
}

static void cpus_are_recognised(void **state)
{
    static const char *const cases[][3] = {
        {"GenuineIntel-6-2A", "cpu", "Intel Sandy Bridge to Broadwell"},
        {"genuineintel-6-8f-8", "cpu", "Intel Sapphire, Emerald or Granite Rapids"},
        {"GenuineIntel-6-BD", "cpu_atom", "Intel Lunar Lake E-core"},
        {"GenuineIntel-6-BD", "cpu_core", "Intel Lunar Lake P-core"},
        {"GenuineIntel-6-8", "cpu", "unknown CPU"},
        {"GenuineIntel-15-8F", "cpu", "unknown CPU"},
        {"AuthenticAMD-23-1", "cpu", "unknown CPU"},
        {"AuthenticAMD-23-31", "cpu", "AMD Zen 2"},
        {"AuthenticAMD-25-1-1", "cpu", "AMD Zen 3"},
        {"AuthenticAMD-25-11", "cpu", "AMD Zen 4"},
        {"AuthenticAMD-25-A0-2", "cpu", "AMD Zen 4"},
        {"AuthenticAMD-26-2-1", "cpu", "AMD Zen 5"},
        {"AuthenticAMD-26-30", "cpu", "unknown CPU"},
        {"0x00000000413fd0c1", "armv8", "Arm Neoverse N1"},
        {"0x410fd492", "armv8", "Arm Neoverse N2 before r0p3"},
        {"0x000000006d0fd490", "armv8", "Arm Neoverse N2 before r0p3"},
        {"0x00000000411fd490", "armv8", "Arm Neoverse N2"},
        {"0x00000000c00fac30", "armv8", "AmpereOne"},
        {"0x004e1202", "cpu", "IBM POWER9"},
        {"00820200", "cpu", "IBM Power10 or Power11"},
        {"0x489-0x8000000000000007-0x4210427", "cpu", "SiFive U74"},
        {"MIPS 74Kc V4.12", "cpu", "MIPS 74K"},
        {"", "cpu", "unknown CPU"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(cpu_model_find(cases[i][0], cases[i][1])->name, cases[i][2]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiger_lake),
        cmocka_unit_test(sapphire_rapids),
        cmocka_unit_test(alder_lake),
        cmocka_unit_test(skylake),
        cmocka_unit_test(amd_six_wide),
        cmocka_unit_test(neoverse_n2_with_its_erratum),
        cmocka_unit_test(more_retired_than_slots_is_invalid_and_not_clamped),
        cmocka_unit_test(a_remainder_just_below_zero_is_zero),
        cmocka_unit_test(an_unknown_method_is_not_measured),
        cmocka_unit_test(events_that_stay_at_zero_are_not_measured),
        cmocka_unit_test(one_event_that_is_stuck_inflates_no_other_part),
        cmocka_unit_test(an_e_core_with_a_stuck_event_has_no_topdown),
        cmocka_unit_test(a_stuck_event_of_level_2_costs_only_its_split),
        cmocka_unit_test(more_slots_than_the_cycles_hold_are_invalid),
        cmocka_unit_test(any_counts_give_parts_in_range_or_a_reason),
        cmocka_unit_test(methods_declare_the_parts_that_their_formulas_give),
        cmocka_unit_test(cpus_are_recognised),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
