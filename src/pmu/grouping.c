#include "pmu/grouping.h"

#include <assert.h>
#include <string.h>

#include "base/memory.h"

static entry_set only(size_t index)
{
    return (entry_set)1 << index;
}

entry_set grouping_set_of(const struct grouping *grouping, const struct grouped_event *entry)
{
    return only(entry - grouping->entries);
}

static bool belongs_with_slots(const struct event *event)
{
    return event->meaning == MEANS_SLOTS || event->meaning == MEANS_SLOTS_METRIC;
}

struct grouped_event *grouping_add(struct grouping *grouping, const struct event *event,
                                   entry_set partners)
{
    assert(grouping->count < TRIAL_MAX_EVENTS);
    entry_set bundle = only(grouping->count);

    for (size_t i = 0; i < grouping->count; i++)
        if (partners & only(i) ||
            (belongs_with_slots(event) && belongs_with_slots(&grouping->entries[i].event)))
            bundle |= grouping->entries[i].bundle;
    grouping->entries[grouping->count++] = (struct grouped_event){.event = *event};
    for (size_t i = 0; i < grouping->count; i++)
        if (bundle & only(i))
            grouping->entries[i].bundle = bundle;
    return &grouping->entries[grouping->count - 1];
}

struct grouped_event *grouping_find(struct grouping *grouping, const char *name)
{
    for (size_t i = 0; i < grouping->count; i++)
        if (!strcmp(grouping->entries[i].event.name, name))
            return &grouping->entries[i];
    return NULL;
}

static bool counts(const struct grouped_event *entry, enum event_meaning meaning)
{
    return !entry->missing && entry->event.meaning == meaning;
}

void grouping_find_ipc(const struct grouping *grouping, int *cycles, int *instructions)
{
    for (*cycles = 0; *cycles < (int)grouping->count; ++*cycles) {
        for (*instructions = 0; *instructions < (int)grouping->count; ++*instructions) {
            const struct grouped_event *c = &grouping->entries[*cycles],
                                       *i = &grouping->entries[*instructions];

            if (counts(c, MEANS_CYCLES) && counts(i, MEANS_INSTRUCTIONS) &&
                c->event.attr.exclude_user == i->event.attr.exclude_user &&
                c->event.attr.exclude_kernel == i->event.attr.exclude_kernel &&
                c->event.attr.exclude_guest == i->event.attr.exclude_guest &&
                c->event.attr.exclude_host == i->event.attr.exclude_host)
                return;
        }
    }
    *cycles = *instructions = -1;
}

static entry_set counted(const struct grouping *grouping)
{
    entry_set set = 0;

    for (size_t i = 0; i < grouping->count; i++)
        if (!grouping->entries[i].missing)
            set |= only(i);
    return set;
}

/* Those that take a counter or relieve one, and the software events that share braces with them. */
static entry_set counted_on_core(const struct grouping *grouping)
{
    entry_set set = 0;

    for (size_t i = 0; i < grouping->count; i++)
        if (!grouping->entries[i].missing &&
            (grouping->entries[i].event.on_core || grouping->entries[i].relieved))
            set |= grouping->entries[i].bundle;
    return set & counted(grouping);
}

/* Slots must lead its metrics, and a hardware leader spares the kernel from moving the group. */
static size_t put_in_order(const struct grouping *grouping, entry_set set, size_t *order)
{
    size_t count = 0;

    for (int rank = 0; rank < 3; rank++) {
        for (size_t i = 0; i < grouping->count; i++) {
            const struct event *event = &grouping->entries[i].event;

            if (set & only(i) && rank == (event->meaning == MEANS_SLOTS ? 0 : 2 - event->on_core))
                order[count++] = i;
        }
    }
    return count;
}

static struct trial_group as_group(const struct grouping *grouping, entry_set set)
{
    size_t order[TRIAL_MAX_EVENTS];
    struct trial_group group = {.count = put_in_order(grouping, set, order)};

    for (size_t i = 0; i < group.count; i++)
        group.attrs[i] = &grouping->entries[order[i]].event.attr;
    return group;
}

static enum trial_result try_beside_pinned(const struct grouping *grouping, entry_set set,
                                           struct trial *trial)
{
    struct trial_group group = as_group(grouping, set),
                       pinned = as_group(grouping, grouping->pinned);

    return trial_run(trial, &group, &pinned);
}

void grouping_vet(struct grouping *grouping, struct grouped_event *entry, struct trial *trial)
{
    const struct event *slots = NULL;

    for (size_t i = 0; entry->event.meaning == MEANS_SLOTS_METRIC && i < grouping->count; i++)
        if (counts(&grouping->entries[i], MEANS_SLOTS))
            slots = &grouping->entries[i].event;
    if (!entry->missing)
        entry->missing = trial_vet(trial, &entry->event, slots);
}

static enum trial_result pin(struct grouping *grouping, entry_set set, struct trial *trial)
{
    grouping->pinned = grouping->rotating_count = 0;

    enum trial_result result = try_beside_pinned(grouping, set, trial);
    if (result == TRIAL_RUNS)
        grouping->pinned = set;
    return result;
}

enum trial_result grouping_pin(struct grouping *grouping, struct trial *trial)
{
    return pin(grouping, counted_on_core(grouping), trial);
}

static void toggle_relief(struct grouped_event *entry)
{
    struct event other = entry->relief;

    entry->relief = entry->event;
    entry->event = other;
    entry->relieved = !entry->relieved;
}

