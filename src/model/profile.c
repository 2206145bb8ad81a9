#include "model/profile.h"

#include <inttypes.h>
#include <libiberty/hashtab.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "model/finder.h"

#define LOSS(member, words)                                     \
    {                                                           \
#member, words, offsetof(struct profile_losses, member) \
    }

const struct profile_loss_kind profile_loss_kinds[] = {
    LOSS(samples, "Samples lost to a full table (sample less often)"),
    LOSS(stacks, "Samples whose callers the kernel couldn't find"),
    LOSS(branches, "Branch records and ranges lost to a full table (sample less often)"),
    LOSS(incomplete, "Incomplete branch records, which are in no share"),
    LOSS(wrong_path, "Wrong-path branch records left out"),
    LOSS(filtered, "Samples and branch records left out as being in the excluded mode"),
    LOSS(bad_ranges, "Ranges left out as running backwards or too far"),
    LOSS(mappings, "Records of mmap, fork and exec lost (some code may lack names)"),
    LOSS(throttles, "Times that the kernel paused sampling as too costly (sample less often)"),
    LOSS(undelivered, "Precise samples that the kernel didn't deliver"),
    LOSS(stopped_ms,
         "Milliseconds, at most, in which a CPU's sampler was stopped (shares may be skewed)"),
    LOSS(sleeps, "Sleeps lost to a full table (raise --max-tasks)"),
};

const char *const binary_type_names[] = {
    [BINARY_FILE] = "file",
    [BINARY_KERNEL] = "kernel",
    [BINARY_ANONYMOUS] = "anonymous",
};

const char *const waker_kind_names[] = {
    [WAKER_UNKNOWN] = "unknown", [WAKER_NONE] = "none",   [WAKER_TASK] = "task",
    [WAKER_OUTSIDE] = "outside", [WAKER_TIMER] = "timer", [WAKER_INTERRUPT] = "interrupt",
};

static const char *const ending_marks[ENDINGS] = {
    [ENDING_CUT] = "[cut]",
    [ENDING_BROKEN] = "[broken]",
};

/* Strings are interned first, so every key is a few words. */
struct table {
    struct finder finder;
    size_t capacity; /* of the array that it serves */
};

struct profile_lookup {
    htab_t strings;
    struct table binaries, functions, locations, stacks, threads, samples, branches, ranges;
    struct finder claims;
    struct table gaps, late_names, sleeps;
};

/* A name at one level of detail, and the function that has it alone, if any. */
struct claim {
    bool contested;
    struct profile_function *holder;
};

#define WORD(pointer) ((uintptr_t)(pointer))

/* The thing with that key in one of the profile's tables, zeroed but for its index if it is new. */
#define find_or_add(profile, name, ...)                                                      \
    __extension__({                                                                          \
        struct table *table_ = &(profile)->lookup->name;                                     \
        __typeof__(*(profile)->name.items) item_ =                                           \
            finder_get(&table_->finder, FINDER_KEY(__VA_ARGS__), sizeof(*item_));            \
        if (table_->finder.count > (profile)->name.count) {                                  \
            item_->index = (profile)->name.count;                                            \
            *memory_append((profile)->name.items, (profile)->name.count, table_->capacity) = \
                item_;                                                                       \
        }                                                                                    \
        item_;                                                                               \
    })

static void table_release(struct table *table, void *items)
{
    finder_release(&table->finder);
    free(items);
}

struct profile *profile_new(void)
{
    struct profile *profile = memory_new(1, sizeof(*profile));

    profile->lookup = memory_new(1, sizeof(*profile->lookup));
    profile->lookup->strings = text_pool_new();
    return profile;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    struct profile_lookup *lookup = profile->lookup;

    table_release(&lookup->binaries, profile->binaries.items);
    table_release(&lookup->functions, profile->functions.items);
    table_release(&lookup->locations, profile->locations.items);
    table_release(&lookup->stacks, profile->stacks.items);
    table_release(&lookup->threads, profile->threads.items);
    table_release(&lookup->samples, profile->samples.items);
    table_release(&lookup->branches, profile->branches.items);
    table_release(&lookup->ranges, profile->ranges.items);
    table_release(&lookup->gaps, profile->gaps.items);
    table_release(&lookup->late_names, profile->late_names.items);
    table_release(&lookup->sleeps, profile->sleeps.items);
    finder_release(&lookup->claims);
    htab_delete(lookup->strings);
    free(lookup);
    free(profile);
}

