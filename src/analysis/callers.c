#include "analysis/callers.h"

#include <stdlib.h>

#include "base/memory.h"

#define ARROW "<- "
#define ARROW_WIDTH 3

struct periods {
    uint64_t self, total;
};

/* Samples whose stacks agree from `frame` outwards. */
struct path {
    const struct profile_stack *frame;
    struct periods periods;
};

struct callers {
    uint64_t period;
    struct path *paths; /* one for each stack, by the function of its frame */
    size_t *first_path; /* by function, and one more */
};

/* Paths whose frames are in one function. */
struct bundle {
    struct path *paths;
    size_t count;
    struct periods periods;
};

struct growth {
    struct caller_tree tree;
    const struct callers_request *request;
    uint64_t period;
    bool by_total;
    double least_part; /* as a period */
};

static const struct profile_function *function_of(const struct profile_stack *frame)
{
    return frame->location->function;
}

static int by_function(const void *left, const void *right)
{
    const struct path *a = left, *b = right;

    return ORDER(function_of(a->frame)->index, function_of(b->frame)->index);
}

static void weigh_stacks(struct callers *callers, const struct profile *profile)
{
    const struct profile_sample **seen_in = memory_new(profile->functions.count, sizeof(*seen_in));

    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = profile->samples.items[i];

        callers->period += sample->weight.period;
        callers->paths[sample->stack->index].periods.self += sample->weight.period;
        for (const struct profile_stack *frame = sample->stack; frame; frame = frame->caller) {
            if (seen_in[function_of(frame)->index] != sample)
                callers->paths[frame->index].periods.total += sample->weight.period;
            seen_in[function_of(frame)->index] = sample;
        }
    }
    free(seen_in);
}

struct callers *callers_new(const struct profile *profile)
{
    struct callers *callers = memory_new(1, sizeof(*callers));
    size_t count = profile->stacks.count;

    callers->paths = memory_new(count, sizeof(*callers->paths));
    callers->first_path = memory_new(profile->functions.count + 1, sizeof(*callers->first_path));
    for (size_t i = 0; i < count; i++) {
        callers->paths[i].frame = profile->stacks.items[i];
        callers->first_path[function_of(callers->paths[i].frame)->index + 1]++;
    }
    for (size_t i = 0; i < profile->functions.count; i++)
        callers->first_path[i + 1] += callers->first_path[i];
    weigh_stacks(callers, profile);
    qsort(callers->paths, count, sizeof(*callers->paths), by_function);
    return callers;
}

void callers_free(struct callers *callers)
{
    if (!callers)
        return;
    free(callers->paths);
    free(callers->first_path);
    free(callers);
}

static void add_periods(struct periods *sum, struct periods periods)
{
    sum->self += periods.self;
    sum->total += periods.total;
}

static uint64_t weight_of(const struct growth *growth, struct periods periods)
{
    return growth->by_total ? periods.total : periods.self;
}

static int heaviest_first(const void *left, const void *right, void *growth)
{
    const struct bundle *a = left, *b = right;
    int order = ORDER(weight_of(growth, b->periods), weight_of(growth, a->periods));

    if (!order)
        order = ORDER(b->periods.total, a->periods.total);
    return order ? order : by_function(a->paths, b->paths);
}

/* Moves each path out to its caller, and returns how many have one. */
static size_t step_out(struct path *paths, size_t count)
{
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        const struct profile_stack *frame = paths[i].frame;

        while (frame && function_of(frame) == function_of(paths[i].frame))
            frame = frame->caller;
        if (frame)
            paths[kept++] = (struct path){frame, paths[i].periods};
    }
    return kept;
}

