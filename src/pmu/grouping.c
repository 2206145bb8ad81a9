#include "pmu/grouping.h"

#include <assert.h>
#include <string.h>

#include "base/memory.h"

static entry_set only(size_t index)
{
    return (entry_set)1 << index;
}

entry_set lineup_set_of(const struct lineup *lineup, const struct entry *entry)
{
    return only(entry - lineup->entries);
}

static bool belongs_with_slots(const struct event *event)
{
    return event->meaning == MEANS_SLOTS || event->meaning == MEANS_SLOTS_METRIC;
}

struct entry *lineup_add(struct lineup *lineup, const struct event *event, entry_set partners)
{
    assert(lineup->count < TRIAL_MAX_EVENTS);
    entry_set bundle = only(lineup->count);

    for (size_t i = 0; i < lineup->count; i++)
        if (partners & only(i) ||
            (belongs_with_slots(event) && belongs_with_slots(&lineup->entries[i].event)))
            bundle |= lineup->entries[i].bundle;
    lineup->entries[lineup->count++] = (struct entry){.event = *event};
    for (size_t i = 0; i < lineup->count; i++)
        if (bundle & only(i))
            lineup->entries[i].bundle = bundle;
    return &lineup->entries[lineup->count - 1];
}

struct entry *lineup_find(struct lineup *lineup, const char *name)
{
    for (size_t i = 0; i < lineup->count; i++)
        if (!strcmp(lineup->entries[i].event.name, name))
            return &lineup->entries[i];
    return NULL;
}

static bool counts(const struct entry *entry, enum event_meaning meaning)
{
    return !entry->missing && entry->event.meaning == meaning;
}

void lineup_find_ipc(const struct lineup *lineup, int *cycles, int *instructions)
{
    for (*cycles = 0; *cycles < (int)lineup->count; ++*cycles) {
        for (*instructions = 0; *instructions < (int)lineup->count; ++*instructions) {
            const struct entry *c = &lineup->entries[*cycles], *i = &lineup->entries[*instructions];

            if (counts(c, MEANS_CYCLES) && counts(i, MEANS_INSTRUCTIONS) &&
                c->event.attr.exclude_user == i->event.attr.exclude_user &&
                c->event.attr.exclude_kernel == i->event.attr.exclude_kernel)
                return;
        }
    }
    *cycles = *instructions = -1;
}

static entry_set counted(const struct lineup *lineup)
{
    entry_set set = 0;

    for (size_t i = 0; i < lineup->count; i++)
        if (!lineup->entries[i].missing)
            set |= only(i);
    return set;
}

/* Those that take a counter or relieve one, and the software events that share braces with them. */
static entry_set counted_on_core(const struct lineup *lineup)
{
    entry_set set = 0;

    for (size_t i = 0; i < lineup->count; i++)
        if (!lineup->entries[i].missing &&
            (lineup->entries[i].event.on_core || lineup->entries[i].relieved))
            set |= lineup->entries[i].bundle;
    return set & counted(lineup);
}

/* Slots must lead its metrics, and a hardware leader spares the kernel from moving the group. */
static size_t put_in_order(const struct lineup *lineup, entry_set set, size_t *order)
{
    size_t count = 0;

    for (int rank = 0; rank < 3; rank++) {
        for (size_t i = 0; i < lineup->count; i++) {
            const struct event *event = &lineup->entries[i].event;

            if (set & only(i) && rank == (event->meaning == MEANS_SLOTS ? 0 : 2 - event->on_core))
                order[count++] = i;
        }
    }
    return count;
}

static struct trial_group as_group(const struct lineup *lineup, entry_set set)
{
    size_t order[TRIAL_MAX_EVENTS];
    struct trial_group group = {.count = put_in_order(lineup, set, order)};

    for (size_t i = 0; i < group.count; i++)
        group.attrs[i] = &lineup->entries[order[i]].event.attr;
    return group;
}

static enum trial_result try_beside_pinned(const struct lineup *lineup, entry_set set,
                                           struct trial *trial)
{
    struct trial_group group = as_group(lineup, set), pinned = as_group(lineup, lineup->pinned);

    return trial_run(trial, &group, &pinned);
}

void lineup_vet(struct lineup *lineup, struct entry *entry, struct trial *trial)
{
    const struct event *slots = NULL;

    for (size_t i = 0; entry->event.meaning == MEANS_SLOTS_METRIC && i < lineup->count; i++)
        if (counts(&lineup->entries[i], MEANS_SLOTS))
            slots = &lineup->entries[i].event;
    if (!entry->missing)
        entry->missing = trial_vet(trial, &entry->event, slots);
}

static enum trial_result pin(struct lineup *lineup, entry_set set, struct trial *trial)
{
    lineup->pinned = lineup->rotating_count = 0;

    enum trial_result result = try_beside_pinned(lineup, set, trial);
    if (result == TRIAL_RUNS)
        lineup->pinned = set;
    return result;
}