static const char *keep_name(struct profile *profile, const char *bytes)
{
    char *name = text_utf8(bytes);
    size_t length = strnlen(name, PROFILE_MAX_NAME);

    while ((name[length] & 0xc0) == 0x80) /* inside a character */
        length--;
    name[length] = '\0';
    const char *kept = text_pool_keep(profile->lookup->strings, name);

    free(name);
    return kept;
}

const struct profile_binary *profile_add_binary(struct profile *profile, enum binary_type type,
                                                const char *path, const char *build_id)
{
    path = keep_name(profile, path);
    build_id = keep_name(profile, build_id ? build_id : "");
    struct profile_binary *binary =
        find_or_add(profile, binaries, type, WORD(path), WORD(build_id));

    binary->type = type;
    binary->path = path;
    binary->build_id = build_id;
    return binary;
}

char *profile_function_spell(const struct profile_function *function, enum name_detail detail)
{
    const struct function_identity *identity = &function->identity;
    const char *parameters = detail >= DETAIL_PARAMETERS ? identity->parameters : "";
    const char *source = detail >= DETAIL_SOURCE ? identity->source : "";

    if (detail >= DETAIL_START && identity->start)
        return memory_printf("%s%s [%s%s0x%" PRIx64 "]", identity->plain, parameters, source,
                             *source ? " " : "", identity->start);
    return memory_printf(*source ? "%s%s [%s]" : "%s%s%s", identity->plain, parameters, source);
}

/* A binary's inlined functions are apart from its real ones. */
static uint64_t scope_of(const struct profile_binary *binary,
                         const struct function_identity *identity)
{
    return 2ULL * binary->index + identity->inlined;
}

static struct claim *claim_of(struct profile *profile, const struct profile_function *function,
                              enum name_detail detail)
{
    const struct function_identity *identity = &function->identity;

    return finder_get(&profile->lookup->claims,
                      FINDER_KEY(scope_of(function->binary, identity), WORD(identity->plain),
                                 detail >= DETAIL_PARAMETERS ? WORD(identity->parameters) : 0,
                                 detail >= DETAIL_SOURCE ? WORD(identity->source) : 0),
                      sizeof(struct claim));
}

/* Gives it the first name from `detail` up that is free. A rival for a name gives that name up. */
static void claim_name(struct profile *profile, struct profile_function *function,
                       enum name_detail detail)
{
    for (; detail < DETAIL_START; detail++) {
        struct claim *claim = claim_of(profile, function, detail);

        if (!claim->holder) {
            claim->holder = function;
            break;
        }
        if (!claim->contested)
            claim_name(profile, claim->holder, detail + 1);
        claim->contested = true;
    }
    char *name = detail == DETAIL_PLAIN ? NULL : profile_function_spell(function, detail);

    function->detail = detail;
    function->name =
        name ? text_pool_keep(profile->lookup->strings, name) : function->identity.plain;
    free(name);
}

const struct profile_function *profile_identify_function(struct profile *profile,
                                                         const struct profile_binary *binary,
                                                         struct function_identity identity)
{
    identity.plain = keep_name(profile, identity.plain ?: PROFILE_UNKNOWN);
    identity.parameters = keep_name(profile, identity.parameters ?: "");
    identity.source = keep_name(profile, identity.source ?: "");
    struct profile_function *function = find_or_add(
        profile, functions, scope_of(binary, &identity), WORD(identity.plain),
        WORD(identity.parameters), identity.inlined ? WORD(identity.source) : identity.start);

    if (!function->binary) {
        function->binary = binary;
        function->identity = identity;
        claim_name(profile, function, DETAIL_PLAIN);
    }
    return function;
}

