#include "analysis/outliers.h"
#include "model/profile.h"
#include "recording/jsonl/lines.h"
#include "recording/recorder.h"
#include "recording/recording.h"

#include "made_rows.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATH "test.jsonl"

static char folder[32];
static struct layout *layout;
static struct failure failure;

static int set_up(void **state)
{
    (void)state;
    layout = made_layout(2);
    return chdir(mkdtemp(strcpy(folder, "/tmp/bpfpmu-test-XXXXXX")));
}

static int tear_down(void **state)
{
    (void)state;
    layout_free(layout);
    unlink(PATH);
    unlink(PATH ".old");
    return rmdir(folder);
}

/* Interval N has N samples in a function that is new in it, and one in main. */
static struct snapshot *interval(unsigned second, int threads)
{
    struct snapshot *snapshot = made_snapshot(layout, second);
    struct profile *profile = snapshot->profile = profile_new();
    char name[32];

    for (int tid = 10; tid < 10 + threads; tid++)
        made_counts(made_thread(snapshot, 10, tid, "worker", 100), 0, 200000000, 1.5);
    profile->setup = (struct profile_setup){.event = "cycles", .period = 1000};
    const struct profile_binary *binary = profile_add_binary(profile, BINARY_FILE, "/bin/x", "ab");
    const struct profile_thread *thread = profile_add_thread(profile, &snapshot->rows[0]->who);

    snprintf(name, sizeof(name), "step%u", second);
    for (int i = 0; i < 2; i++) {
        uint64_t samples = i ? second : 1, offset = i ? second * 16 : 0;
        const struct profile_function *function =
            profile_add_function(profile, binary, i ? name : "main");

        profile_add_sample(
            profile, thread,
            profile_add_stack(profile, NULL,
                              profile_add_location(profile, function, offset, offset)),
            &(struct profile_weight){.samples = samples, .period = samples * 1000});
    }
    return made_total(snapshot);
}

static struct recorder *start(uint64_t keep_s, uint64_t max_bytes)
{
    static struct warnings warnings;
    struct recorder_options options = {PATH, KEYS_RECORDED, keep_s * NS_PER_S, max_bytes,
                                       &warnings};
    struct recorder *recorder;

    assert_int_equal(recorder_open(&recorder, layout, &options, &failure), 0);
    return recorder;
}

/* Takes the snapshot, and returns the file's size. */
static off_t add(struct recorder *recorder, struct snapshot *snapshot)
{
    struct stat status;

    assert_int_equal(recorder_add(recorder, snapshot, &failure), 0);
    snapshot_free(snapshot);
    assert_int_equal(stat(PATH, &status), 0);
    return status.st_size;
}

static void finish(struct recorder *recorder)
{
    struct recorder_totals totals;

    assert_int_equal(recorder_finish(recorder, &totals, &failure), 0);
    recorder_close(recorder);
}

static struct source *open_range(const char *from, const char *to)
{
    struct time_range range = {0};
    struct source *source;

    assert_true(!from || time_bound_parse(&range.from, from));
    assert_true(!to || time_bound_parse(&range.to, to));
    if (recording_open(&source, PATH, &range, &failure))
        fail_msg("%s", failure.message);
    return source;
}

static struct snapshot *next(struct source *source)
{
    struct snapshot *snapshot;

    if (source->ops->next(source, &snapshot, &failure) != 1)
        fail_msg("%s", failure.message);
    return snapshot;
}

static void assert_next_is(struct source *source, unsigned second)
{
    struct snapshot *snapshot = next(source);
    char name[32];

    snprintf(name, sizeof(name), "step%u", second);
    assert_int_equal(snapshot->time, MADE_START + second * NS_PER_S);
    assert_int_equal(snapshot->profile->samples.count, 2);
    for (size_t i = 0; i < 2; i++) {
        const struct profile_sample *sample = snapshot->profile->samples.items[i];
        bool is_main = !sample->stack->location->offset;

        assert_string_equal(sample->stack->location->function->name, is_main ? "main" : name);
        assert_int_equal(sample->weight.samples, is_main ? 1 : second);
    }
    snapshot_free(snapshot);
}

