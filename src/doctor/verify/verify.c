#include "doctor/verify/verify.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#include "arch/loops.h"
#include "base/duration.h"
#include "base/memory.h"
#include "base/text.h"
#include "doctor/verify/job.h"
#include "doctor/verify/loops.h"
#include "pmu/trial.h"

#define CONTRAST_NS (5 * NS_PER_MS)
#define CHAIN_NS (60 * NS_PER_MS)
/* Dozens of turns for groups that rotate. */
#define TOPDOWN_NS (300 * NS_PER_MS)
#define SHORT_TURN_INSTRUCTIONS 20000
#define LONG_TURN_INSTRUCTIONS 60000
#define MIN_TURNS 200

/* One kind of core, and the sizes of the loops on it. */
struct bench {
    struct core_evidence *core;
    size_t kind;
    struct job user, whole, pair;
    uint64_t topdown_steps[BOTTLENECK_LOOPS]; /* 0 for a loop that would show nothing */
};

struct verifier {
    struct evidence *evidence;
    struct live_options options;
    struct self_test run;
    struct bench benches[LAYOUT_MAX_KINDS];
    size_t bench_count;
};

static struct job single_job(int cpu, enum known_loop loop, uint64_t steps, enum plain_mode plain)
{
    return (struct job){cpu, loop, .task_count = 1, .turns = 1, .steps = {steps}, .plain = plain};
}

static struct job pair_job(const struct job *chain)
{
    struct job job = *chain;

    job.task_count = 2;
    job.steps[0] = SHORT_TURN_INSTRUCTIONS / loops_chain_instructions;
    job.steps[1] = LONG_TURN_INSTRUCTIONS / loops_chain_instructions;
    job.turns = chain->steps[0] / (job.steps[0] + job.steps[1]);
    job.turns = job.turns < MIN_TURNS ? MIN_TURNS : job.turns;
    return job;
}

static int find_plain_ipc(struct verifier *verifier, int cpu, enum known_loop loop,
                          struct value *ipc)
{
    struct job job = single_job(cpu, loop, verify_loops_size(loop, CONTRAST_NS), PLAIN_ALL);
    struct job_task result;
    int error = verify_job_run(&job, &verifier->run, &result);

    if (!error)
        *ipc = task_counts_ipc(&result.plain);
    return error;
}

/* Sizes the loops and takes what needs no collector. The caller is bound to the bench's CPU. */
static int prepare_here(struct verifier *verifier, struct bench *bench)
{
    struct core_evidence *core = bench->core;
    enum plain_mode user = verifier->options.user_only ? PLAIN_USER : PLAIN_ALL;
    uint64_t steps = verify_loops_size(LOOP_CHAIN, CHAIN_NS);

    bench->user = single_job(core->cpu, LOOP_CHAIN, steps, user);
    bench->whole = single_job(core->cpu, LOOP_CHAIN, steps, PLAIN_ALL);
    bench->pair = pair_job(&bench->user);
    verify_plain_try_counters(core, steps, user);

    int error = find_plain_ipc(verifier, core->cpu, LOOP_RETIRING, &core->compute_ipc)
                    ?: find_plain_ipc(verifier, core->cpu, LOOP_MEMORY, &core->memory_ipc);
    for (enum known_loop loop = 0; !error && loop < BOTTLENECK_LOOPS; loop++)
        if (loop == LOOP_RETIRING || !evidence_why_no_bottlenecks(core))
            bench->topdown_steps[loop] = verify_loops_size(loop, TOPDOWN_NS);
    return error;
}

static int prepare(struct verifier *verifier, struct bench *bench, const struct cpuset *allowed)
{
    struct cpuset only = {0};

    cpuset_add(&only, bench->core->cpu);
    if (sched_setaffinity(0, sizeof(only), (cpu_set_t *)&only))
        return fail(&verifier->run.failure, errno, "can't run on CPU %d: %s", bench->core->cpu,
                    strerror(errno));

    int error = prepare_here(verifier, bench);
    sched_setaffinity(0, sizeof(*allowed), (const cpu_set_t *)allowed);
    return error;
}