const struct profile_function *
profile_add_function(struct profile *profile, const struct profile_binary *binary, const char *name)
{
    return profile_identify_function(profile, binary, (struct function_identity){.plain = name});
}

const struct profile_location *profile_add_location(struct profile *profile,
                                                    const struct profile_function *function,
                                                    uint64_t offset, uint64_t address)
{
    struct profile_location *location =
        find_or_add(profile, locations, function->index, offset, address);

    location->function = function;
    location->offset = offset;
    location->address = address;
    return location;
}

const struct profile_stack *profile_add_stack(struct profile *profile,
                                              const struct profile_stack *caller,
                                              const struct profile_location *location)
{
    struct profile_stack *stack = find_or_add(profile, stacks, WORD(caller), location->index);

    stack->depth = caller ? caller->depth + 1 : 1;
    stack->location = location;
    stack->caller = caller;
    return stack;
}

const struct profile_stack *profile_add_ending(struct profile *profile, enum stack_ending ending)
{
    if (!ending_marks[ending])
        return NULL;
    const struct profile_function *mark = profile_add_function(
        profile, profile_add_binary(profile, BINARY_ANONYMOUS, ending_marks[ending], ""),
        ending_marks[ending]);

    return profile_add_stack(profile, NULL, profile_add_location(profile, mark, 0, 0));
}

void profile_rename_thread(struct profile *profile, struct profile_thread *thread,
                           const struct identity *who)
{
    thread->who = *who;
    /* Recordings keep none of these for a sampled thread. */
    thread->who.ppid = thread->who.last_cpu = 0;
    thread->who.started = thread->who.ended = thread->who.resident_bytes = 0;
    thread->who.uid = 0;
    thread->who.state = 0;
    thread->who.user = thread->who.cmdline = NULL;
    identity_keep_strings(&thread->who, profile->lookup->strings);
}

const struct profile_thread *profile_add_thread(struct profile *profile, const struct identity *who)
{
    struct profile_thread *thread =
        find_or_add(profile, threads, who->thread_id, who->image,
                    WORD(text_pool_keep(profile->lookup->strings, who->comm)),
                    WORD(text_pool_keep(profile->lookup->strings, who->cgroup)));

    profile_rename_thread(profile, thread, who);
    return thread;
}

void profile_add_sample(struct profile *profile, const struct profile_thread *thread,
                        const struct profile_stack *stack, const struct profile_weight *weight)
{
    struct profile_sample *sample = find_or_add(profile, samples, thread->index, stack->index);

    sample->thread = thread;
    sample->stack = stack;
    profile_weight_add(&sample->weight, weight);
}

void profile_add_branch(struct profile *profile, const struct profile_thread *thread,
                        const struct profile_location *from, const struct profile_location *to,
                        const struct profile_outcomes *outcomes)
{
    struct profile_branch *branch =
        find_or_add(profile, branches, thread->index, from->index, to->index);

    branch->thread = thread;
    branch->from = from;
    branch->to = to;
    profile_outcomes_add(&branch->outcomes, outcomes);
}

void profile_add_range(struct profile *profile, const struct profile_thread *thread,
                       const struct profile_location *start, const struct profile_location *end,
                       uint64_t count)
{
    struct profile_range *range =
        find_or_add(profile, ranges, thread->index, start->index, end->index);

    range->thread = thread;
    range->start = start;
    range->end = end;
    range->count += count;
}

void profile_add_sleep(struct profile *profile, const struct profile_sleep *sleep)
{
    struct profile_waker waker = sleep->waker;

    waker.comm = text_pool_keep(profile->lookup->strings, waker.comm);
    struct profile_sleep *sum =
        find_or_add(profile, sleeps, sleep->thread->index, sleep->stack->index, WORD(waker.comm),
                    (uint64_t)waker.pid << 32 | waker.kind << 1 | sleep->is_blocked);

    *sum = (struct profile_sleep){sum->index, sleep->is_blocked, sleep->thread, sleep->stack,
                                  waker,      sum->amounts};
    sleep_amounts_add(&sum->amounts, &sleep->amounts);
}

