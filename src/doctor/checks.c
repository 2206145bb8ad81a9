#include "doctor/checks.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "collect/count/programs.h"
#include "doctor/free_counters.h"
#include "doctor/self_test.h"
#include "metric/measure.h"
#include "model/profile.h"
#include "pmu/plan.h"
#include "pmu/privileges.h"
#include "pmu/trial.h"

#define MEND_COUNTERS "mend the counters check"
/* In cycles or nanoseconds. A frequency would start with a burst of interrupts while the kernel
 * seeks the period, which a slow virtual PMU may never get out of. */
#define SAMPLE_PERIOD 2000003

struct checker {
    struct diagnosis *diagnosis;
    const struct live_options *options;
    struct machine machine;
    struct cpuset online;
    bool privileged;
    const char *hypervisor;
    struct {
        bool has_pmu, has_cycles;
        bool busy;            /* others hold some of its counters */
        size_t topdown_check; /* its place in the diagnosis; 0 unless level 1 has events */
    } kinds[LAYOUT_MAX_KINDS];
};

/* `otherwise` is the remedy where the reason has none. */
static void explain(struct check *check, struct reason reason, const char *otherwise)
{
    text_append(&check->detail, "", "%.*s", (int)reason.cause_length, reason.text);
    check->remedy = memory_strdup(reason_remedy(&reason) ?: otherwise);
}

static void add_gap(struct checker *checker, const char *name, const char *pmu,
                    enum check_status status, struct reason reason, const char *otherwise)
{
    explain(diagnosis_add(checker->diagnosis, name, pmu, status, "%s", ""), reason, otherwise);
}

/* Its remedy is that of the check that it needs. */
static void add_dependent(struct checker *checker, const char *name, const char *pmu,
                          enum check_status status, const char *what, const char *check)
{
    diagnosis_add(checker->diagnosis, name, pmu, status, "needs %s", what)->remedy =
        memory_printf("mend the %s check", check);
}

static void add_untried(struct checker *checker, const char *name, const char *pmu)
{
    add_dependent(checker, name, pmu, CHECK_UNTRIED,
                  checker->privileged ? "counting to work" : "privileges",
                  checker->privileged ? "kernel" : "privileges");
}

static void add_without_cycles(struct checker *checker, const char *name, const char *pmu,
                               size_t kind)
{
    bool has_pmu = checker->kinds[kind].has_pmu;

    add_dependent(checker, name, pmu, CHECK_MISSING, has_pmu ? "a free counter" : "a PMU",
                  has_pmu ? "counters" : "pmu");
}

static const char *how_to_get_a_pmu(const struct checker *checker)
{
    return checker->hypervisor
               ? "use bare metal, or a virtual machine whose PMU passes these events through"
               : "use a kernel that knows this CPU, and firmware that leaves the PMU to it";
}

static bool is_for_want_of_counters(const struct checker *checker, size_t kind,
                                    struct reason reason)
{
    return checker->kinds[kind].busy && reason.code == REASON_COUNTERS_BUSY;
}

static void check_privileges(struct checker *checker)
{
    struct privileges have = privileges_read(checker->machine.procfs);
    struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE, .size = sizeof(clock)};
    struct failure failure;
    int fd = plan_open_event(&clock, cpuset_next(&checker->online, 0), -1, checker->machine.procfs,
                             &failure);

    if (fd < 0) {
        add_gap(checker, "privileges", NULL, CHECK_MISSING, failure_reason(&failure),
                "run as root");
        return;
    }
    close(fd);
    checker->privileged = have.admin || (have.perfmon && have.bpf);
    if (checker->privileged)
        diagnosis_add(checker->diagnosis, "privileges", NULL, CHECK_OK,
                      "%s, with kernel.perf_event_paranoid at %d",
                      have.admin ? "CAP_SYS_ADMIN" : "CAP_PERFMON and CAP_BPF", have.paranoid);
    else
        add_gap(checker, "privileges", NULL, CHECK_MISSING,
                reason_of("perf events open, but BPF can't load"),
                "run as root, or grant CAP_PERFMON and CAP_BPF");
}

