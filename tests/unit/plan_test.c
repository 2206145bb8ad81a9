/* Plans for machines that exist only as a sysfs tree, with trials that always succeed. */
#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include <cmocka.h>
#undef fail /* cmocka and base/failure.h each have one */

#include "base/memory.h"
#include "pmu/machine.h"
#include "pmu/sampling_event.h"

#define DEVICES "bus/event_source/devices/"

static char root[64];
static struct plan plan;
static struct layout *layout;
static struct failure failure;
static struct cpuset tried;

/* This takes the place of the library's, and the descriptor reads as a group that runs. */
int plan_open_event(const struct perf_event_attr *attr, int cpu, int leader, const char *procfs,
                    struct failure *why)
{
    (void)attr, (void)leader, (void)procfs, (void)why;
    cpuset_add(&tried, cpu);
    return open("/dev/zero", O_RDONLY);
}

int ioctl(int fd, unsigned long request, ...)
{
    (void)fd, (void)request;
    return 0;
}

static void put(const char *name, const char *text)
{
    char *path = memory_printf("%s/%s", root, name);

    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    fprintf(file, "%s\n", text);
    fclose(file);
    free(path);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static int set_up(void **state)
{
    (void)state;
    tried = (struct cpuset){0};
    unsetenv("BPFPMU_CPUID");
    snprintf(root, sizeof(root), "/tmp/bpfpmu-plan-XXXXXX");
    return !mkdtemp(root);
}

static int tear_down(void **state)
{
    (void)state;
    layout_free(layout);
    layout = NULL;
    return nftw(root, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static int make(const char *events, const char *cpu_list)
{
    struct cpuset cpus;

    cpuset_parse(&cpus, cpu_list);
    layout_free(layout);
    layout = layout_new();
    return plan_make(
        &plan, layout,
        &(struct plan_request){
            .sysfs = root, .procfs = root, .cpus = &cpus, .events = events, .topdown_level = -1},
        &failure);
}

static void put_amd(void)
{
    put(DEVICES "cpu/type", "4");
    put(DEVICES "cpu/format/event", "config:0-7,32-35");
    put(DEVICES "cpu/format/umask", "config:8-15");
    put(DEVICES "cpu/format/edge", "config:18");
    put(DEVICES "cpu/format/ldlat", "config1:0-15");
    put(DEVICES "cpu/events/cpu-cycles", "event=0x76");
}

static void put_hybrid(void)
{
    put(DEVICES "cpu_core/type", "4");
    put(DEVICES "cpu_core/cpus", "0-15");
    put(DEVICES "cpu_atom/type", "10");
    put(DEVICES "cpu_atom/cpus", "16-23");
}

static void terms_are_encoded_through_the_format_folder(void **state)
{
    (void)state;
    put_amd();
    assert_int_equal(
        make("cpu/event=0x1a0, umask=30, edge, ldlat=3/k,cpu/cpu-cycles,umask=1/", "0"), 0);
    assert_int_equal(plan.kinds[0].attrs[0].config, 0x100041ea0);
    assert_int_equal(plan.kinds[0].attrs[0].config1, 3);
    assert_true(plan.kinds[0].attrs[0].exclude_user && !plan.kinds[0].attrs[0].exclude_kernel);
    assert_int_equal(plan.kinds[0].attrs[1].config, 0x176);
    assert_int_equal(make("cpu/event=0x1000/", "0"), -EINVAL);
    assert_non_null(strstr(failure.message, "too large"));
}

static void generic_and_raw_events_get_the_kernels_numbers(void **state)
{
    (void)state;
    put_amd();
    assert_int_equal(make("dtlb-store-misses,r1A4,branch-misses", "0"), 0);
    assert_int_equal(plan.kinds[0].attrs[0].type, PERF_TYPE_HW_CACHE);
    assert_int_equal(plan.kinds[0].attrs[0].config, PERF_COUNT_HW_CACHE_DTLB |
                                                        PERF_COUNT_HW_CACHE_OP_WRITE << 8 |
                                                        PERF_COUNT_HW_CACHE_RESULT_MISS << 16);
    assert_int_equal(plan.kinds[0].attrs[1].type, PERF_TYPE_RAW);
    assert_int_equal(plan.kinds[0].attrs[1].config, 0x1a4);
    assert_int_equal(plan.kinds[0].attrs[2].config, PERF_COUNT_HW_BRANCH_MISSES);
}

static void software_events_share_one_pinned_group_unless_braced(void **state)
{
    const struct plan_kind *kind = &plan.kinds[0];

    (void)state;
    put_amd();
    assert_int_equal(make("cs,{page-faults,cycles},instructions,cs", "0"), 0);
    assert_int_equal(kind->group_count, 2);
    assert_int_equal(kind->groups[0].count, 3);
    assert_string_equal(layout->kinds[0].counters[2].name, "page-faults");
    assert_string_equal(layout->kinds[0].counters[4].name, "cs#2");
    for (size_t i = 0; i < kind->counter_count; i++)
        assert_int_equal(kind->attrs[i].pinned, i == 0 || i == 3);
}

static void ipc_needs_one_filter_for_both(void **state)
{
    (void)state;
    put_amd();
    assert_int_equal(make("cycles:k,instructions:u", "0"), 0);
    assert_int_equal(layout->ipc_missing.code, REASON_NOT_ASKED);
    assert_int_equal(make("cycles:k,instructions:u,cpu-cycles:u", "0"), 0);
    assert_int_equal(layout->kinds[0].cycles, 2);
}

static void each_kind_of_core_gets_its_own_cpus_and_pmu(void **state)
{
    (void)state;
    put_hybrid();
    assert_int_equal(make("r3c,cpu_atom/config=1/", "0-11,23"), 0);
    assert_string_equal(layout->kinds[1].name, "cpu_atom");
    assert_true(cpuset_has(&plan.kinds[1].cpus, 23) && !cpuset_has(&plan.kinds[0].cpus, 23));
    assert_true(cpuset_has(&plan.kinds[0].cpus, 127));
    assert_int_equal(plan.kinds[0].counter_count, 1);
    assert_int_equal(plan.kinds[1].counter_count, 2);
    assert_int_equal(plan.kinds[1].attrs[0].type, 10);
    assert_true(cpuset_count(&tried) == 2 && cpuset_has(&tried, 0) && cpuset_has(&tried, 23));
    assert_int_equal(layout->note_count, 0);
}

static void no_unwatched_cpu_is_tried(void **state)
{
    (void)state;
    put_hybrid();
    assert_int_equal(make(NULL, "17-18"), 0);
    assert_true(cpuset_count(&tried) == 1 && cpuset_has(&tried, 17));
    assert_int_equal(plan.kinds[0].counter_count, 0);
    assert_null(layout->ipc_missing.text);
}

static void the_cpu_is_read_from_whichever_files_exist(void **state)
{
    static const char *const cases[][2] = {
        {"vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 17\nmodel name\t: x",
         "AuthenticAMD-25-11"},
        {"cpu\t\t: POWER10\nrevision\t: 2.0 (pvr 0080 0200)", "0x00800200"},
        {"mvendorid\t: 0x5b7\nmarchid\t\t: 0x0\nmimpid\t\t: 0x0", "0x5b7-0x0-0x0"},
        {"cpu model\t\t: MIPS 74Kc V4.12", "MIPS 74Kc V4.12"},
        {"", "unknown"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        put("cpuinfo", cases[i][0]);
        assert_int_equal(make("cs", "0"), 0);
        assert_string_equal(layout->cpu_model, cases[i][1]);
    }
    put("devices/system/cpu/cpu0/regs/identification/midr_el1", "0x00000000410fd4f0");
    assert_int_equal(make("cs", "0"), 0);
    assert_string_equal(layout->cpu_model, "0x00000000410fd4f0");
}

static void a_hypervisor_is_found_without_the_x86_flag(void **state)
{
    const struct machine machine = {.sysfs = root, .procfs = root};

    (void)state;
    assert_null(machine_hypervisor(&machine));
    put("firmware/devicetree/base/ibm,partition-name", "db1");
    assert_string_equal(machine_hypervisor(&machine), "PowerVM");
    put("class/dmi/id/product_name", "Virtual Machine");
    assert_string_equal(machine_hypervisor(&machine), "Hyper-V");
    put("class/dmi/id/product_name", "KVM Virtual Machine");
    assert_string_equal(machine_hypervisor(&machine), "KVM");
}

static void power_counts_cycles_on_pmc6_but_samples_elsewhere(void **state)
{
    static struct sampling_event event;

    (void)state;
    setenv("BPFPMU_CPUID", " 0x00800200 ", 1);
    put(DEVICES "cpu/type", "4");
    put(DEVICES "cpu/format/event", "config:0-59");
    assert_int_equal(make("cpu-cycles", "0"), 0);
    assert_int_equal(plan.kinds[0].attrs[0].config, 0x600f4);
    assert_int_equal(sampling_events_resolve(&event, &(size_t){1}, "cycles:upp",
                                             &(struct plan_request){.sysfs = root}, &failure),
                     0);
    assert_int_equal(event.kinds[0].attr.type, PERF_TYPE_HARDWARE);
    assert_true(event.kinds[0].attr.precise_ip == 2 && event.kinds[0].attr.exclude_kernel);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(terms_are_encoded_through_the_format_folder),
        TEST(generic_and_raw_events_get_the_kernels_numbers),
        TEST(software_events_share_one_pinned_group_unless_braced),
        TEST(ipc_needs_one_filter_for_both),
        TEST(each_kind_of_core_gets_its_own_cpus_and_pmu),
        TEST(no_unwatched_cpu_is_tried),
        TEST(the_cpu_is_read_from_whichever_files_exist),
        TEST(a_hypervisor_is_found_without_the_x86_flag),
        TEST(power_counts_cycles_on_pmc6_but_samples_elsewhere),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
