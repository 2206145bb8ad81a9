#include "analysis/sleeps.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"
#include "model/profile_copy.h"

#define NEARLY_ALL 0.9
#define HARDLY_ANY 0.01 /* of the longest that a thread sleeps */

/* A sleep, with what it is grouped by. */
struct item {
    const struct profile_sleep *sleep;
    struct sleep_reason reason;
    const struct profile_function *place[SLEEP_PLACE_FRAMES];
    bool is_idle;
};

static int compare_places(const struct item *a, const struct item *b)
{
    int order = ORDER(a->reason.cause, b->reason.cause);

    for (size_t i = 0; !order && i < SLEEP_PLACE_FRAMES; i++)
        order = ORDER(a->place[i] ? a->place[i]->index + 1 : 0,
                      b->place[i] ? b->place[i]->index + 1 : 0);
    return order;
}

static int compare_threads(const struct item *a, const struct item *b)
{
    return ORDER(a->sleep->thread->who.thread_id, b->sleep->thread->who.thread_id);
}

static int by_thread_and_place(const void *a, const void *b)
{
    return compare_threads(a, b) ?: compare_places(a, b);
}

static int compare_lines(const struct item *a, const struct item *b)
{
    const char *first = a->sleep->thread->who.comm, *second = b->sleep->thread->who.comm;
    size_t length = row_pool_length(first);

    return ORDER(a->is_idle, b->is_idle) ?: compare_places(a, b) ?: ORDER(length, row_pool_length(second)) ?: memcmp(first, second, length);
}

static int by_line_and_thread(const void *a, const void *b)
{
    return compare_lines(a, b) ?: compare_threads(a, b);
}

static int compare_wakers(const struct item *a, const struct item *b)
{
    return ORDER(a->sleep->waker.kind, b->sleep->waker.kind)
               ?: strcmp(a->sleep->waker.comm, b->sleep->waker.comm);
}

static int by_waker(const void *a, const void *b)
{
    return compare_wakers(a, b);
}

/* Those from `first` on that equal it. */
static struct item *end_of_run(struct item *first, const struct item *end,
                               int (*compare)(const struct item *a, const struct item *b),
                               struct sleep_amounts *sum)
{
    struct item *item = first;

    *sum = (struct sleep_amounts){0};
    for (; item < end && !compare(first, item); item++)
        sleep_amounts_add(sum, &item->sleep->amounts);
    return item;
}

static struct item *list_items(const struct profile *profile)
{
    struct item *items = memory_new(profile->sleeps.count + 1, sizeof(*items));
    struct sleep_judge *judge = sleep_judge_new(profile);

    for (size_t i = 0; i < profile->sleeps.count; i++) {
        const struct profile_stack *frame = sleep_call_site(profile->sleeps.items[i]->stack);

        items[i].sleep = profile->sleeps.items[i];
        items[i].reason = sleep_judge_reason(judge, items[i].sleep);
        for (size_t depth = 0; frame && depth < SLEEP_PLACE_FRAMES; frame = frame->caller)
            items[i].place[depth++] = frame->location->function;
    }
    sleep_judge_free(judge);
    return items;
}

static bool could_be_idle(const struct item *item, uint64_t times_woken)
{
    enum sleep_cause cause = item->reason.cause;

    return item->reason.is_for_work || (!times_woken && !item->sleep->is_blocked &&
                                        cause != SLEEP_LOCK && cause != SLEEP_PAGE_FAULT);
}

/* Returns the longest that a thread sleeps. */
static uint64_t mark_idle(struct item *items, struct item *end)
{
    struct sleep_amounts thread, place;
    uint64_t longest = 0;

    qsort(items, end - items, sizeof(*items), by_thread_and_place);
    for (struct item *item = items; item < end; longest = MAX(longest, thread.ns))
        item = end_of_run(item, end, compare_threads, &thread);
    for (struct item *item = items; item < end;) {
        for (struct item *last = end_of_run(item, end, compare_threads, &thread); item < last;) {
            for (struct item *next = end_of_run(item, last, compare_places, &place); item < next;
                 item++)
                item->is_idle = (double)place.ns >= NEARLY_ALL * (double)thread.ns &&
                                place.ns >= longest / 2 && could_be_idle(item, place.count);
        }
    }
    return longest;
}

