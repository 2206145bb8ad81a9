#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>
#undef fail /* base/failure.h has its own */

#include "symbol/process/mappings.h"

#define PAGES 24
#define STEPS 60

/* Against a plain table of what each page held after each step. */
static void every_address_gives_what_it_held_at_each_time(void **state)
{
    (void)state;
    srandom(1);
    for (int round = 0; round < 100; round++) {
        struct mapped_file files[2] = {0};
        struct mapping history[STEPS + 1][PAGES] = {0};
        struct mappings mappings = {0};

        for (uint64_t time = 1; time <= STEPS; time++) {
            uint64_t start = random() % PAGES, end = start + 1 + random() % (PAGES - start);
            struct mapping added = {start, end, start + random() % 2,
                                    time,  0,   &files[random() % 2]};

            mappings_add(&mappings, &added);
            for (uint64_t page = 0; page < PAGES; page++)
                history[time][page] = start <= page && page < end ? added : history[time - 1][page];
        }
        for (uint64_t time = 1; time <= STEPS; time++) {
            if (time == STEPS / 2)
                mappings_forget_before(&mappings, time);
            for (uint64_t page = 0; page < PAGES; page++) {
                const struct mapping *found = mappings_find(&mappings, page, time),
                                     *held = &history[time][page];

                assert_int_equal(found != NULL, history[STEPS][page].file != NULL);
                if (!held->file)
                    continue;
                assert_ptr_equal(found->file, held->file);
                assert_int_equal(found->offset - found->start, held->offset - held->start);
            }
        }
        mappings_release(&mappings);
        assert_int_equal(files[0].users + files[1].users, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_address_gives_what_it_held_at_each_time),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