static void check_btf(struct checker *checker)
{
    const char *path = checker->options->btf;
    libbpf_print_fn_t printer = libbpf_set_print(NULL);
    struct btf *btf = path ? btf__parse(path, NULL) : btf__load_vmlinux_btf();

    libbpf_set_print(printer);
    if (btf)
        diagnosis_add(checker->diagnosis, "btf", NULL, CHECK_OK, "%u types, from %s",
                      btf__type_cnt(btf),
                      path                                      ? path
                      : access("/sys/kernel/btf/vmlinux", F_OK) ? "a file for this kernel"
                                                                : "the kernel");
    else
        add_gap(checker, "btf", NULL, CHECK_MISSING,
                reason_of(path ? "the file of --btf holds no readable BTF"
                               : "the kernel offers no BTF"),
                "use a kernel with CONFIG_DEBUG_INFO_BTF, or give this kernel's with --btf FILE");
    btf__free(btf);
}

static void check_kernel(struct checker *checker, struct self_test *run)
{
    struct utsname system;
    bool counts = checker->privileged && !self_test_open(run, checker->options, NULL, 1) &&
                  !self_test_exercise(run, NULL, NULL);

    uname(&system);
    checker->diagnosis->can_count = counts && run->snapshot->total->usage.cpu_ns;

    enum check_status status = checker->diagnosis->can_count ? CHECK_OK
                               : checker->privileged         ? CHECK_MISSING
                                                             : CHECK_UNTRIED;
    struct reason finding =
        status == CHECK_OK ? reason_of("the BPF programs load and count")
        : status == CHECK_UNTRIED
            ? *REASON(REASON_OTHER, "BPF needs privileges", "mend the privileges check")
        : counts ? reason_of("the BPF programs load, but see no task run")
                 : failure_reason(&run->failure);

    explain(diagnosis_add(checker->diagnosis, "kernel", NULL, status,
                          "Linux %s on %s: ", system.release, system.machine),
            finding,
            status == CHECK_OK ? NULL
                               : "use Linux 5.10 or later, with BPF and tracepoints; -v says more");
}

/* Before the live source opens, which would hold counters of its own. */
static void check_pmu(struct checker *checker, size_t kind)
{
    const struct core *core = &checker->machine.cores[kind];
    struct event_context context = {.machine = &checker->machine, .core = core};
    struct failure failure;
    struct trial trial = trial_on(&checker->machine, core, &checker->online, &failure);
    const char *pmu = core->pmu.name;
    struct event cycles;

    diagnosis_add(checker->diagnosis, "cpu", pmu, CHECK_OK, "%s (%s)", core->model->name,
                  core->cpuid);
    if (trial.cpu < 0) {
        add_gap(checker, "pmu", pmu, CHECK_UNTRIED, reason_of("no CPU of this kind is online"),
                "bring one online with 'chcpu -e'");
        return;
    }
    event_resolve_name(&cycles, "cycles", &context);

    const struct reason *missing = trial_vet(&trial, &cycles, NULL);
    bool starved = missing && trial_run(&trial, &(struct trial_group){{&cycles.attr}, 1}, NULL) ==
                                  TRIAL_STARVED;

    checker->kinds[kind].has_cycles = !missing;
    checker->kinds[kind].has_pmu = !missing || starved;
    if (trial.error) {
        add_untried(checker, "pmu", pmu);
        add_untried(checker, "counters", pmu);
    } else if (!checker->kinds[kind].has_pmu) {
        add_gap(checker, "pmu", pmu, CHECK_MISSING, *missing, how_to_get_a_pmu(checker));
        add_without_cycles(checker, "counters", pmu, kind);
    } else {
        diagnosis_add(checker->diagnosis, "pmu", pmu, CHECK_OK, "%s opens %s", pmu,
                      starved ? "cycles, but its counters are busy" : "and runs cycles");
        checker->kinds[kind].busy = free_counters_check(checker->diagnosis, &context, &trial);
    }
}

