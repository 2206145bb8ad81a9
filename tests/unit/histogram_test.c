#include "base/histogram.h"

#include <math.h>
#include <stdlib.h>

#include "base/spread.h"
#include "workshop.h"

#define VALUES 20000

static void few_values_give_exact_quantiles(void **state)
{
    struct histogram histogram = {0};

    (void)state;
    assert_true(isnan(histogram_quantile(&histogram, 0.5)));
    histogram_add(&histogram, 900, 1);
    histogram_add(&histogram, 10, 98);
    histogram_add(&histogram, 50, 1);
    assert_true(histogram_quantile(&histogram, 0.5) == 10);
    assert_true(histogram_quantile(&histogram, 0.99) == 50);
    assert_true(histogram.max == 900);
    assert_int_equal(histogram_count_up_to(&histogram, 50), 99);
}

/* From a microsecond to a second. */
static void a_merged_spread_of_a_million_keeps_its_quantiles_within_6_percent(void **state)
{
    static double values[VALUES];
    struct histogram sum = {0};

    (void)state;
    srand48(1);
    for (size_t done = 0; done < VALUES; done += 100) {
        struct histogram part = {0};

        for (size_t i = done; i < done + 100; i++)
            histogram_add(&part, values[i] = 1000 * pow(1e6, drand48()), 1);
        histogram_merge(&sum, &part);
    }
    struct spread spread = spread_of(values, VALUES);

    assert_int_equal(sum.count, VALUES);
    assert_true(sum.max == spread.max);
    assert_true(fabs(histogram_quantile(&sum, 0.5) / spread.median - 1) < 0.06);
    assert_true(fabs(histogram_quantile(&sum, 0.99) / values[VALUES * 99 / 100] - 1) < 0.06);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(few_values_give_exact_quantiles),
        cmocka_unit_test(a_merged_spread_of_a_million_keeps_its_quantiles_within_6_percent),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