static void rank_waker(struct sleep_line *line, struct sleep_waker waker)
{
    size_t place = line->waker_count;

    line->woken_ns += waker.ns;
    line->waker_count += line->waker_count < SLEEP_WAKERS;
    for (; place && line->wakers[place - 1].ns < waker.ns; place--)
        if (place < SLEEP_WAKERS)
            line->wakers[place] = line->wakers[place - 1];
    if (place < SLEEP_WAKERS)
        line->wakers[place] = waker;
}

static void find_wakers(struct sleep_line *line, struct item *item, struct item *end)
{
    struct sleep_amounts sum;

    qsort(item, end - item, sizeof(*item), by_waker);
    while (item < end) {
        struct profile_waker waker = item->sleep->waker;

        for (struct item *next = end_of_run(item, end, compare_wakers, &sum); item < next; item++)
            waker.pid = item->sleep->waker.pid == waker.pid ? waker.pid : 0;
        if (waker.kind != WAKER_NONE)
            rank_waker(line, (struct sleep_waker){waker, sum.ns + sum.earlier_ns, sum.count});
    }
}

static struct sleep_line line_of(struct item *first, struct item *end)
{
    struct sleep_line line = {first->reason.cause, first->is_idle, &first->sleep->thread->who,
                              .is_one_process = true};

    memcpy(line.place, first->place, sizeof(line.place));
    for (const struct item *item = first; item < end; item++) {
        const struct profile_sleep *sleep = item->sleep;

        sleep_amounts_add(&line.amounts, &sleep->amounts);
        line.blocked_ns += sleep->is_blocked ? sleep->amounts.ns : 0;
        line.threads += item == first || compare_threads(item, item - 1);
        line.is_one_process &= sleep->thread->who.process_id == line.who->process_id;
    }
    find_wakers(&line, first, end);
    return line;
}

static int by_time(const void *left, const void *right, void *leaves_out_idle)
{
    const struct sleep_line *a = left, *b = right;

    return (*(bool *)leaves_out_idle ? ORDER(a->is_idle, b->is_idle) : 0)
               ?: ORDER(b->amounts.ns, a->amounts.ns);
}

struct sleep_summary sleeps_summarize(const struct profile *profile, enum idle_choice idle)
{
    size_t count = profile->sleeps.count, capacity = 0;
    struct item *items = list_items(profile), *end = items + count;
    struct sleep_summary summary = {.is_left_out = memory_new(count + 1, sizeof(bool))};
    uint64_t longest = mark_idle(items, end), busy_ns = 0;
    struct sleep_amounts sum;

    for (const struct item *item = items; item < end; item++)
        busy_ns += item->is_idle ? 0 : item->sleep->amounts.ns;
    bool leaves_out = idle == IDLE_LEFT_OUT ||
                      (idle == IDLE_UNLESS_ALL && (double)busy_ns > HARDLY_ANY * (double)longest);

    for (const struct item *item = items; item < end; item++)
        summary.is_left_out[item->sleep->index] = leaves_out && item->is_idle;
    qsort(items, count, sizeof(*items), by_line_and_thread);
    for (struct item *item = items, *next; item < end; item = next) {
        next = end_of_run(item, end, compare_lines, &sum);
        *memory_append(summary.lines, summary.count, capacity) = line_of(item, next);
        if (leaves_out && item->is_idle) {
            summary.left_out_ns += sum.ns;
            continue;
        }
        summary.kept++;
        sleep_amounts_add(&summary.total, &sum);
        sleep_amounts_add(&summary.causes[item->reason.cause], &sum);
    }
    if (summary.count)
        qsort_r(summary.lines, summary.count, sizeof(*summary.lines), by_time, &leaves_out);
    free(items);
    return summary;
}