/* Reuses the paths of `callee`. */
static struct bundle *split_by_caller(struct growth *growth, const struct bundle *callee,
                                      size_t *count)
{
    struct path *paths = callee->paths;
    size_t path_count = step_out(paths, callee->count), capacity = 0;
    struct bundle *bundles = NULL;

    qsort(paths, path_count, sizeof(*paths), by_function);
    *count = 0;
    for (size_t i = 0; i < path_count; i++) {
        if (!i || by_function(&paths[i - 1], &paths[i])) {
            bundles = memory_grow(bundles, *count, &capacity, sizeof(*bundles));
            bundles[(*count)++] = (struct bundle){.paths = &paths[i]};
        }
        bundles[*count - 1].count++;
        add_periods(&bundles[*count - 1].periods, paths[i].periods);
    }
    if (bundles)
        qsort_r(bundles, *count, sizeof(*bundles), heaviest_first, growth);
    return bundles;
}

static void add_line(struct growth *growth, struct caller_line line, struct periods periods)
{
    struct caller_tree *tree = &growth->tree;

    line.share = growth->period ? (double)periods.self / (double)growth->period : 0;
    line.total_share = growth->period ? (double)periods.total / (double)growth->period : 0;
    *memory_append(tree->lines, tree->count, tree->capacity) = line;
}

static bool is_shown(const struct growth *growth, const struct bundle *bundle, bool is_direct)
{
    double weight = (double)weight_of(growth, bundle->periods);

    if (growth->request->direct_only)
        return true;
    return weight >= growth->least_part &&
           (is_direct || weight >= growth->request->least_share * (double)growth->period);
}

static void add_callers(struct growth *growth, const struct bundle *callee, unsigned level)
{
    size_t count, shown = 0;
    struct bundle *bundles = split_by_caller(growth, callee, &count);
    struct periods rest = {0};

    while (shown < count && (count == 1 || is_shown(growth, &bundles[shown], !level)))
        shown++;
    for (size_t i = shown; i < count; i++)
        add_periods(&rest, bundles[i].periods);
    /* A trifle isn't worth a line and a level. The shares show that something is missing. */
    bool sums_rest = shown < count &&
                     (!level || !shown || (double)weight_of(growth, rest) >= growth->least_part);
    struct caller_line line = {.opens = !level || shown + sums_rest > 1};

    line.level = level + line.opens;
    for (size_t i = 0; i < shown; i++) {
        line.function = function_of(bundles[i].paths->frame);
        add_line(growth, line, bundles[i].periods);
        if (!growth->request->direct_only)
            add_callers(growth, &bundles[i], line.level);
    }
    line.function = NULL;
    line.others = count - shown;
    if (sums_rest)
        add_line(growth, line, rest);
    free(bundles);
}

struct caller_tree callers_of(const struct callers *callers,
                              const struct profile_function *function,
                              const struct callers_request *request)
{
    size_t first = callers->first_path[function->index];
    size_t end = callers->first_path[function->index + 1];
    struct bundle all = {.paths = memory_new(end - first, sizeof(*all.paths))};
    struct growth growth = {.request = request, .period = callers->period};

    for (size_t i = first; i < end; i++) {
        if (callers->paths[i].periods.total)
            all.paths[all.count++] = callers->paths[i];
        add_periods(&all.periods, callers->paths[i].periods);
    }
    growth.by_total = request->by_total || !all.periods.self;
    growth.least_part = CALLERS_LEAST_PART * (double)weight_of(&growth, all.periods);
    add_line(&growth, (struct caller_line){.function = function}, all.periods);
    add_callers(&growth, &all, 0);
    free(all.paths);
    return growth.tree;
}

char *caller_line_text(const struct caller_line *line)
{
    int indent = (int)line->level * ARROW_WIDTH;
    const char *arrow = line->opens ? ARROW : "";

    if (!line->function)
        return memory_printf("%*s[%zu small caller%s]", indent, arrow, line->others,
                             line->others == 1 ? "" : "s");
    return memory_printf("%*s%s%s", indent, arrow, line->function->name,
                         profile_function_remark(line->function));
}

char *caller_line_repeat_text(const struct caller_line *last, size_t count)
{
    return memory_printf("%*s[%zu more as above, to %s]", (int)last->level * ARROW_WIDTH, "", count,
                         last->function->name);
}