enum trial_result grouping_pin_relieved(struct grouping *grouping, struct trial *trial)
{
    /* The least trusted relief first. */
    static const enum event_meaning give_back[] = {MEANS_SLOTS, MEANS_CYCLES, MEANS_INSTRUCTIONS};
    struct grouped_event *end = grouping->entries + grouping->count;

    for (struct grouped_event *entry = grouping->entries; entry < end; entry++) {
        if (entry->relief_source && !entry->relieved) {
            toggle_relief(entry);
            entry->missing = NULL;
        }
    }
    enum trial_result result = grouping_pin(grouping, trial);
    if (result != TRIAL_RUNS)
        return result;

    entry_set pinned = grouping->pinned;
    for (size_t i = 0; i < ARRAY_SIZE(give_back); i++) {
        for (struct grouped_event *entry = grouping->entries; entry < end; entry++) {
            if (!entry->relieved || entry->event.meaning != give_back[i])
                continue;
            toggle_relief(entry);
            if (grouping_pin(grouping, trial) != TRIAL_RUNS)
                toggle_relief(entry);
        }
    }
    grouping->pinned = pinned;
    return result;
}

static void add_to_rotation(struct grouping *grouping, entry_set bundle, struct trial *trial)
{
    entry_set *next = &grouping->rotating[grouping->rotating_count];

    if (grouping->rotating_count &&
        try_beside_pinned(grouping, next[-1] | bundle, trial) == TRIAL_RUNS) {
        next[-1] |= bundle;
        return;
    }
    if (try_beside_pinned(grouping, bundle, trial) == TRIAL_RUNS) {
        *next = bundle;
        grouping->rotating_count++;
        return;
    }
    for (size_t i = 0; i < grouping->count; i++)
        if (bundle & only(i))
            grouping->entries[i].missing =
                bundle == only(i)
                    ? CAUSE(REASON_COUNTERS_BUSY,
                            "no counter is free beside cycles and instructions")
                    : CAUSE(REASON_COUNTERS_BUSY, "its group needs more counters than are free");
}

void grouping_rotate(struct grouping *grouping, entry_set anchors, struct trial *trial)
{
    entry_set left = counted_on_core(grouping);
    int cycles, instructions;

    grouping_find_ipc(grouping, &cycles, &instructions);
    if (cycles >= 0)
        anchors |= grouping->entries[cycles].bundle | grouping->entries[instructions].bundle;
    entry_set asked = 0;

    for (size_t i = 0; i < grouping->count; i++)
        asked |= grouping->entries[i].event.must_be_pinned ? grouping->entries[i].bundle : 0;
    if (!asked || pin(grouping, (anchors | asked) & left, trial) != TRIAL_RUNS)
        pin(grouping, anchors & left, trial);
    left &= ~grouping->pinned;
    for (size_t i = 0; i < grouping->count; i++) {
        if (left & only(i)) {
            add_to_rotation(grouping, grouping->entries[i].bundle & left, trial);
            left &= ~grouping->entries[i].bundle;
        }
    }
}

void grouping_squeeze_in(struct grouping *grouping, struct grouped_event *entry,
                         struct trial *trial)
{
    if (grouping_places_needed(grouping) >= LAYOUT_MAX_COUNTERS)
        return;
    for (size_t i = 0; entry->missing && i < grouping->rotating_count; i++) {
        entry_set larger = grouping->rotating[i] | grouping_set_of(grouping, entry);

        if (try_beside_pinned(grouping, larger, trial) == TRIAL_RUNS) {
            grouping->rotating[i] = larger;
            entry->missing = NULL;
        }
    }
}

size_t grouping_places_needed(const struct grouping *grouping)
{
    return __builtin_popcountll(counted(grouping)) + grouping->rotating_count;
}

static void write_group(const struct grouping *grouping, entry_set set, bool rotates,
                        struct plan_kind *kind, struct layout *layout)
{
    struct core_kind *described = &layout->kinds[layout->kind_count - 1];
    size_t order[TRIAL_MAX_EVENTS], count = put_in_order(grouping, set, order);
    int cycles, instructions;

    if (!count)
        return;
    grouping_find_ipc(grouping, &cycles, &instructions);
    kind->groups[kind->group_count++] = (struct plan_group){kind->counter_count, count, rotates};
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &grouping->entries[order[i]].event;
        struct perf_event_attr *attr = &kind->attrs[kind->counter_count++];
        int counter = layout_add_counter(layout, event->name, event->scale, rotates);

        described->counters[counter].no_user = event->attr.exclude_user;
        described->counters[counter].no_kernel = event->attr.exclude_kernel;
        described->counters[counter].no_host = event->attr.exclude_host;
        *attr = event->attr;
        attr->pinned = i == 0 && !rotates;
        attr->read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        if ((int)order[i] == cycles)
            described->cycles = counter;
        if ((int)order[i] == instructions)
            described->instructions = counter;
    }
}

void grouping_write(const struct grouping *grouping, struct plan_kind *kind, struct layout *layout)
{
    entry_set software = counted(grouping) & ~grouping->pinned;

    write_group(grouping, grouping->pinned, false, kind, layout);
    for (size_t i = 0; i < grouping->rotating_count; i++) {
        write_group(grouping, grouping->rotating[i], true, kind, layout);
        software &= ~grouping->rotating[i];
    }
    write_group(grouping, software, false, kind, layout);
}