static void what_is_read_back_prints_the_same(void **state)
{
    struct print_options options = {.format = format_find("json"), .keys = KEY_THREAD | KEY_CGROUP};
    struct snapshot *snapshot = made_snapshot(layout, 1);
    struct row *row = made_thread(snapshot, 10, 11, "\xff\xfe\xfd abcdefghi\xc3", 300);
    struct recorder *recorder = start(0, 0);

    (void)state;
    made_counts(row, 0, 500000000, 2);
    made_counts(row, 1, 100000000, 0.7);
    row->flags = FLAG_ESTIMATED;
    row->readings[MADE_CYCLES].variance = 123456789;
    row->readings[MADE_MISSES].running_ns /= 3;
    row->readings[MADE_MISSES].squares = 0.02;
    row->pieces = (struct pieces){.own = 3e14, .shared = 1.2e15};
    row->usage.major_faults = 2;
    row->who.image = 2;
    row->who.started = MADE_START + 250 * NS_PER_MS;
    row->who.cgroup = row->who.container_id = row->who.container = row->who.pod = "\"x\"";
    row = made_thread(snapshot, 20, 20, "partial", 100);
    made_counts(row, 1, 100000000, 1);
    row->readings[MADE_COUNTERS + MADE_CYCLES].running_ns /= 2;
    made_thread(snapshot, 30, 30, "hidden", 10)->flags = FLAG_PARTIAL;
    snapshot->idle = row_new(layout, ROW_IDLE);
    snapshot->lost.hidden_switches = 3;
    snapshot->cost.bpf_ns = 5;
    char *before = made_print(made_total(snapshot), options);

    add(recorder, snapshot);
    finish(recorder);
    struct source *source = open_range(NULL, NULL);
    char *after = made_print(snapshot = next(source), options);

    assert_string_equal(before, after);
    free(before);
    free(after);
    snapshot_free(snapshot);
    source->ops->close(source);
}

static void seeking_either_way_finds_each_samples_name(void **state)
{
    struct recorder *recorder = start(40, 0);
    unsigned seed = 1;

    (void)state;
    for (unsigned second = 1; second <= 35; second++)
        add(recorder, interval(second, 1));
    finish(recorder);
    struct source *source = open_range(NULL, NULL);

    for (int i = 0; i < 200; i++) {
        unsigned position = rand_r(&seed) % 35;

        source->ops->seek(source, position);
        assert_next_is(source, position + 1);
    }
    source->ops->close(source);
}

static void every_way_to_name_a_range_selects_the_same(void **state)
{
    static const char *const ranges[][2] = {
        {"18:00:10", "18:00:13"},
        {" 6:00:10 pm", "6:00:13PM "},
        {"2026-12-25 18:00:10", "2026-12-25t18:00:12.95"},
        {"2026-12-25T17:00:10Z", "2026-12-25 12:00:13 -05:00"},
        {"@1798218010", "1798218013.02"},
        {"-10s", "-7"},
        {"+10s", "13000 ms"},
        {"17:00:10 utc", "12:00:13-05:00"},
        {"5:00:10pm Z", "02:30:13 +0930"},
        {"2026/12/25 18:00:10", "2026/12/25 5:00:13 PM GMT"},
        {"1798218010000", "@1798218013020"},
        {"10s ago", "-6s 1000ms"},
        {"+0m10s", "0.1 min 1s  Ago"},
    };
    static const char *const bad[] = {
        "",     "25:00", "12:61",   "2026-02-30", "03:12x", "13:00pm",   "--5m",       "@",
        "soon", "1m30",  "+5m ago", "5m ago x",   "1m-3s",  "03:12 CET", "12/25/2026", "-"};
    struct recorder *recorder = start(0, 0);
    struct time_range range = {0};
    struct source *source;

    (void)state;
    for (unsigned second = 1; second <= 20; second++)
        add(recorder, interval(second, 1));
    finish(recorder);
    for (size_t i = 0; i < sizeof(ranges) / sizeof(*ranges); i++) {
        source = open_range(ranges[i][0], ranges[i][1]);
        assert_int_equal(source->ops->interval_count(source), 3);
        assert_next_is(source, 11);
        source->ops->close(source);
    }
    for (size_t i = 0; i < sizeof(bad) / sizeof(*bad); i++)
        assert_false(time_bound_parse(&range.from, bad[i]));
    time_bound_parse(&range.from, "18:05");
    assert_int_equal(recording_open(&source, PATH, &range, &failure), -ENODATA);
    assert_contains(failure.message, "from 2026-12-25 18:00:00 to 2026-12-25 18:00:20");
}

