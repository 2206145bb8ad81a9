#include "analysis/unnamed_code.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define LEAST_SHARE 0.01

struct tally {
    uint64_t samples;
    char comm[ROW_COMM_SIZE];
};

struct unnamed_code {
    struct profile *causes; /* holds nothing but gaps */
    struct tally *tallies;  /* by gap */
    size_t capacity;
    uint64_t samples;
};

struct unnamed_code *unnamed_code_new(void)
{
    struct unnamed_code *code = memory_new(1, sizeof(*code));

    code->causes = profile_new();
    return code;
}

void unnamed_code_free(struct unnamed_code *code)
{
    if (!code)
        return;
    profile_free(code->causes);
    free(code->tallies);
    free(code);
}

static struct tally *note(struct unnamed_code *code, int pid, enum name_gap cause)
{
    size_t count = code->causes->gaps.count;
    size_t index = profile_add_gap(code->causes, pid, cause)->index;

    if (index == count) {
        code->tallies = memory_grow(code->tallies, count, &code->capacity, sizeof(struct tally));
        code->tallies[index] = (struct tally){0};
    }
    return &code->tallies[index];
}

void unnamed_code_add(struct unnamed_code *code, const struct profile *profile)
{
    for (size_t i = 0; i < profile->gaps.count; i++)
        note(code, profile->gaps.items[i]->pid, profile->gaps.items[i]->cause);
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = profile->samples.items[i];
        const struct profile_function *function = sample->stack->location->function;
        const struct identity *who = &sample->thread->who;
        bool in_kernel = function->binary->type == BINARY_KERNEL;

        code->samples += sample->weight.samples;
        if (in_kernel ? strcmp(function->name, PROFILE_UNKNOWN) != 0
                      : !profile_awaits_name(function))
            continue;
        struct tally *tally = note(code, in_kernel ? 0 : who->pid, GAP_NONE);

        tally->samples += sample->weight.samples;
        memcpy(tally->comm, who->process_comm, ROW_COMM_SIZE);
    }
}

struct unnamed_share unnamed_code_share(const struct unnamed_code *code, enum name_gap cause)
{
    struct unnamed_share sum = {0};
    uint64_t most = 0;

    for (size_t i = 0; i < code->causes->gaps.count; i++) {
        const struct profile_gap *gap = code->causes->gaps.items[i];
        const struct tally *tally = &code->tallies[i];

        if (gap->cause != cause || !tally->samples)
            continue;
        sum.samples += tally->samples;
        sum.processes++;
        if (tally->samples > most) {
            most = tally->samples;
            sum.pid = gap->pid;
            sum.comm = tally->comm;
        }
    }
    sum.share = sum.samples ? (double)sum.samples / (double)code->samples : 0;
    return sum;
}

char *unnamed_code_explain(const struct unnamed_code *code, enum name_gap cause)
{
    struct unnamed_share sum = unnamed_code_share(code, cause);
    const char *words = name_gap_kinds[cause].words;

    if (cause == GAP_NONE || sum.share < LEAST_SHARE)
        return NULL;
    if (!sum.pid)
        return memory_printf("%.0f%% of the samples are in the kernel and have no names: %s",
                             100 * sum.share, words);
    char *others = sum.processes > 1 ? memory_printf(", like %zu more,", sum.processes - 1) : NULL;
    char *text = memory_printf(
        "%.0f%% of the samples are in code made at run time and have no names: %s (PID %d)%s %s",
        100 * sum.share, sum.comm, sum.pid, others ?: "", words);

    free(others);
    return text;
}
