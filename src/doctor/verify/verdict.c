#include "doctor/verify/verdict.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define KNOWN_TOLERANCE 0.01
#define WITH_KERNEL_TOLERANCE 0.05
/* Handing over the CPU adds about 200 instructions to a turn of 20,000. */
#define PAIR_TOLERANCE 0.05
#define SAME_RUN_TOLERANCE 0.03
#define OTHER_RUN_TOLERANCE 0.25
/* For what includes the switches, which the two ways of counting cut at different points. */
#define SWITCH_CODE_TOLERANCE 0.15
#define SUM_TOLERANCE 0.15
#define MIN_BOTTLENECK_SHARE 0.15
#define BOTTLENECK_MARGIN 0.05

static const struct bottleneck {
    const char *part;
    const char *may_exceed; /* besides the slots that a sibling thread took */
} bottlenecks[BOTTLENECK_LOOPS] = {
    [LOOP_RETIRING] = {"retiring"},
    [LOOP_MEMORY] = {"backend_bound"},
    /* AMD and Arm charge the frontend with much of the refill after a mispredict. */
    [LOOP_MISPREDICTS] = {"bad_speculation", "frontend_bound"},
    [LOOP_FRONTEND] = {"frontend_bound"},
};

static struct check_verdict start(const char *name, enum verdict_unit unit)
{
    return (struct check_verdict){name, VERDICT_NOT_CHECKED, unit, NAN, NAN, NAN, NULL, ""};
}

__attribute__((format(printf, 3, 4))) static struct check_verdict
conclude(struct check_verdict verdict, enum verdict_result result, const char *format, ...)
{
    text_print_arguments(verdict.note, format);
    verdict.result = result;
    return verdict;
}

static bool is_near(double measured, double expected, double tolerance)
{
    return expected > 0 && fabs(measured - expected) <= tolerance * expected;
}

/* `verdict` has its expectation. A gap is bpfpmu's fault only if plain counters had none. */
static struct check_verdict compare(struct check_verdict verdict, struct value ours,
                                    struct value plain)
{
    if (ours.missing)
        return conclude(verdict, plain.missing ? VERDICT_NOT_CHECKED : VERDICT_FAIL, "%s",
                        ours.missing);
    verdict.measured = ours.number;
    if (plain.missing && isnan(verdict.expected))
        return conclude(verdict, VERDICT_NOT_CHECKED, "%s", plain.missing);
    if (is_near(ours.number, verdict.expected, verdict.tolerance)) {
        verdict.result = VERDICT_PASS;
        return verdict;
    }
    if (ours.flags & FLAG_PARTIAL &&
        (verdict.unit == VERDICT_RATIO || ours.number < verdict.expected))
        return conclude(verdict, VERDICT_NOT_CHECKED,
                        "bpfpmu marks it partial, as a switch was hidden or a counter was taken");
    if (!plain.missing && !(plain.number > 0))
        return conclude(verdict, VERDICT_FAIL, "the plain counter stayed at 0");
    if (!plain.missing && plain.number != verdict.expected &&
        is_near(ours.number, plain.number, verdict.tolerance))
        return conclude(verdict, VERDICT_FAIL,
                        "the plain counter gives %.0f, so the PMU is at fault", plain.number);
    verdict.result = VERDICT_FAIL;
    return verdict;
}

static struct check_verdict against_plain(struct check_verdict verdict, struct value ours,
                                          struct value plain, double tolerance, bool apart)
{
    if (!plain.missing) {
        verdict.expected = plain.number;
        verdict.tolerance = apart ? fmax(tolerance, OTHER_RUN_TOLERANCE) : tolerance;
        verdict.source = apart ? "plain, other run" : "plain";
    }
    return compare(verdict, ours, plain);
}

static struct check_verdict expect_known(const char *name, double known, double tolerance)
{
    struct check_verdict verdict = start(name, VERDICT_COUNT);

    verdict.expected = known;
    verdict.tolerance = tolerance;
    verdict.source = "known";
    return verdict;
}

static struct check_verdict against_known(const char *name, const struct task_evidence *task,
                                          double tolerance)
{
    if (task->ours.instructions.missing)
        return compare(start(name, VERDICT_COUNT), task->ours.instructions,
                       task->plain.instructions);
    return compare(expect_known(name, task->known_instructions, tolerance), task->ours.instructions,
                   task->plain.instructions);
}

/* Where the PMU can't leave out the kernel, the switches add instructions that aren't known. */
static bool counts_kernel_too(const struct task_evidence *task)
{
    struct value plain = task->plain.instructions;

    return !plain.missing && plain.number > task->known_instructions * (1 + PAIR_TOLERANCE / 2);
}