static void clock_times_follow_a_recording_over_midnight(void **state)
{
    uint64_t hour = 3600 * NS_PER_S, from, to;
    struct time_range range;

    (void)state;
    time_bound_parse(&range.from, "23:00");
    time_bound_parse(&range.to, "03:00");
    time_range_resolve(&range, MADE_START, MADE_START + 10 * hour, &from, &to);
    assert_int_equal(from, MADE_START + 5 * hour);
    assert_int_equal(to, MADE_START + 9 * hour);
    /* Of several nights, the last, even if it is not over. */
    time_range_resolve(&range, MADE_START, MADE_START + 55 * hour, &from, &to);
    assert_int_equal(from, MADE_START + 53 * hour);
    assert_int_equal(to, MADE_START + 57 * hour);
    assert_true(time_bound_parse(&range.from, "10pm UTC") && time_bound_parse(&range.to, "3am"));
    time_range_resolve(&range, MADE_START, MADE_START + 55 * hour, &from, &to);
    assert_int_equal(from, MADE_START + 53 * hour);
    assert_int_equal(to, MADE_START + 57 * hour);
    assert_true(time_bound_parse(&range.from, "-1h30m") && time_bound_parse(&range.to, "Now"));
    time_range_resolve(&range, MADE_START, MADE_START + 2 * hour, &from, &to);
    assert_int_equal(from, MADE_START + hour / 2);
    assert_int_equal(to, MADE_START + 2 * hour);
}

static void max_size_holds_over_many_rotations(void **state)
{
    const off_t limit = 96 * 1024;
    struct recorder *recorder = start(0, limit);
    unsigned seed = 1, trims = 0;
    off_t last = 0;

    (void)state;
    for (unsigned second = 1; second <= 300; second++) {
        off_t size = add(recorder, interval(second, 1 + rand_r(&seed) % 8));

        /* While it was trimmed, the old file and the copy were both on the disk. */
        assert_true(size <= limit * 2 / 3);
        trims += size < last;
        last = size;
        if (second % 37 == 0) {
            struct source *source = open_range(NULL, NULL);
            size_t count = source->ops->interval_count(source);

            for (size_t i = 0; i < count; i++)
                assert_next_is(source, second - count + 1 + i);
            assert_true(size > limit / 5);
            source->ops->close(source);
        }
    }
    assert_true(trims > 20);
    finish(recorder);
}

static void a_burst_larger_than_the_limit_loses_detail_but_no_count(void **state)
{
    struct recorder *recorder = start(0, 64 * 1024);

    (void)state;
    assert_true(add(recorder, interval(1, 500)) < 64 * 1024 * 2 / 3);
    finish(recorder);
    struct source *source = open_range(NULL, NULL);
    struct snapshot *snapshot = next(source);

    assert_int_equal(snapshot->other->tasks + snapshot->row_count, 500);
    assert_int_equal(snapshot->other->usage.cpu_ns, (500 - snapshot->row_count) * 100 * NS_PER_MS);
    snapshot_free(snapshot);
    source->ops->close(source);
}

static void keep_holds_at_least_that_long_and_not_much_more(void **state)
{
    struct recorder *recorder = start(20, 0);

    (void)state;
    for (unsigned second = 1; second <= 80; second++) {
        add(recorder, interval(second, 1));
        struct source *source = open_range(NULL, NULL);

        assert_in_range(source->ops->interval_count(source), second < 20 ? second : 20, 25);
        source->ops->close(source);
    }
    finish(recorder);
}

static size_t find_outliers(unsigned spike_ms, struct outlier *found)
{
    struct outliers *outliers = outliers_new();
    unsigned seed = 1;

    for (unsigned second = 1; second <= 600; second++) {
        struct snapshot *snapshot = made_snapshot(layout, second);

        made_thread(snapshot, 1, 1, "hog", 900 + rand_r(&seed) % 100);
        if (spike_ms && (second == 301 || second == 302))
            made_thread(snapshot, 2, 2, "backup", spike_ms);
        outliers_add(outliers, made_total(snapshot));
        snapshot_free(snapshot);
    }
    size_t count = outliers_find(outliers, found);

    outliers_free(outliers);
    return count;
}

static void a_spike_stands_out_and_the_steady_hog_is_not_blamed(void **state)
{
    struct outlier found[OUTLIER_MAX];

    (void)state;
    assert_int_equal(find_outliers(0, found), 0);
    assert_int_equal(find_outliers(500, found), 1);
    assert_int_equal(found->from, MADE_START + 300 * NS_PER_S);
    assert_int_equal(found->to, MADE_START + 302 * NS_PER_S);
    assert_string_equal(found->comm, "backup");
    assert_int_equal(found->pid, 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(what_is_read_back_prints_the_same),
        TEST(seeking_either_way_finds_each_samples_name),
        TEST(every_way_to_name_a_range_selects_the_same),
        TEST(clock_times_follow_a_recording_over_midnight),
        TEST(max_size_holds_over_many_rotations),
        TEST(a_burst_larger_than_the_limit_loses_detail_but_no_count),
        TEST(keep_holds_at_least_that_long_and_not_much_more),
        TEST(a_spike_stands_out_and_the_steady_hog_is_not_blamed),
    };

    setenv("TZ", "CET-1", 1);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
