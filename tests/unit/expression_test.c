#include "base/expression/definitions.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#undef fail
#include <cmocka.h>

/* A name is worth its length, but for "gone". */
static double length_of(const char *name, void *unused)
{
    (void)unused;
    return strcmp(name, "gone") ? (double)strlen(name) : NAN;
}

static struct expression *same_leaf(const struct expression *leaf, void *unused)
{
    (void)unused;
    return expression_copy(leaf);
}

static struct expression *parsed(const char *text)
{
    struct expression *expression;
    struct failure failure;

    if (expression_parse(&expression, text, &failure))
        fail_msg("%s: %s", text, failure.message);
    return expression;
}

static bool same_number(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

static void operators_bind_as_in_the_vendors_lists(void **state)
{
    static const struct {
        const char *text;
        double value;
    } cases[] = {
        {"1 + 2 * 3", 7},
        {"8 - 2 - 1", 5},
        {"8 / 2 / 2 % 3", 2},
        {"- -2 * -abc", -6},
        {" 1e3+.5E-0\r\n", 1000.5},
        {"4k_pages + 0x10", 24},
        {"a\\-b + cpu@a\\,b\\=1@k", 14},
        {"msr@tsc\\,cpu=x@", 14},
        {"1 + 1 > 1 & 2 < 1 | 1 ^ 0", 1},
        {"1 + 2 if 0 else 3 if a else 4", 3},
        {"MIN(3, ab) + max(3, ab) + d_ratio(5, 0)", 5},
        {"1 if a else gone", 1},
        {"1 if gone else 2", NAN},
        {"min(1, gone)", NAN},
        {"1 / (a - a)", NAN},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct expression *expression = parsed(cases[i].text);
        double value = expression_evaluate(expression, length_of, NULL);

        if (!same_number(value, cases[i].value))
            fail_msg("%s gave %g", cases[i].text, value);
        expression_free(expression);
    }
}

static void assert_refused(const char *text, const char *words)
{
    struct expression *expression;
    struct failure failure;

    assert_int_equal(expression_parse(&expression, text, &failure), -EINVAL);
    if (!strstr(failure.message, words))
        fail_msg("%.40s: %s", text, failure.message);
}

static void a_fault_has_its_position_and_cause(void **state)
{
    (void)state;
    assert_refused("", "expected a number, a name or '(' at position 1, the end");
    assert_refused("(a + b", "expected an operator or ')' at position 7");
    assert_refused("a b", "expected an operator at position 3, before 'b'");
    assert_refused("min(a)", "a second argument at position 6");
    assert_refused("a if b", "'else' at position 7");
    assert_refused("1e999", "too large");
    assert_refused("a + #", "expected a name at position 6");
}

static void depth_and_length_have_limits(void **state)
{
    static const char *const pieces[] = {"(", "a+", "min(1,", "1 if 1 else ", "-(", "a"};

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(pieces); i++) {
        char *text = memory_new(100000, strlen(pieces[i]) + 1), *end = text;

        for (int n = 0; n < 100000; n++)
            end = stpcpy(end, pieces[i]);
        assert_refused(text, "too ");
        free(text);
    }
}

static struct expression *random_expression(unsigned *seed, int depth)
{
    static const char *const names[] = {"a", "gone", "cpu/a,b=1/k", "12", "min", "x-y@z", "if"};
    enum expression_kind kind = rand_r(seed) % (depth ? EXPRESSION_KINDS : EXPRESSION_CONSTANT);

    if (kind == EXPRESSION_NUMBER)
        return expression_number((rand_r(seed) % 9 - 4) / 3.0);
    if (kind < EXPRESSION_MIN)
        return expression_leaf(kind, names[rand_r(seed) % ARRAY_SIZE(names)]);
    struct expression *first = random_expression(seed, depth - 1);
    struct expression *second = random_expression(seed, depth - 1);

    return expression_join(kind, first, second,
                           kind == EXPRESSION_IF ? random_expression(seed, depth - 1) : NULL);
}

static void printing_and_folding_keep_the_meaning(void **state)
{
    unsigned seed = 1;

    (void)state;
    for (int i = 0; i < 5000; i++) {
        struct expression *original = random_expression(&seed, i % 5);
        char *text = expression_print(original);
        struct expression *again = parsed(text);
        struct expression *folded = expression_rewrite(original, same_leaf, NULL);

        if (!expression_equal(original, again) ||
            !same_number(expression_evaluate(original, length_of, NULL),
                         expression_evaluate(folded, length_of, NULL)))
            fail_msg("%s", text);
        expression_free(original);
        expression_free(again);
        expression_free(folded);
        free(text);
    }
}

static void a_list_is_cut_only_at_its_own_commas(void **state)
{
    struct definitions list = {0};
    struct failure failure;

    (void)state;
    assert_int_equal(definitions_parse(&list, " a ,, b = min(1, 2),c=p@x\\,y\\=1@\r\n", &failure),
                     0);
    assert_int_equal(list.count, 3);
    assert_string_equal(list.items[0].name, "a");
    assert_null(list.items[0].expression);
    assert_int_equal(list.items[1].expression->kind, EXPRESSION_MIN);
    assert_string_equal(list.items[2].expression->name, "p/x,y=1/");
    definitions_release(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operators_bind_as_in_the_vendors_lists),
        cmocka_unit_test(a_fault_has_its_position_and_cause),
        cmocka_unit_test(depth_and_length_have_limits),
        cmocka_unit_test(printing_and_folding_keep_the_meaning),
        cmocka_unit_test(a_list_is_cut_only_at_its_own_commas),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
