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
            struct mapping added = {.start = start,
                                    .end = end,
                                    .offset = start + random() % 2,
                                    .since = time,
                                    .file = &files[random() % 2]};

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

                assert_int_equal(found != NULL, held->file != NULL);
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

static void a_child_has_what_its_parent_had_at_the_fork(void **state)
{
    struct mapped_file before = {0}, after = {0}, own = {0};
    struct mappings parent = {0}, child = {0};

    (void)state;
    mappings_add(&parent, &(struct mapping){.end = 10, .offset = 100, .since = 1, .file = &before});
    mappings_add(&parent, &(struct mapping){.start = 6, .end = 20, .since = 3, .file = &after});
    mappings_add(&child, &(struct mapping){.start = 2, .end = 4, .since = 3, .file = &own});
    mappings_inherit(&child, &parent, 2, true);
    for (uint64_t page = 0; page < 10; page++) {
        const struct mapping *found = mappings_find(&child, page, 4);

        assert_ptr_equal(found->file, page == 2 || page == 3 ? &own : &before);
        assert_true(found->file == &own || found->offset - found->start == 100);
    }
    assert_null(mappings_find(&child, 10, 4));
    mappings_release(&parent);
    mappings_release(&child);
    assert_int_equal(before.users + after.users + own.users, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_address_gives_what_it_held_at_each_time),
        cmocka_unit_test(a_child_has_what_its_parent_had_at_the_fork),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