const struct profile_gap *profile_add_gap(struct profile *profile, int pid, enum name_gap cause)
{
    struct profile_gap *gap = find_or_add(profile, gaps, pid);

    gap->pid = pid;
    gap->cause = cause ?: gap->cause;
    return gap;
}

void profile_add_late_name(struct profile *profile, int pid, uint64_t address, uint64_t since,
                           const char *name)
{
    struct profile_late_name *late = find_or_add(profile, late_names, pid, address, since);

    *late = (struct profile_late_name){late->index, pid, address, since, keep_name(profile, name)};
}

void profile_losses_add(struct profile_losses *sum, const struct profile_losses *losses)
{
    for (size_t kind = 0; kind < PROFILE_LOSS_KINDS; kind++)
        profile_loss(sum, kind) += profile_loss(losses, kind);
}

void profile_outcomes_add(struct profile_outcomes *sum, const struct profile_outcomes *outcomes)
{
    sum->count += outcomes->count;
    sum->mispredicts += outcomes->mispredicts;
    sum->predicted += outcomes->predicted;
    sum->cycles += outcomes->cycles;
    sum->timed += outcomes->timed;
}

bool profile_is_unnamed(const struct profile_function *function)
{
    return !strcmp(function->name, PROFILE_UNKNOWN) ||
           !strncmp(function->name, PROFILE_UNKNOWN_AT, strlen(PROFILE_UNKNOWN_AT));
}

const char *profile_function_remark(const struct profile_function *function)
{
    return function->identity.inlined ? " (inlined)" : "";
}

const char *profile_binary_name(const struct profile_binary *binary)
{
    const char *slash = strrchr(binary->path, '/');

    return slash && slash[1] ? slash + 1 : binary->path;
}

enum stack_ending profile_marked_ending(const struct profile_function *function)
{
    for (enum stack_ending ending = ENDING_CUT; ending < ENDINGS; ending++)
        if (!strcmp(function->binary->path, ending_marks[ending]))
            return ending;
    return ENDING_UNKNOWN;
}

static enum stack_ending ending_of(const struct profile *profile, const struct profile_stack *stack)
{
    while (stack->caller)
        stack = stack->caller;
    enum stack_ending marked = profile_marked_ending(stack->location->function);

    return marked == ENDING_UNKNOWN && profile->setup.unwound ? ENDING_WHOLE : marked;
}

void profile_count_endings(const struct profile *profile, uint64_t samples[ENDINGS])
{
    memset(samples, 0, ENDINGS * sizeof(*samples));
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = profile->samples.items[i];

        samples[ending_of(profile, sample->stack)] += sample->weight.samples;
    }
}

double profile_whole_share(const struct profile *profile)
{
    uint64_t whole = 0, all = 0;

    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = profile->samples.items[i];
        uint64_t weight =
            profile_is_off_cpu(&profile->setup) ? sample->weight.period : sample->weight.samples;

        all += weight;
        whole += ending_of(profile, sample->stack) == ENDING_WHOLE ? weight : 0;
    }
    return (double)whole / (double)(all ?: 1);
}

bool profile_is_range(const struct profile_location *start, const struct profile_location *end)
{
    return start->function->binary == end->function->binary && start->offset <= end->offset;
}

struct profile_weight profile_total(const struct profile *profile)
{
    struct profile_weight total = {0};

    for (size_t i = 0; profile && i < profile->samples.count; i++)
        profile_weight_add(&total, &profile->samples.items[i]->weight);
    return total;
}

int profile_pid_in(const struct profile *profile, const struct profile_binary *binary)
{
    for (size_t i = profile->samples.count; i--;)
        for (const struct profile_stack *frame = profile->samples.items[i]->stack; frame;
             frame = frame->caller)
            if (frame->location->function->binary == binary)
                return profile->samples.items[i]->thread->who.pid;
    return 0;
}

bool profile_awaits_name(const struct profile_function *function)
{
    return function->binary->type == BINARY_ANONYMOUS && !strcmp(function->name, PROFILE_UNKNOWN) &&
           !strcmp(function->binary->path, PROFILE_ANONYMOUS);
}