/* Leaves out the remedy of a reason that holds for the whole run, as `doctor` itself gives that. */
static const char *keep_cause(struct verifier *verifier, const char *missing, struct reason of_run)
{
    bool is_of_run = missing && missing == of_run.text;
    char *cause = is_of_run ? memory_printf("%.*s", (int)of_run.cause_length, missing) : NULL;
    const char *kept = text_pool_keep(verifier->evidence->strings, cause ?: missing);

    free(cause);
    return kept;
}

static struct value keep_value(struct verifier *verifier, struct value value)
{
    value.missing = keep_cause(verifier, value.missing, verifier->run.source->layout->ipc_missing);
    return value;
}

static struct task_counts measure_task(struct verifier *verifier, const struct row *row, int kind)
{
    const struct layout *layout = verifier->run.source->layout;
    struct value cpu_ns = measure_usage(row, row->usage.cpu_ns);

    return (struct task_counts){
        .instructions = keep_value(verifier, measure_instructions(layout, row, kind)),
        .cycles = keep_value(verifier, measure_cycles(layout, row, kind)),
        .cpu_ns = cpu_ns,
        .switches = {.number = (double)row->usage.switches, .flags = cpu_ns.flags},
    };
}

static int count_both_ways(struct verifier *verifier, const struct bench *bench,
                           const struct job *job, struct task_evidence *tasks)
{
    struct job_task results[JOB_MAX_TASKS];
    int error = verify_job_run(job, &verifier->run, results);

    for (size_t i = 0; !error && i < job->task_count; i++) {
        tasks[i].known_instructions =
            (double)(job->turns * job->steps[i] * loops_chain_instructions);
        tasks[i].ours = measure_task(verifier, results[i].row, (int)bench->kind);
        tasks[i].plain = results[i].plain;
        free(results[i].row);
    }
    return error;
}

/* bpfpmu's pinned counters come before a task's, which may have got none, or a dead one. */
static int count_apart(struct verifier *verifier, const struct bench *bench, const struct job *job,
                       struct task_evidence *tasks)
{
    struct job_task results[JOB_MAX_TASKS];

    if (task_counts_ipc(&tasks->plain).number > 0 || bench->core->counters_missing)
        return 0;

    int error = verify_job_run(job, &verifier->run, results);
    for (size_t i = 0; !error && i < job->task_count; i++) {
        tasks[i].plain.instructions = results[i].plain.instructions;
        tasks[i].plain.cycles = results[i].plain.cycles;
        tasks[i].apart_ns = results[i].plain.cpu_ns.number;
    }
    return error;
}

static int count_topdown(struct verifier *verifier, const struct bench *bench, enum known_loop loop)
{
    struct core_evidence *core = bench->core;
    struct job job =
        single_job(core->cpu, loop, core->method ? bench->topdown_steps[loop] : 1, PLAIN_NONE);
    struct job_task result;
    struct measures measures;
    int error = verify_job_run(&job, &verifier->run, &result);

    if (error)
        return error;
    measure_row(&measures, verifier->run.source->layout, result.row,
                verifier->run.snapshot->interval_ns);
    core->topdown_ran[loop] = true;
    core->topdowns[loop] = measures.kinds[bench->kind].topdown;
    core->topdowns[loop].missing =
        keep_cause(verifier, core->topdowns[loop].missing, measures.layout->topdown_missing);
    free(result.row);
    return 0;
}

static int count_in_user_mode(struct verifier *verifier, const struct bench *bench)
{
    return count_both_ways(verifier, bench, &bench->user, &bench->core->user)
               ?: count_both_ways(verifier, bench, &bench->pair, bench->core->pair);
}