static void check_ipc(struct checker *checker, const struct measures *measures, size_t kind)
{
    const char *pmu = checker->machine.cores[kind].pmu.name;
    struct value ipc = measures->kinds[kind].ipc;
    struct reason missing =
        measures->layout->ipc_missing.text ? measures->layout->ipc_missing : reason_of(ipc.missing);

    if (ipc.missing)
        add_gap(checker, "ipc", pmu, CHECK_MISSING, missing,
                is_for_want_of_counters(checker, kind, missing) ? MEND_COUNTERS
                                                                : how_to_get_a_pmu(checker));
    else if (ipc.flags & FLAG_IMPLAUSIBLE)
        add_gap(checker, "ipc", pmu, CHECK_MISSING,
                reason_of("a busy loop gives implausible counts"), how_to_get_a_pmu(checker));
    else
        diagnosis_add(checker->diagnosis, "ipc", pmu, CHECK_OK, "%.2f in a busy loop", ipc.number);
}

static const char *how_to_get_topdown(const struct checker *checker, size_t kind,
                                      struct reason reason)
{
    if (is_for_want_of_counters(checker, kind, reason))
        return MEND_COUNTERS;
    return checker->hypervisor
               ? "use bare metal, with a CPU that counts more of it, as listed in "
                 "docs/cpu-support.md"
               : "use a CPU that counts more of it, as listed in docs/cpu-support.md";
}

static const char *topdown_check_name(unsigned level)
{
    return level == 1 ? "topdown" : "topdown_level2";
}

static void check_topdown(struct checker *checker, const struct measures *measures, size_t index,
                          unsigned level)
{
    const struct layout *layout = measures->layout;
    const struct core_kind *kind = &layout->kinds[index];
    const struct kind_measures *measured = &measures->kinds[index];
    const struct method *method = method_find(kind->topdown.method);
    const char *name = topdown_check_name(level);
    struct reason limit = kind->topdown_limit;
    const char *missing =
        measured->topdown.invalid ? "its counts contradict each other" : measured->topdown.missing;
    /* Where even cycles are wrong, the counts say nothing about topdown in particular. */
    bool proven = !measured->ipc.missing && !(measured->ipc.flags & FLAG_IMPLAUSIBLE);
    bool planned = method && kind->topdown.level >= level;
    bool works = planned && !(missing && proven), stalls = method && method->style == STYLE_STALLS;
    struct check *check;

    if (works) {
        check = diagnosis_add(checker->diagnosis, name, kind->name,
                              limit.text ? CHECK_LIMITED : CHECK_OK, "%s, by the %s formulas%s",
                              stalls       ? "stall ratios"
                              : level == 2 ? "level 2"
                                           : "level 1",
                              method->name, limit.text ? ": " : "");
    } else {
        check = diagnosis_add(checker->diagnosis, name, kind->name, CHECK_MISSING, "%s", "");
        if (planned || !limit.text)
            limit = reason_of(missing ?: MEASURE_NO_PART);
    }
    check->value = works && !stalls ? level : 0;
    if (planned && !proven) {
        check->status = CHECK_UNTRIED;
        explain(check, limit.text ? limit : reason_of(""), "mend the ipc check");
    } else if (limit.text) {
        explain(check, limit, how_to_get_topdown(checker, index, limit));
    }
    if (check->value == 1)
        checker->kinds[index].topdown_check = checker->diagnosis->count - 1;
    else if (check->value == 2)
        checker->diagnosis->checks[checker->kinds[index].topdown_check].value = 2;
}

