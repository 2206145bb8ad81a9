#include "metric/ranking.h"
#include "metric/rollup.h"

#include "made_rows.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* From the sanitizer's runtime, whose header gcc doesn't ship. */
size_t __sanitizer_get_current_allocated_bytes(void);

static struct layout *layout;
static struct rollup *rollup;

static int set_up(void **state)
{
    (void)state;
    layout = made_layout(1);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    rollup_free(rollup);
    rollup = NULL;
    layout_free(layout);
    return 0;
}

static void start(const char *by, const char *comm)
{
    struct failure failure;
    unsigned keys;

    rollup_free(rollup);
    assert_int_equal(rollup_parse_keys(by, &keys, &failure), 0);
    rollup = rollup_new(layout, keys);
    assert_int_equal(rollup_filter(rollup, comm, &failure), 0);
}

/* Takes the snapshot. */
static const struct snapshot *add(struct snapshot *snapshot)
{
    rollup_add(rollup, made_total(snapshot));
    snapshot_free(snapshot);
    return rollup_result(rollup);
}

static struct snapshot *five_threads(unsigned second)
{
    static const struct {
        int pid, tid, cpu;
        const char *comm, *cgroup, *container;
    } threads[] = {
        {10, 10, 0, "server", "/a/1", "aaaa"},    {10, 11, 0, "worker-1", "/a/1", "aaaa"},
        {10, 12, 1, "worker-22", "/a/1", "aaaa"}, {20, 21, 1, "worker-1", "/a/2", "aaaa"},
        {30, 30, 1, "cron", "/", NULL},
    };
    struct snapshot *snapshot = made_snapshot(layout, second);

    for (size_t i = 0; i < 5; i++) {
        struct row *row =
            made_thread(snapshot, threads[i].pid, threads[i].tid, threads[i].comm, 1U << i);

        row->who.last_cpu = threads[i].cpu;
        row->who.cgroup = snapshot_keep_string(snapshot, threads[i].cgroup);
        row->who.container_id = snapshot_keep_string(snapshot, threads[i].container);
    }
    return snapshot;
}

/* Each row as "name/threads/ms". */
static void assert_rows(const struct snapshot *sums, unsigned keys, const char *expected)
{
    char text[512] = "";

    for (size_t i = 0; i < sums->row_count; i++) {
        char *name = row_name(sums->rows[i], keys);

        snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%s/%u/%u", i ? ", " : "",
                 name, sums->rows[i]->tasks, (unsigned)(sums->rows[i]->usage.cpu_ns / NS_PER_MS));
        free(name);
    }
    assert_string_equal(text, expected);
}

static void every_key_sums_its_rows_and_counts_each_thread_once(void **state)
{
    static const char *const cases[][2] = {
        {"thread", "server/1/2, worker-1/1/4, worker-22/1/8, worker-1/1/16, cron/1/32"},
        {"process", "server/3/14, server/1/16, cron/1/32"},
        {"comm", "server/1/2, worker-1/2/20, worker-22/1/8, cron/1/32"},
        {"pool", "server/1/2, worker-*/2/12, worker-*/1/16, cron/1/32"},
        {"cgroup", "/a/1/3/14, /a/2/1/16, //1/32"},
        {"container", "aaaa/4/30, [host]/1/32"},
        {"cpu", "cpu0/2/6, cpu1/3/56"},
        {" Process , CPU,", "server/2/6, server/1/8, server/1/16, cron/1/32"},
    };
    struct failure failure;
    unsigned keys;

    (void)state;
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        start(cases[i][0], NULL);
        add(five_threads(1));
        const struct snapshot *sums = add(five_threads(2));

        rollup_parse_keys(cases[i][0], &keys, &failure);
        assert_rows(sums, keys, cases[i][1]);
        assert_int_equal(sums->total->tasks, 5);
        assert_int_equal(sums->interval_ns, 2 * NS_PER_S);
    }
    assert_int_equal(rollup_parse_keys("thread,pod", &keys, &failure), -EINVAL);
    assert_contains(failure.message, "'pod'");
    assert_int_equal(rollup_parse_keys(" ,", &keys, &failure), -EINVAL);
}

static void an_exec_splits_a_row_and_a_rename_does_not(void **state)
{
    struct snapshot *snapshot = made_snapshot(layout, 1);

    (void)state;
    start("process", NULL);
    made_thread(snapshot, 10, 10, "sh", 1);
    made_thread(snapshot, 10, 10, "postgres", 2)->who.image = 1;
    add(snapshot);
    snapshot = made_snapshot(layout, 2);
    made_thread(snapshot, 10, 10, "walwriter", 4)->who.image = 1;
    struct row *reused = made_thread(snapshot, 10, 10, "newcomer", 8);

    reused->who.process_id = reused->who.thread_id = 99;
    assert_rows(add(snapshot), KEY_PROCESS, "sh/1/1, walwriter/1/6, newcomer/1/8");
}

static void a_process_ends_with_its_last_thread(void **state)
{
    struct snapshot *snapshot = made_snapshot(layout, 1);

    (void)state;
    start("process", NULL);
    made_thread(snapshot, 10, 10, "server", 1)->who.ended = 100;
    made_thread(snapshot, 10, 11, "worker", 1)->who.started = 50;
    const struct row *process = add(snapshot)->rows[0];

    assert_int_equal(process->who.started, 0);
    assert_int_equal(process->who.ended, 0);
    snapshot = made_snapshot(layout, 2);
    made_thread(snapshot, 10, 11, "worker", 1)->who.ended = 200;
    made_thread(snapshot, 10, 11, "worker", 1);
    assert_int_equal(add(snapshot)->rows[0]->who.ended, 200);
    assert_int_equal(process->tasks, 2);
}

