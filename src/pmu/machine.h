/* The machine's kinds of core, each with its PMU and its CPU model. */
#pragma once

#include "arch/cpu.h"
#include "base/cpuset.h"
#include "base/reason.h"
#include "pmu/sysfs.h"
#include "pmu/tracepoint.h"
#include "pmu/vendor/list.h"

struct core {
    struct pmu pmu; /* named "cpu", with the raw type, where sysfs shows none */
    bool has_pmu;
    bool takes_codes; /* the vendor's raw codes mean to its PMU what they mean to the CPU */
    struct cpuset cpus;
    char cpuid[EVENT_TEXT_SIZE];
    const struct cpu_model *model;
    unsigned width; /* 0 if unknown */
};

#define MACHINE_KNOWN_CODES 4

/* pmu/event.c's memory of an event that it compares each of the vendor's with. */
struct known_code {
    bool looked_up;
    int meaning; /* enum event_meaning */
    uint32_t type;
    uint64_t config;
};

struct machine {
    const char *sysfs, *procfs;
    struct core cores[LAYOUT_MAX_KINDS];
    size_t core_count; /* at least 1 */
    bool mediates_pmu; /* KVM hands the whole PMU to a guest while it runs */
    struct tracefs tracefs;
    const char *event_lists; /* the caller may set it: where the vendors' lists are */
    struct vendor_list *vendor_lists[LAYOUT_MAX_KINDS];
    struct known_code known_codes[LAYOUT_MAX_KINDS][MACHINE_KNOWN_CODES];
};

/* NULL paths mean /sys and /proc. */
void machine_init(struct machine *machine, const char *sysfs, const char *procfs);
void machine_release(struct machine *machine);

/* Read on first use. Where there is none, it is empty and says why. */
const struct vendor_list *machine_vendor_list(struct machine *machine, const struct core *core);
struct cpuset machine_online_cpus(const struct machine *machine);
bool machine_has_smt(const struct machine *machine);
bool machine_has_nmi_watchdog(const struct machine *machine);
/* Static: its name, or NULL where there is no sign of one. */
const char *machine_hypervisor(const struct machine *machine);
/* Whether the core gets only generic events because its driver is newer than the kernel. */
bool machine_kernel_is_too_old(const struct core *core);
/* Why `core` lacks a hardware event. */
const struct reason *machine_why_absent(const struct machine *machine, const struct core *core);