static int cpu_of_kind(const struct checker *checker, size_t kind)
{
    return trial_on(&checker->machine, &checker->machine.cores[kind], &checker->online, NULL).cpu;
}

static void check_metrics(struct checker *checker, struct self_test *run, size_t kind)
{
    const char *pmu = checker->machine.cores[kind].pmu.name;
    struct measures measures;

    if (cpu_of_kind(checker, kind) < 0)
        return;
    if (!checker->diagnosis->can_count) {
        add_untried(checker, "ipc", pmu);
        add_untried(checker, "topdown", pmu);
    } else if (!checker->kinds[kind].has_cycles) {
        add_without_cycles(checker, "ipc", pmu, kind);
        add_without_cycles(checker, "topdown", pmu, kind);
    } else if (self_test_exercise(run, &checker->machine.cores[kind].cpus, NULL)) {
        add_gap(checker, "ipc", pmu, CHECK_UNTRIED, failure_reason(&run->failure),
                "try again with -v");
        add_dependent(checker, "topdown", pmu, CHECK_UNTRIED, "counts", "ipc");
    } else {
        measure_row(&measures, run->source->layout, run->snapshot->total,
                    run->snapshot->interval_ns);
        check_ipc(checker, &measures, kind);
        check_topdown(checker, &measures, kind, 1);
    }
}

static void check_level2(struct checker *checker, size_t kind)
{
    const struct core *core = &checker->machine.cores[kind];
    const char *name = topdown_check_name(2);
    struct measures measures;
    struct self_test run;

    if (cpu_of_kind(checker, kind) < 0)
        return;
    if (!checker->diagnosis->can_count) {
        add_untried(checker, name, core->pmu.name);
        return;
    }
    if (!checker->kinds[kind].topdown_check) {
        add_dependent(checker, name, core->pmu.name, CHECK_MISSING, "level 1", "topdown");
        return;
    }
    if (self_test_open(&run, checker->options, NULL, 2) ||
        self_test_exercise(&run, &core->cpus, NULL)) {
        add_gap(checker, name, core->pmu.name, CHECK_UNTRIED, failure_reason(&run.failure),
                "try again with -v");
    } else {
        measure_row(&measures, run.source->layout, run.snapshot->total, run.snapshot->interval_ns);
        check_topdown(checker, &measures, kind, 2);
    }
    self_test_close(&run);
}

/* Returns why nothing arrived, with no text if something did. */
static struct reason try_sampling(struct self_test *run, const char *event, bool branches)
{
    struct sampling_request request = {
        .event = event, .period = SAMPLE_PERIOD, .branches = branches};

    if (self_test_exercise(run, NULL, &request))
        return failure_reason(&run->failure);

    const struct profile *profile = run->snapshot->profile;
    if (!profile || !profile->samples.count)
        return reason_of("the event opens, but no sample arrives");
    return reason_of(branches && !profile->branches.count ? "samples arrive, but hold no branches"
                                                          : NULL);
}

static void check_branch_records(struct checker *checker, struct self_test *run)
{
    const char *name = "branch_records";
    struct reason missing;

    if (!checker->kinds[0].has_cycles) {
        add_without_cycles(checker, name, NULL, 0);
    } else if (!(missing = try_sampling(run, NULL, true)).text) {
        diagnosis_add(checker->diagnosis, name, NULL, CHECK_OK, "samples carry them");
    } else {
        /* The sampler's own remedy doesn't know whether there is a hypervisor. */
        diagnosis_add(checker->diagnosis, name, NULL, CHECK_MISSING, "%.*s",
                      (int)missing.cause_length, missing.text)
            ->remedy =
            is_for_want_of_counters(checker, 0, missing)
                ? memory_strdup(MEND_COUNTERS)
                : memory_printf(
                      "use %s with Intel LBR, AMD BRS or LbrExtV2, POWER BHRB or Arm BRBE",
                      checker->hypervisor ? "bare metal" : "a CPU and a kernel");
    }
}