static void add_titled(unsigned second, int tid, const char *title, uint64_t resident_bytes)
{
    struct snapshot *snapshot = made_snapshot(layout, second);
    struct identity *who = &made_thread(snapshot, 10, tid, "server", 1)->who;

    who->cmdline = snapshot_keep_string(snapshot, title);
    who->resident_bytes = resident_bytes;
    add(snapshot);
}

static void totals_that_are_grouped_again_have_the_newest_title_and_memory(void **state)
{
    struct rollup *again = rollup_new(layout, KEY_PROCESS);

    (void)state;
    start("thread", NULL);
    add_titled(1, 10, "first", 300);
    add_titled(2, 11, "second", 200);
    add_titled(3, 10, "third", 100);
    rollup_add(again, rollup_result(rollup));
    assert_string_equal(rollup_result(again)->rows[0]->who.cmdline, "third");
    assert_int_equal(rollup_result(again)->rows[0]->who.resident_bytes, 100);
    rollup_free(again);
}

static void old_titles_take_no_memory(void **state)
{
    char title[32];

    (void)state;
    start("process", NULL);
    add_titled(1, 10, "first", 0);
    size_t before = __sanitizer_get_current_allocated_bytes();

    for (unsigned second = 2; second < 2000; second++) {
        snprintf(title, sizeof(title), "serving request %u", second);
        add_titled(second, 10, title, 0);
    }
    assert_in_range(__sanitizer_get_current_allocated_bytes(), 0, before + 1000);
}

static void ratios_come_from_sums(void **state)
{
    struct snapshot *snapshot = made_snapshot(layout, 1);
    struct measures measures;

    (void)state;
    start("process", NULL);
    made_counts(made_thread(snapshot, 10, 10, "slow", 9), 0, 9000000, 1);
    made_counts(made_thread(snapshot, 10, 11, "fast", 1), 0, 1000000, 3);
    measure_row(&measures, layout, add(snapshot)->rows[0], NS_PER_S);
    assert_float_equal(measures.ipc.number, 1.2, 1e-6);
}

static void what_is_filtered_or_cut_is_other(void **state)
{
    struct metric_table *table = metric_table_new(layout, KEY_THREAD);
    struct ranking_order order;
    struct ranking ranking;
    struct failure failure;

    (void)state;
    start("thread", "^work");
    const struct snapshot *sums = add(five_threads(1));

    assert_int_equal(ranking_parse_order(&order, table, "+TIME", &failure), 0);
    ranking_make(&ranking, sums, &order, 1);
    assert_int_equal(ranking.rows[0]->who.tid, 11);
    assert_int_equal(ranking.cut, 2);
    assert_int_equal(ranking.other->tasks, 4);
    assert_int_equal(ranking.other->usage.cpu_ns + ranking.rows[0]->usage.cpu_ns,
                     sums->total->usage.cpu_ns);
    ranking_release(&ranking);
    assert_int_equal(ranking_parse_order(&order, table, "speed", &failure), -EINVAL);
    assert_contains(failure.message, "cpu_percent");
    rollup_free(rollup);
    rollup = rollup_new(layout, KEY_THREAD);
    assert_int_equal(rollup_filter(rollup, "(", &failure), -EINVAL);
    metric_table_free(table);
}

static void unmeasured_rows_sort_last_in_both_directions(void **state)
{
    struct metric_table *table = metric_table_new(layout, KEY_PROCESS);
    struct snapshot *snapshot = made_snapshot(layout, 1);
    struct ranking ranking;

    (void)state;
    made_thread(snapshot, 1, 1, "unmeasured", 3);
    made_counts(made_thread(snapshot, 2, 2, "slow", 2), 0, 1000, 0.5);
    made_counts(made_thread(snapshot, 3, 3, "fast", 1), 0, 1000, 2);
    for (int ascending = 0; ascending < 2; ascending++) {
        ranking_make(&ranking, snapshot,
                     &(struct ranking_order){metric_find(table, "ipc"), ascending}, 0);
        assert_int_equal(ranking.rows[0]->who.pid, ascending ? 2 : 3);
        assert_int_equal(ranking.rows[2]->who.pid, 1);
        assert_null(ranking.other);
        ranking_release(&ranking);
    }
    snapshot_free(snapshot);
    metric_table_free(table);
}

static void a_fork_storm_takes_no_memory_beyond_its_rows(void **state)
{
    size_t settled = 0;
    int pid = 1;

    (void)state;
    start("comm", NULL);
    for (unsigned second = 1; second <= 100; second++) {
        struct snapshot *snapshot = made_snapshot(layout, second);

        for (int i = 0; i < 500; i++, pid++)
            made_thread(snapshot, pid, pid, "cc1", 1)->who.ended = 1;
        add(snapshot);
        if (second == 10)
            settled = __sanitizer_get_current_allocated_bytes();
    }
    assert_int_equal(rollup_result(rollup)->rows[0]->tasks, 50000);
    assert_true(__sanitizer_get_current_allocated_bytes() < settled + 65536);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_key_sums_its_rows_and_counts_each_thread_once),
        TEST(an_exec_splits_a_row_and_a_rename_does_not),
        TEST(a_process_ends_with_its_last_thread),
        TEST(totals_that_are_grouped_again_have_the_newest_title_and_memory),
        TEST(old_titles_take_no_memory),
        TEST(ratios_come_from_sums),
        TEST(what_is_filtered_or_cut_is_other),
        TEST(unmeasured_rows_sort_last_in_both_directions),
        TEST(a_fork_storm_takes_no_memory_beyond_its_rows),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
