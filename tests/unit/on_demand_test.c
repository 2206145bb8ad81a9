/* How top falls back when branch records are refused, or open but give no samples. */
#include "view/tui/on_demand.h"

#include <stdlib.h>

#include "made_rows.h"
#include "model/profile.h"

static struct {
    bool refuses_branches, sampling, with_branches, refuses_stacks, with_stacks;
    unsigned starts;
} pmu;
static struct on_demand on_demand;

static int start_sampling(struct source *source, const struct sampling_request *request,
                          struct failure *failure)
{
    (void)source;
    pmu.sampling = false;
    if (request->branches && pmu.refuses_branches) {
        failure_format(failure, false, "no branch hardware");
        return -ENOENT;
    }
    if (request->stacks && pmu.refuses_stacks) {
        failure_format(failure, false, "no stacks");
        return -ENOENT;
    }
    pmu.sampling = true;
    pmu.with_stacks = request->stacks;
    pmu.with_branches = request->branches;
    pmu.starts++;
    return 0;
}

static void stop_sampling(struct source *source)
{
    (void)source;
    assert_true(pmu.sampling);
    pmu.sampling = false;
}

static int setup(void **state)
{
    static const struct source_ops ops = {.start_sampling = start_sampling,
                                          .stop_sampling = stop_sampling};
    static struct source source = {.ops = &ops};

    (void)state;
    pmu = (__typeof__(pmu)){0};
    on_demand = (struct on_demand){.source = &source};
    return 0;
}

static void pass_interval(unsigned cpu_ms, bool sampled)
{
    struct layout *layout = made_layout(0);
    struct snapshot *snapshot = made_snapshot(layout, 1);
    const struct row *row = made_thread(snapshot, 10, 10, "busy", cpu_ms);
    struct profile *profile = snapshot->profile = profile_new();

    if (sampled) {
        const struct profile_function *function = profile_add_function(
            profile, profile_add_binary(profile, BINARY_FILE, "/busy", ""), "main");

        profile_add_sample(
            profile, profile_add_thread(profile, &row->who),
            profile_add_stack(profile, NULL, profile_add_location(profile, function, 0, 0)),
            &(struct profile_weight){.samples = 1, .period = 1});
    }
    on_demand_review(&on_demand, made_total(snapshot));
    snapshot_free(snapshot);
    layout_free(layout);
}

static void branches_are_given_up_after_half_a_busy_second_without_samples(void **state)
{
    (void)state;
    on_demand_hold_sampling(&on_demand);
    pass_interval(1000, false); /* most of it came before the sampling */
    pass_interval(499, false);
    assert_true(pmu.with_branches);
    pass_interval(1, false);
    assert_true(pmu.sampling && !pmu.with_branches);
    assert_contains(on_demand.branches.message, "no samples");
    assert_string_equal(on_demand.sampling.message, "");
    pass_interval(1000, false);
    assert_int_equal(pmu.starts, 2);

    on_demand_release_sampling(&on_demand);
    assert_false(pmu.sampling);
    on_demand_hold_sampling(&on_demand);
    assert_true(pmu.with_branches);
    assert_string_equal(on_demand.branches.message, "");
}

static void one_sample_keeps_the_branches(void **state)
{
    (void)state;
    on_demand_hold_sampling(&on_demand);
    pass_interval(1, true);
    pass_interval(1000, false);
    assert_true(pmu.with_branches);
    assert_int_equal(pmu.starts, 1);
}

static void a_refusal_keeps_its_own_reason(void **state)
{
    (void)state;
    pmu.refuses_branches = true;
    on_demand_hold_sampling(&on_demand);
    pass_interval(1000, false);
    pass_interval(1000, false);
    assert_true(pmu.sampling && !pmu.with_branches);
    assert_string_equal(on_demand.branches.message, "no branch hardware");
    assert_int_equal(pmu.starts, 1);
}

static void stacks_start_on_request_and_end_with_the_sampling(void **state)
{
    struct failure failure;

    (void)state;
    on_demand_hold_sampling(&on_demand);
    pmu.refuses_stacks = true;
    assert_int_equal(on_demand_add_stacks(&on_demand, &failure), -ENOENT);
    assert_true(pmu.sampling && pmu.with_branches && !pmu.with_stacks);
    pmu.refuses_stacks = false;
    assert_int_equal(on_demand_add_stacks(&on_demand, &failure), 0);
    assert_int_equal(on_demand_add_stacks(&on_demand, &failure), 0);
    assert_true(pmu.with_branches && pmu.with_stacks && pmu.starts == 3);
    pass_interval(1000, false);
    pass_interval(1000, false);
    assert_true(!pmu.with_branches && pmu.with_stacks);
    on_demand_release_sampling(&on_demand);
    on_demand_hold_sampling(&on_demand);
    assert_false(pmu.with_stacks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(branches_are_given_up_after_half_a_busy_second_without_samples,
                               setup),
        cmocka_unit_test_setup(one_sample_keeps_the_branches, setup),
        cmocka_unit_test_setup(a_refusal_keeps_its_own_reason, setup),
        cmocka_unit_test_setup(stacks_start_on_request_and_end_with_the_sampling, setup),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