static int count_by_default(struct verifier *verifier, const struct bench *bench)
{
    const struct core_kind *kind = &verifier->run.source->layout->kinds[bench->kind];
    struct core_evidence *core = bench->core;
    int error = count_both_ways(verifier, bench, &bench->whole, &core->whole);

    if (kind->topdown.method[0])
        core->method = text_pool_keep(verifier->evidence->strings, kind->topdown.method);
    for (size_t i = 0; i < kind->counter_count; i++)
        core->rotates |= kind->counters[i].rotates;
    for (enum known_loop loop = 0; !error && loop < BOTTLENECK_LOOPS; loop++)
        if (bench->topdown_steps[loop])
            error = count_topdown(verifier, bench, loop);
    return error;
}

static int count_what_was_crowded_out(struct verifier *verifier, const struct bench *bench)
{
    return count_apart(verifier, bench, &bench->user, &bench->core->user)
               ?: count_apart(verifier, bench, &bench->whole, &bench->core->whole)
               ?: count_apart(verifier, bench, &bench->pair, bench->core->pair);
}

static int on_each_bench(struct verifier *verifier,
                         int (*count)(struct verifier *, const struct bench *))
{
    int error = 0;

    for (size_t i = 0; !error && i < verifier->bench_count; i++)
        error = count(verifier, &verifier->benches[i]);
    return error;
}

static int count_all(struct verifier *verifier)
{
    struct self_test *run = &verifier->run;
    int error = self_test_open(run, &verifier->options, NULL, 0)
                    ?: on_each_bench(verifier, count_in_user_mode);

    self_test_close(run);
    verifier->options.user_only = false;
    if (!error)
        error = self_test_open(run, &verifier->options, NULL, 1)
                    ?: on_each_bench(verifier, count_by_default);
    self_test_close(run);
    return error ?: on_each_bench(verifier, count_what_was_crowded_out);
}

static void describe_machine(struct verifier *verifier, const struct cpuset *allowed)
{
    struct evidence *evidence = verifier->evidence;
    struct machine machine;
    struct utsname system;

    machine_init(&machine, verifier->options.sysfs, verifier->options.procfs);
    uname(&system);
    evidence->kernel = text_pool_keep(evidence->strings, system.release);
    evidence->arch = text_pool_keep(evidence->strings, system.machine);
    evidence->hypervisor = machine_hypervisor(&machine);
    evidence->watchdog = machine_has_nmi_watchdog(&machine);
    evidence->core_count = machine.core_count;
    for (size_t k = 0; k < machine.core_count; k++) {
        struct core_evidence *core = &evidence->cores[k];

        core->pmu = text_pool_keep(evidence->strings, machine.cores[k].pmu.name);
        core->model = machine.cores[k].model->name;
        core->cpuid = text_pool_keep(evidence->strings, machine.cores[k].cpuid);
        core->cpu = trial_on(&machine, &machine.cores[k], allowed, NULL).cpu;
        if (core->cpu < 0)
            core->untried = core->compute_ipc.missing = core->memory_ipc.missing =
                "no CPU of this kind is online and open to this process";
        else
            verifier->benches[verifier->bench_count++] = (struct bench){.core = core, .kind = k};
    }
    machine_release(&machine);
}

int verify_machine(struct evidence *evidence, const struct live_options *options,
                   struct failure *failure)
{
    struct verifier verifier = {.evidence = evidence, .options = *options};
    struct cpuset allowed = {0};
    int error = 0;

    if (!loops_chain_instructions)
        return fail(failure, ENOSYS, "--verify has no loops for this architecture");
    sched_getaffinity(0, sizeof(allowed), (cpu_set_t *)&allowed);
    describe_machine(&verifier, &allowed);
    verifier.options.user_only = verify_plain_can_filter(cpuset_next(&allowed, 0));
    for (size_t i = 0; !error && i < verifier.bench_count; i++)
        error = prepare(&verifier, &verifier.benches[i], &allowed);
    if (!error)
        error = count_all(&verifier);
    verify_loops_release();
    if (error)
        *failure = verifier.run.failure;
    return error;
}
