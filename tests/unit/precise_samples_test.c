/* Intel's driver can write precise samples to a ring in batches, past the BPF program. No test
 * machine does, so these stand in for the kernel's side. */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "collect/sample/cpu_rings.h"
#include "made_rows.h"

static struct perf_event_attr opened;
static perf_buffer_event_fn take_record;
static void *rings_context;

int plan_open_event(const struct perf_event_attr *attr, int cpu, int leader, const char *procfs,
                    struct failure *why)
{
    (void)cpu, (void)leader, (void)procfs, (void)why;
    opened = *attr;
    return open("/dev/zero", O_RDONLY);
}

int ioctl(int fd, unsigned long request, ...)
{
    (void)fd, (void)request;
    return 0;
}

int bpf_map_create(enum bpf_map_type map_type, const char *map_name, __u32 key_size,
                   __u32 value_size, __u32 max_entries, const struct bpf_map_create_opts *opts)
{
    (void)map_type, (void)map_name, (void)key_size, (void)value_size, (void)max_entries, (void)opts;
    return open("/dev/zero", O_RDONLY);
}

struct perf_buffer *perf_buffer__new_raw(int map_fd, size_t page_cnt, struct perf_event_attr *attr,
                                         perf_buffer_event_fn event_cb, void *ctx,
                                         const struct perf_buffer_raw_opts *opts)
{
    (void)map_fd, (void)page_cnt, (void)attr, (void)opts;
    take_record = event_cb;
    rings_context = ctx;
    return ctx;
}

void perf_buffer__free(struct perf_buffer *pb)
{
    (void)pb;
}

static void open_sampler(const char *event)
{
    static struct event_choice choice;
    struct sampling_request request = {.event = event, .period = 100003};
    struct live_options options = {.sysfs = "/sys", .procfs = "/proc"};
    struct cpuset cpus = {0};
    struct failure failure;

    cpuset_add(&cpus, 0);
    assert_int_equal(
        event_choice_make(&choice, &(struct event_need){&request, &options, &cpus, NULL}, &failure),
        0);
}

static void a_precise_event_asks_for_each_sample_at_once(void **state)
{
    (void)state;
    open_sampler("cpu-clock:pp");
    assert_true(opened.precise_ip == 2 && !opened.freq && !opened.watermark);
    assert_int_equal(opened.wakeup_events, 1);
    open_sampler("cpu-clock");
    assert_int_equal(opened.wakeup_events, 0);
}

static void samples_that_go_past_the_program_are_counted_as_lost(void **state)
{
    struct perf_event_header stray = {.type = PERF_RECORD_SAMPLE, .size = sizeof(stray)};
    struct {
        _Alignas(uint64_t) struct perf_event_header header;
        uint64_t count, rest[16];
    } dropped = {{.type = PERF_RECORD_LOST_SAMPLES, .size = sizeof(dropped)}, .count = 5};
    struct profile_losses lost = {0};
    struct cpu_rings *rings;
    struct failure failure;

    (void)state;
    assert_int_equal(cpu_rings_open(&rings,
                                    &(struct cpu_rings_wiring){.sysfs = "/sys", .lost = &lost},
                                    &(struct cpuset){0}, &failure),
                     0);
    take_record(rings_context, 0, &stray);
    assert_int_equal(lost.undelivered, 1);
    take_record(rings_context, 0, &dropped.header);
    assert_int_equal(lost.undelivered, 6);
    cpu_rings_close(rings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_precise_event_asks_for_each_sample_at_once),
        cmocka_unit_test(samples_that_go_past_the_program_are_counted_as_lost),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