static double known_tolerance(const struct core_evidence *core)
{
    return counts_kernel_too(core->pair) ? WITH_KERNEL_TOLERANCE : KNOWN_TOLERANCE;
}

static struct check_verdict judge_attribution(const char *name, const struct task_evidence *task)
{
    struct value plain = task->plain.instructions;

    if (!counts_kernel_too(task))
        return against_known(name, task, PAIR_TOLERANCE);
    if (task->apart_ns)
        return conclude(
            start(name, VERDICT_COUNT), VERDICT_NOT_CHECKED,
            "this PMU counts the kernel too, and has no room for plain counters beside bpfpmu's");
    return against_plain(start(name, VERDICT_COUNT), task->ours.instructions, plain,
                         SWITCH_CODE_TOLERANCE, false);
}

static struct check_verdict judge_counters(const struct core_evidence *core)
{
    const char *name = "each_counter";
    struct check_verdict verdict = expect_known(name, core->counters_known, known_tolerance(core));
    size_t wrong = 0;

    if (core->counters_missing)
        return conclude(start(name, VERDICT_COUNT), VERDICT_NOT_CHECKED, "%s",
                        core->counters_missing);
    for (size_t i = 0; i < core->counter_count; i++) {
        double count = core->counters[i];

        wrong += !is_near(count, verdict.expected, verdict.tolerance);
        if (!i || fabs(count - verdict.expected) > fabs(verdict.measured - verdict.expected))
            verdict.measured = count;
    }
    if (wrong)
        return conclude(verdict, VERDICT_FAIL,
                        "wrong on %zu of %zu free counters, without bpfpmu's collector", wrong,
                        core->counter_count);
    return conclude(verdict, VERDICT_PASS, "the worst of %zu free", core->counter_count);
}

/* Fills in the verdict and returns true if the loop has no shares of slots to judge. */
static bool lacks_shares(struct check_verdict *verdict, const struct evidence *evidence,
                         const struct core_evidence *core, enum known_loop loop)
{
    const struct topdown *topdown = &core->topdowns[loop];
    /* A hypervisor may keep events from counting, and an emulator may not know them. */
    bool should_count = core->method && !evidence->hypervisor && !evidence_why_no_bottlenecks(core);

    if (topdown->missing)
        *verdict = conclude(*verdict, should_count ? VERDICT_FAIL : VERDICT_NOT_CHECKED, "%s",
                            topdown->missing);
    else if (topdown->family != TOPDOWN_SLOTS)
        *verdict = conclude(*verdict, VERDICT_NOT_CHECKED, "this CPU gives %s, not shares of slots",
                            topdown->family == TOPDOWN_STALLS ? "stall ratios" : "a CPI stack");
    else
        return false;
    return true;
}

static struct check_verdict judge_sum(const struct evidence *evidence,
                                      const struct core_evidence *core)
{
    struct check_verdict verdict = start("topdown_sum", VERDICT_SHARE);
    bool invalid = false;

    for (enum known_loop loop = 0; loop < BOTTLENECK_LOOPS; loop++) {
        const struct topdown *topdown = &core->topdowns[loop];
        double sum = topdown_sum(topdown);

        if (!core->topdown_ran[loop])
            continue;
        if (lacks_shares(&verdict, evidence, core, loop))
            return verdict;
        if (!(fabs(sum - 1) <= fabs(verdict.measured - 1)))
            verdict.measured = sum;
        invalid |= topdown->invalid;
    }
    verdict.expected = 1;
    verdict.tolerance = SUM_TOLERANCE;
    verdict.source = "known";
    if (invalid)
        return conclude(verdict, VERDICT_FAIL, "the counts contradict each other");
    verdict.result = is_near(verdict.measured, 1, SUM_TOLERANCE) ? VERDICT_PASS : VERDICT_FAIL;
    return verdict;
}

static bool is_rival(const struct part *part, const struct bottleneck *bottleneck)
{
    return !part->parent && strcmp(part->name, bottleneck->part) != 0 &&
           part != &part_tree[PART_SMT_CONTENTION] &&
           strcmp(part->name, bottleneck->may_exceed ?: "") != 0;
}

static void note_shares(struct check_verdict *verdict, const struct topdown *topdown)
{
    for (size_t i = 0; i < topdown->part_count; i++) {
        size_t used = strlen(verdict->note);

        if (!topdown->parts[i].part->parent)
            snprintf(verdict->note + used, sizeof(verdict->note) - used, "%s%s %.0f%%",
                     used ? ", " : "", topdown->parts[i].part->name, 100 * topdown->parts[i].value);
    }
}