enum trial_result lineup_pin(struct lineup *lineup, struct trial *trial)
{
    return pin(lineup, counted_on_core(lineup), trial);
}

static void toggle_relief(struct entry *entry)
{
    struct event other = entry->relief;

    entry->relief = entry->event;
    entry->event = other;
    entry->relieved = !entry->relieved;
}

enum trial_result lineup_pin_relieved(struct lineup *lineup, struct trial *trial)
{
    /* The least trusted relief first. */
    static const enum event_meaning give_back[] = {MEANS_SLOTS, MEANS_CYCLES, MEANS_INSTRUCTIONS};
    struct entry *end = lineup->entries + lineup->count;

    for (struct entry *entry = lineup->entries; entry < end; entry++) {
        if (entry->relief_source && !entry->relieved) {
            toggle_relief(entry);
            entry->missing = NULL;
        }
    }
    enum trial_result result = lineup_pin(lineup, trial);
    if (result != TRIAL_RUNS)
        return result;

    entry_set pinned = lineup->pinned;
    for (size_t i = 0; i < ARRAY_SIZE(give_back); i++) {
        for (struct entry *entry = lineup->entries; entry < end; entry++) {
            if (!entry->relieved || entry->event.meaning != give_back[i])
                continue;
            toggle_relief(entry);
            if (lineup_pin(lineup, trial) != TRIAL_RUNS)
                toggle_relief(entry);
        }
    }
    lineup->pinned = pinned;
    return result;
}

static void add_to_rotation(struct lineup *lineup, entry_set bundle, struct trial *trial)
{
    entry_set *next = &lineup->rotating[lineup->rotating_count];

    if (lineup->rotating_count &&
        try_beside_pinned(lineup, next[-1] | bundle, trial) == TRIAL_RUNS) {
        next[-1] |= bundle;
        return;
    }
    if (try_beside_pinned(lineup, bundle, trial) == TRIAL_RUNS) {
        *next = bundle;
        lineup->rotating_count++;
        return;
    }
    for (size_t i = 0; i < lineup->count; i++)
        if (bundle & only(i))
            lineup->entries[i].missing = bundle == only(i)
                                             ? "no counter is free beside cycles and instructions"
                                             : "its group needs more counters than are free";
}

void lineup_rotate(struct lineup *lineup, entry_set anchors, struct trial *trial)
{
    entry_set left = counted_on_core(lineup);
    int cycles, instructions;

    lineup_find_ipc(lineup, &cycles, &instructions);
    if (cycles >= 0)
        anchors |= lineup->entries[cycles].bundle | lineup->entries[instructions].bundle;
    pin(lineup, anchors & left, trial);
    left &= ~lineup->pinned;
    for (size_t i = 0; i < lineup->count; i++) {
        if (left & only(i)) {
            add_to_rotation(lineup, lineup->entries[i].bundle & left, trial);
            left &= ~lineup->entries[i].bundle;
        }
    }
}

void lineup_squeeze_in(struct lineup *lineup, struct entry *entry, struct trial *trial)
{
    if (lineup_places_needed(lineup) >= LAYOUT_MAX_COUNTERS)
        return;
    for (size_t i = 0; entry->missing && i < lineup->rotating_count; i++) {
        entry_set larger = lineup->rotating[i] | lineup_set_of(lineup, entry);

        if (try_beside_pinned(lineup, larger, trial) == TRIAL_RUNS) {
            lineup->rotating[i] = larger;
            entry->missing = NULL;
        }
    }
}

size_t lineup_places_needed(const struct lineup *lineup)
{
    return __builtin_popcountll(counted(lineup)) + lineup->rotating_count;
}

static void write_group(const struct lineup *lineup, entry_set set, bool rotates,
                        struct plan_kind *kind, struct layout *layout)
{
    struct core_kind *described = &layout->kinds[layout->kind_count - 1];
    size_t order[TRIAL_MAX_EVENTS], count = put_in_order(lineup, set, order);
    int cycles, instructions;

    if (!count)
        return;
    lineup_find_ipc(lineup, &cycles, &instructions);
    kind->groups[kind->group_count++] = (struct plan_group){kind->counter_count, count, rotates};
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &lineup->entries[order[i]].event;
        struct perf_event_attr *attr = &kind->attrs[kind->counter_count++];
        int counter = layout_add_counter(layout, event->name, event->scale, rotates);

        *attr = event->attr;
        attr->pinned = i == 0 && !rotates;
        attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        if ((int)order[i] == cycles)
            described->cycles = counter;
        if ((int)order[i] == instructions)
            described->instructions = counter;
    }
}

void lineup_write(const struct lineup *lineup, struct plan_kind *kind, struct layout *layout)
{
    entry_set software = counted(lineup) & ~lineup->pinned;

    write_group(lineup, lineup->pinned, false, kind, layout);
    for (size_t i = 0; i < lineup->rotating_count; i++) {
        write_group(lineup, lineup->rotating[i], true, kind, layout);
        software &= ~lineup->rotating[i];
    }
    write_group(lineup, software, false, kind, layout);
}