static void check_sampling(struct checker *checker, struct self_test *run)
{
    if (!checker->diagnosis->can_count || !run->source) {
        add_untried(checker, "sampling", NULL);
        add_untried(checker, "branch_records", NULL);
        return;
    }
    bool on_cycles = checker->kinds[0].has_cycles && !try_sampling(run, "cycles", false).text;
    bool starved = checker->kinds[0].has_pmu && !checker->kinds[0].has_cycles;
    struct reason missing = on_cycles ? reason_of(NULL) : try_sampling(run, "cpu-clock", false);

    if (on_cycles)
        diagnosis_add(checker->diagnosis, "sampling", NULL, CHECK_OK, "on cycles");
    else if (missing.text)
        add_gap(checker, "sampling", NULL, CHECK_MISSING, missing, "try again with -v");
    else
        add_gap(checker, "sampling", NULL, CHECK_LIMITED,
                reason_of("on cpu-clock only, which misses code that runs with interrupts off"),
                starved ? MEND_COUNTERS : "use a PMU that has an overflow interrupt");
    check_branch_records(checker, run);
}

static void check_32_bits(struct checker *checker)
{
    static const char remedy[] = "use a 64-bit kernel and programs";
    struct utsname system;

    if (sizeof(long) == sizeof(uint64_t))
        return;
    uname(&system);
    add_gap(
        checker, "stacks", NULL, CHECK_LIMITED,
        reason_of(!strncmp(system.machine, "riscv", strlen("riscv"))
                      ? "user stacks need frame pointers, and their innermost caller may be wrong"
                      : "user code has no callers, as Arm's own unwind tables aren't read"),
        remedy);
    add_gap(checker, "regions", NULL, CHECK_MISSING,
            reason_of("--function and --between can't probe 32-bit code"), remedy);
    if (!programs_kernel_is_narrow())
        return;
    add_gap(
        checker, "neighbours", NULL, CHECK_LIMITED,
        reason_of(
            "--neighbours needs the BPF interpreter, which some kernels refuse to fall back on"),
        USE_INTERPRETER);
    add_gap(checker, "sleep_stacks", NULL, CHECK_MISSING,
            reason_of("record --off-cpu can't run on a 32-bit kernel; stat --off-cpu can"), remedy);
}

static bool has_any_cycles(const struct checker *checker)
{
    for (size_t k = 0; k < checker->machine.core_count; k++)
        if (checker->kinds[k].has_cycles)
            return true;
    return false;
}

void checks_run(struct diagnosis *diagnosis, const struct live_options *options)
{
    struct checker checker = {.diagnosis = diagnosis, .options = options};
    struct self_test run = {0};

    machine_init(&checker.machine, options->sysfs, options->procfs);
    checker.online = machine_online_cpus(&checker.machine);
    checker.hypervisor = machine_hypervisor(&checker.machine);
    check_privileges(&checker);
    check_btf(&checker);
    diagnosis_add(diagnosis, "hypervisor", NULL, CHECK_OK, "%s",
                  checker.hypervisor ?: "none found");
    for (size_t k = 0; k < checker.machine.core_count; k++)
        check_pmu(&checker, k);
    check_kernel(&checker, &run);
    for (size_t k = 0; k < checker.machine.core_count; k++)
        check_metrics(&checker, &run, k);
    /* Each run holds counters that the next may need. */
    if (has_any_cycles(&checker))
        self_test_close(&run);
    for (size_t k = 0; k < checker.machine.core_count; k++)
        check_level2(&checker, k);
    if (diagnosis->can_count && !run.source) {
        struct live_options user_mode = *options;

        user_mode.user_only = true;
        diagnosis->can_count = !self_test_open(&run, &user_mode, "page-faults", 0);
    }
    check_sampling(&checker, &run);
    check_32_bits(&checker);
    self_test_close(&run);
    machine_release(&checker.machine);
}
