#include "pmu/machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "pmu/cpuid.h"

/* Frees `text`, which may be NULL. */
static bool mentions(char *text, const char *word)
{
    bool found = text && strcasestr(text, word);

    free(text);
    return found;
}

static void add_core(struct machine *machine, const char *name)
{
    struct core core = {.has_pmu = true};

    if (machine->core_count == LAYOUT_MAX_KINDS || !pmu_find(&core.pmu, machine->sysfs, name) ||
        pmu_scope(&core.pmu) != PMU_OF_CORE)
        return;

    char *cpus = pmu_read(&core.pmu, "cpus");
    if (cpuset_parse(&core.cpus, cpus ?: "0"))
        machine->cores[machine->core_count++] = core;
    free(cpus);
}

static int compare_first_cpus(const void *left, const void *right)
{
    unsigned left_cpu = cpuset_next(&((const struct core *)left)->cpus, 0);
    unsigned right_cpu = cpuset_next(&((const struct core *)right)->cpus, 0);

    return (left_cpu > right_cpu) - (left_cpu < right_cpu);
}

/* A hybrid PMU doesn't list its offline CPUs, so the first kind takes whatever is unclaimed. */
static void share_out_cpus(struct machine *machine)
{
    struct cpuset claimed = {0};

    for (size_t k = machine->core_count; k-- > 0;) {
        for (size_t w = 0; w < ARRAY_SIZE(claimed.words); w++) {
            uint64_t *word = &machine->cores[k].cpus.words[w];

            *word = (k ? *word : UINT64_MAX) & ~claimed.words[w];
            claimed.words[w] |= *word;
        }
    }
}

/* Intel's driver then shows one PMU for all kinds of core, and lets any event take any counter. */
static bool is_unknown_to_kernel(const struct core *core)
{
    return mentions(pmu_read(&core->pmu, "caps/pmu_name"), "generic_arch");
}

static void recognise(const struct machine *machine, struct core *core)
{
    char *forced = memory_strdup(getenv("BPFPMU_CPUID"));
    bool is_forced = forced && *text_trim(forced);
    char *found = cpuid_read(machine->sysfs, machine->procfs,
                             core->has_pmu ? cpuset_next(&core->cpus, 0) : 0);
    /* A CPU's raw codes would mean something else to one of the kernel's software PMUs. */
    bool is_hardware = core->pmu.type == PERF_TYPE_RAW || core->pmu.type >= PERF_TYPE_MAX;

    core->takes_codes = is_forced || (is_hardware && !is_unknown_to_kernel(core));
    snprintf(core->cpuid, sizeof(core->cpuid), "%s", is_forced ? text_trim(forced) : found);
    core->model = core->takes_codes ? cpu_model_find(core->cpuid, core->pmu.name) : generic_models;
    core->width = core->model->width ?: pmu_read_number(&core->pmu, "caps/slots");
    free(forced);
    free(found);
}

static bool mediates_pmu(const struct machine *machine, const char *module)
{
    return mentions(
        file_read("%s/module/%s/parameters/enable_mediated_pmu", machine->sysfs, module), "Y");
}

void machine_init(struct machine *machine, const char *sysfs, const char *procfs)
{
    *machine = (struct machine){.sysfs = sysfs ?: "/sys", .procfs = procfs ?: "/proc"};

    struct names pmus = pmu_list(machine->sysfs);
    for (size_t i = 0; i < pmus.count; i++)
        add_core(machine, pmus.items[i]);
    names_release(&pmus);
    if (!machine->core_count)
        machine->cores[machine->core_count++].pmu =
            (struct pmu){machine->sysfs, "cpu", PERF_TYPE_RAW};
    qsort(machine->cores, machine->core_count, sizeof(struct core), compare_first_cpus);
    for (size_t k = 0; k < machine->core_count; k++)
        recognise(machine, &machine->cores[k]);
    share_out_cpus(machine);
    machine->mediates_pmu = mediates_pmu(machine, "kvm_intel") || mediates_pmu(machine, "kvm_amd");
}