static struct check_verdict judge_bottleneck(const struct evidence *evidence,
                                             const struct core_evidence *core, enum known_loop loop)
{
    const struct bottleneck *bottleneck = &bottlenecks[loop];
    const struct topdown *topdown = &core->topdowns[loop];
    struct check_verdict verdict = start(bottleneck->part, VERDICT_SHARE);
    const char *invisible = evidence_why_no_bottlenecks(core);

    if (lacks_shares(&verdict, evidence, core, core->topdown_ran[loop] ? loop : LOOP_RETIRING))
        return verdict;
    if (invisible)
        return conclude(verdict, VERDICT_NOT_CHECKED, "%s", invisible);

    const struct part_value *part = topdown_find(topdown, bottleneck->part);
    if (!part)
        return conclude(verdict, VERDICT_NOT_CHECKED, "this topdown method doesn't give that part");
    verdict.measured = part->value;
    verdict.expected = MIN_BOTTLENECK_SHARE;
    verdict.source = "known";
    for (size_t i = 0; i < topdown->part_count; i++)
        if (is_rival(topdown->parts[i].part, bottleneck))
            verdict.expected = fmax(verdict.expected, topdown->parts[i].value - BOTTLENECK_MARGIN);
    verdict.result =
        !topdown->invalid && part->value >= verdict.expected ? VERDICT_PASS : VERDICT_FAIL;
    note_shares(&verdict, topdown);
    return verdict;
}

/* A second run that took longer had a slower clock and the same cycles, or was held up and had more
 * of them. Either is allowed for. */
static struct task_counts allow_for_other_run(const struct task_evidence *task)
{
    struct task_counts plain = task->plain;
    double ours = task->ours.cycles.number;

    if (!task->apart_ns)
        return plain;

    double at_same_rate = plain.cycles.number * plain.cpu_ns.number / task->apart_ns;
    if (fabs(at_same_rate - ours) < fabs(plain.cycles.number - ours))
        plain.cycles.number = round(at_same_rate);
    return plain;
}

static void judge_core(struct check_verdict *next, const struct evidence *evidence,
                       const struct core_evidence *core)
{
    const struct task_counts allowed = allow_for_other_run(&core->whole);
    const struct task_counts *ours = &core->whole.ours, *plain = &allowed;
    const struct task_evidence *pair = core->pair;
    bool apart = core->whole.apart_ns;

    *next++ = against_plain(start("cpu_ns", VERDICT_COUNT), ours->cpu_ns, plain->cpu_ns,
                            SAME_RUN_TOLERANCE, false);
    *next++ = against_plain(start("switches", VERDICT_COUNT), pair->ours.switches,
                            pair->plain.switches, SAME_RUN_TOLERANCE, false);
    *next++ = judge_counters(core);
    *next++ = against_known("known_instructions", &core->user, known_tolerance(core));
    *next++ = against_plain(start("instructions", VERDICT_COUNT), ours->instructions,
                            plain->instructions, SAME_RUN_TOLERANCE, apart);
    *next++ = against_plain(start("cycles", VERDICT_COUNT), ours->cycles, plain->cycles,
                            SAME_RUN_TOLERANCE, apart);
    *next++ = against_plain(start("ipc", VERDICT_RATIO), task_counts_ipc(ours),
                            task_counts_ipc(plain), SAME_RUN_TOLERANCE, apart);
    *next++ = judge_attribution("short_turns", &pair[0]);
    *next++ = judge_attribution("long_turns", &pair[1]);
    *next++ = judge_sum(evidence, core);
    for (enum known_loop loop = 0; loop < BOTTLENECK_LOOPS; loop++)
        *next++ = judge_bottleneck(evidence, core, loop);
}

void verdicts_reach(struct verdicts *verdicts, const struct evidence *evidence)
{
    memset(verdicts, 0, sizeof(*verdicts));
    for (size_t k = 0; k < evidence->core_count; k++) {
        const struct core_evidence *core = &evidence->cores[k];

        judge_core(verdicts->of[k], evidence, core);
        for (size_t i = 0; i < VERDICTS_PER_CORE; i++) {
            struct check_verdict *verdict = &verdicts->of[k][i];

            if (core->untried)
                *verdict = conclude(start(verdict->name, verdict->unit), VERDICT_NOT_CHECKED, "%s",
                                    core->untried);
            verdicts->result_counts[verdict->result]++;
        }
    }
}
