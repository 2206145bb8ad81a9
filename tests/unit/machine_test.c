/* What is made of a machine's sysfs, and of a kernel that won't count in guests. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "pmu/cpuid.h"
#include "pmu/event.h"
#include "pmu/plan.h"
#include "workshop.h"

#define CPU "bus/event_source/devices/cpu/"
#define OPENED_FD 99

static struct machine machine;
/* What perf_event_open fails with, by exclude_guest. */
static int refusals[2];

/* This takes the place of the C library's. */
long syscall(long number, ...)
{
    va_list args;

    va_start(args, number);
    errno = refusals[va_arg(args, const struct perf_event_attr *)->exclude_guest];
    va_end(args);
    return errno ? -1 : OPENED_FD;
}

static int clear_files(void **state)
{
    (void)state;
    workshop_run("rm -rf bus class module cpuinfo");
    return 0;
}

static void put(const char *path, const char *text)
{
    workshop_run("mkdir -p $(dirname %s)", path);
    workshop_write(path, text);
}

static const struct core *first_core(void)
{
    machine_init(&machine, ".", ".");
    return machine.cores;
}

static const char *why_absent(void)
{
    return machine_why_absent(&machine, first_core())->text;
}

static bool excludes_guests(const char *name)
{
    struct event event;

    assert_true(event_resolve_name(
        &event, name, &(struct event_context){.machine = &machine, .core = first_core()}));
    return event.attr.exclude_guest;
}

static int open_despite(int with_guests, int without_guests)
{
    struct failure failure;

    refusals[false] = with_guests;
    refusals[true] = without_guests;
    return plan_open_event(&(struct perf_event_attr){0}, 0, -1, ".", &failure);
}

static void current_cpus_are_recognised(void **state)
{
    static const char *const cases[][3] = {
        {"GenuineIntel-6-C5-2", "cpu_core", "Intel Arrow Lake P-core"},
        {"GenuineIntel-6-C5", "cpu_atom", "Intel Arrow Lake E-core"},
        {"GenuineIntel-6-C5", "cpu_lowpower", "Intel Arrow Lake low-power E-core"},
        {"GenuineIntel-6-D5", "cpu_atom", "Intel Panther Lake E-core"},
        {"GenuineIntel-6-E5", "cpu", "Intel Panther Lake P-core"},
        {"GenuineIntel-6-CC", "cpu_lowpower", "unknown CPU"},
        {"GenuineIntel-6-DD", "cpu", "Intel Clearwater Forest"},
        {"GenuineIntel-18-3", "cpu_core", "Intel Nova Lake P-core"},
        {"GenuineIntel-18-1", "cpu_atom", "Intel Nova Lake E-core"},
        {"GenuineIntel-19-1-0", "cpu", "Intel Diamond Rapids"},
        {"GenuineIntel-19-11", "cpu", "unknown CPU"},
        {"AuthenticAMD-26-8-1", "cpu", "AMD Zen 5"},
        {"AuthenticAMD-26-D7", "cpu", "AMD Zen 5"},
        {"AuthenticAMD-26-D8", "cpu", "AMD Zen 6"},
        {"AuthenticAMD-26-80-1", "cpu", "AMD Zen 6"},
        {"AuthenticAMD-26-EF", "cpu", "AMD Zen 6"},
        {"AuthenticAMD-26-B0", "cpu", "unknown CPU"},
        {"0x000000004e0f0100", "armv8", "NVIDIA T410"},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_string_equal(cpu_model_find(cases[i][0], cases[i][1])->name, cases[i][2]);
}

static void a_cpu_that_the_kernel_does_not_know_gets_no_raw_codes(void **state)
{
    (void)state;
    put("cpuinfo", "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 189\n");
    put(CPU "type", "4");
    put(CPU "caps/pmu_name", "lunarlake_hybrid");
    assert_string_equal(first_core()->model->name, "Intel Lunar Lake P-core");
    put(CPU "caps/pmu_name", "generic_arch_v5+");
    assert_ptr_equal(first_core()->model, generic_models);
    assert_non_null(strstr(why_absent(), "newer kernel"));
    setenv("BPFPMU_CPUID", "GenuineIntel-6-BD", 1);
    assert_string_equal(first_core()->model->name, "Intel Lunar Lake P-core");
    unsetenv("BPFPMU_CPUID");
}

static void a_hypervisor_is_blamed_only_for_a_guests_missing_pmu(void **state)
{
    (void)state;
    assert_null(strstr(why_absent(), "virtual"));
    put("cpuinfo", "flags : fpu hypervisor\n");
    assert_non_null(strstr(why_absent(), "hypervisor"));
    put(CPU "type", "4");
    assert_null(strstr(why_absent(), "hypervisor"));
}

static void ec2s_guests_are_told_from_its_bare_metal(void **state)
{
    (void)state;
    first_core();
    put("class/dmi/id/sys_vendor", "Amazon EC2");
    put("class/dmi/id/product_name", "c8g.metal-24xl");
    assert_null(machine_hypervisor(&machine));
    put("class/dmi/id/product_name", "c8g.large");
    assert_string_equal(machine_hypervisor(&machine), "Nitro");
}

#define ARM_CPU(number, part)                                                                   \
    "processor\t: " #number "\nCPU implementer\t: 0x41\nCPU variant\t: 0x2\nCPU part\t: " #part \
    "\nCPU revision\t: 3\n\n"

static void each_cluster_of_a_32_bit_arm_has_its_own_id(void **state)
{
    (void)state;
    put("cpuinfo", ARM_CPU(0, 0xc07) ARM_CPU(1, 0xc0f));
    char *little = cpuid_read(".", ".", 0), *big = cpuid_read(".", ".", 1);

    assert_string_equal(little, "0x00000000412fc073");
    assert_string_equal(big, "0x00000000412fc0f3");
    free(little);
    free(big);
}

static void a_mediated_pmu_is_left_to_guests(void **state)
{
    (void)state;
    put(CPU "type", "4");
    put("module/kvm_intel/parameters/enable_mediated_pmu", "N");
    assert_false(excludes_guests("cycles"));
    put("module/kvm_amd/parameters/enable_mediated_pmu", "Y");
    assert_true(excludes_guests("cycles") && excludes_guests("r1a4"));
    assert_false(excludes_guests("page-faults"));
}

static void an_event_that_is_unsupported_in_guests_opens_for_the_host(void **state)
{
    (void)state;
    assert_int_equal(open_despite(EOPNOTSUPP, 0), OPENED_FD);
    assert_int_equal(open_despite(0, EINVAL), OPENED_FD);
    assert_int_equal(open_despite(EINVAL, 0), -EINVAL);
    assert_int_equal(open_despite(EOPNOTSUPP, EINVAL), -EOPNOTSUPP);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup(name, clear_files)
    const struct CMUnitTest tests[] = {
        TEST(current_cpus_are_recognised),
        TEST(a_cpu_that_the_kernel_does_not_know_gets_no_raw_codes),
        TEST(a_hypervisor_is_blamed_only_for_a_guests_missing_pmu),
        TEST(ec2s_guests_are_told_from_its_bare_metal),
        TEST(each_cluster_of_a_32_bit_arm_has_its_own_id),
        TEST(a_mediated_pmu_is_left_to_guests),
        TEST(an_event_that_is_unsupported_in_guests_opens_for_the_host),
    };

    unsetenv("BPFPMU_CPUID");
    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