void sleep_summary_release(struct sleep_summary *summary)
{
    free(summary->lines);
    free(summary->is_left_out);
    *summary = (struct sleep_summary){0};
}

struct profile *sleeps_as_samples(const struct profile *profile, enum idle_choice idle)
{
    struct sleep_summary summary = sleeps_summarize(profile, idle);
    struct profile *result = profile_new();
    struct profile_copy *copier = profile_copy_new(result);

    result->setup = (struct profile_setup){PROFILE_OFF_CPU, .period = 1, .stacks = true,
                                           .unwound = profile->setup.unwound, .sleeps = true};
    result->lost =
        (struct profile_losses){.mappings = profile->lost.mappings, .sleeps = profile->lost.sleeps};
    for (size_t i = 0; i < profile->gaps.count; i++)
        profile_add_gap(result, profile->gaps.items[i]->pid, profile->gaps.items[i]->cause);
    for (size_t i = 0; i < profile->sleeps.count; i++) {
        struct profile_sleep sleep = *profile->sleeps.items[i];

        sleep.thread = profile_copy_thread(copier, sleep.thread);
        sleep.stack = profile_copy_stack(copier, sleep.stack);
        profile_add_sleep(result, &sleep);
        if (!summary.is_left_out[i])
            profile_add_sample(result, sleep.thread, sleep.stack,
                               &(struct profile_weight){.samples = sleep.amounts.count,
                                                        .period = sleep.amounts.ns});
    }
    /* A sleep that hasn't ended is one too. */
    for (size_t i = 0; i < result->samples.count; i++)
        result->samples.items[i]->weight.samples = MAX(result->samples.items[i]->weight.samples, 1);
    profile_copy_free(copier);
    sleep_summary_release(&summary);
    return result;
}

char *sleep_line_task(const struct sleep_line *line)
{
    return row_name(&(struct row){.type = ROW_TASK, .who = *line->who},
                    line->threads > 1 ? KEY_POOL : KEY_THREAD);
}

char *sleep_line_place(const struct sleep_line *line)
{
    char *text = NULL;

    for (size_t i = 0; i < SLEEP_PLACE_FRAMES && line->place[i]; i++) {
        const struct profile_function *function = line->place[i];

        text_append(&text, " <- ", profile_is_unnamed(function) ? "[%s]" : "%s",
                    profile_is_unnamed(function) ? profile_binary_name(function->binary)
                                                 : function->name);
    }
    return text;
}

char *sleep_line_wakers(const struct sleep_line *line)
{
    double all_ns = (double)(MAX(line->amounts.ns, line->woken_ns) ?: 1);
    double unended = 1 - (double)line->woken_ns / all_ns;
    char *text = NULL;

    if (line->waker_count && unended >= 1 - NEARLY_ALL)
        text_append(&text, ", ", "[still asleep] %.0f%%", 100 * unended);
    for (const struct sleep_waker *each = line->wakers; each < line->wakers + line->waker_count;
         each++) {
        double share = (double)each->ns / all_ns;

        if (each > line->wakers && share < 1 - NEARLY_ALL)
            break;
        if (each->waker.kind == WAKER_TASK)
            text_append(&text, ", ", "%s", each->waker.comm);
        else
            text_append(&text, ", ", "[%s]", waker_kind_names[each->waker.kind]);
        if (each->waker.pid && !(line->is_one_process && each->waker.pid == line->who->pid))
            text_append(&text, " ", "(%d)", each->waker.pid);
        if (share < NEARLY_ALL && line->woken_ns)
            text_append(&text, " ", "%.0f%%", 100 * share);
    }
    return text ?: memory_strdup("[still asleep]");
}
