#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>

#include "bpf/count/read_error.h"

static void a_count_with_its_top_bit_set_is_no_error(void **state)
{
    (void)state;
    assert_int_equal(read_failed(0), 0);
    assert_int_equal(read_failed(UINT32_MAX - EINVAL), 0);
    assert_int_equal(read_failed(1ULL << 63), 0);
    assert_int_equal(read_failed(UINT64_MAX - 100000), 0);
    assert_int_equal(read_failed(-EPERM), 1);
    assert_int_equal(read_failed(-4095), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_count_with_its_top_bit_set_is_no_error)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