void machine_release(struct machine *machine)
{
    tracefs_close(&machine->tracefs);
    for (size_t k = 0; k < machine->core_count; k++)
        vendor_list_free(machine->vendor_lists[k]);
}

const struct vendor_list *machine_vendor_list(struct machine *machine, const struct core *core)
{
    struct vendor_list **list = &machine->vendor_lists[core - machine->cores];

    if (!*list) {
        char *cpuid = cpuid_with_stepping(core->cpuid, machine->procfs);

        *list = vendor_list_load(machine->event_lists, cpuid, core->pmu.name);
        free(cpuid);
    }
    return *list;
}

struct cpuset machine_online_cpus(const struct machine *machine)
{
    char *list = file_read("%s/devices/system/cpu/online", machine->sysfs);
    struct cpuset cpus;

    cpuset_parse(&cpus, list ?: "0");
    free(list);
    return cpus;
}

bool machine_has_smt(const struct machine *machine)
{
    return mentions(file_read("%s/devices/system/cpu/smt/active", machine->sysfs), "1");
}

bool machine_has_nmi_watchdog(const struct machine *machine)
{
    return mentions(file_read("%s/sys/kernel/nmi_watchdog", machine->procfs), "1");
}

const char *machine_hypervisor(const struct machine *machine)
{
    static const struct {
        const char *file, *word, *name;
    } signs[] = {
        {"hypervisor/type", "xen", "Xen"},
        {"class/dmi/id/sys_vendor", "vmware", "VMware"},
        {"class/dmi/id/sys_vendor", "qemu", "QEMU"},
        {"class/dmi/id/product_name", "virtualbox", "VirtualBox"},
        {"class/dmi/id/product_name", "kvm", "KVM"},
        {"class/dmi/id/product_name", "google compute engine", "KVM"},
        {"class/dmi/id/product_name", "virtual machine", "Hyper-V"},
        {"devices/system/clocksource/clocksource0/available_clocksource", "kvm-clock", "KVM"},
        {"firmware/devicetree/base/compatible", "dummy-virt", "QEMU"},
        {"firmware/devicetree/base/compatible", "riscv-virtio", "QEMU"},
        {"firmware/devicetree/base/compatible", "qemu", "QEMU"},
        {"firmware/devicetree/base/ibm,partition-name", "", "PowerVM"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
        if (mentions(file_read("%s/%s", machine->sysfs, signs[i].file), signs[i].word))
            return signs[i].name;
    /* EC2 rents bare metal too, and Arm has no flag that tells them apart. */
    if (mentions(file_read("%s/class/dmi/id/sys_vendor", machine->sysfs), "amazon ec2") &&
        !mentions(file_read("%s/class/dmi/id/product_name", machine->sysfs), ".metal"))
        return "Nitro";
    return mentions(cpuid_read_field(machine->procfs, "flags"), "hypervisor") ? "unidentified"
                                                                              : NULL;
}

bool machine_kernel_is_too_old(const struct core *core)
{
    return core->has_pmu && is_unknown_to_kernel(core) && core->model == generic_models;
}

const struct reason *machine_why_absent(const struct machine *machine, const struct core *core)
{
    if (machine_kernel_is_too_old(core))
        return REASON(REASON_OTHER, "this kernel doesn't know the CPU, and offers few events",
                      "use a newer kernel");
    if (core->has_pmu)
        return CAUSE(REASON_OTHER, "this CPU's PMU doesn't offer the event");
    if (machine_hypervisor(machine))
        return REASON(REASON_OTHER, "this virtual machine has no PMU",
                      "use bare metal, or turn on the hypervisor's virtual PMU");
    return REASON(
        REASON_OTHER, "the kernel found no PMU",
        "use a kernel that has a driver for this CPU's, and check that the firmware leaves it on");
}
