#include "pmu/topdown_fallback.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "pmu/topdown_event.h"

/* In a plan's concessions, a whole level outweighs all that is given up within one. */
#define LEVEL_CONCESSION 100

/* The events asked for, with one method's added. */
struct candidate {
    const struct method *method;
    unsigned level;
    struct grouping grouping;
    size_t first_added;
    entry_set spared; /* the spares that were dropped for want of a counter */
    entry_set
        filtered; /* the events of level 2 that a host keeps at 0; each costs only its split */
    bool vetted, level1_pinned;
};

struct fallback {
    const struct topdown_fallback_request *request;
    struct trial *trial;
    struct grouping *grouping;
    struct topdown_fallback_result *result;
    const struct reason *shortage; /* why the first group that didn't fit didn't */
    struct reason obstacle;        /* why the first method that failed on this level did */
};

int topdown_fallback_parse_style(const char *text, int *style, struct failure *failure)
{
    static const char *const names[] = {"auto", "plain", "slots", "stalls"};

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (text_is_word(text ?: "auto", names[i])) {
            *style = (int)i + FALLBACK_ANY_STYLE;
            return 0;
        }
    }
    return fail_usage(failure, "unknown --td-method '%s'; use auto, plain, slots or stalls", text);
}

static void meet_obstacle(struct fallback *fallback, const char *event, const struct reason *why)
{
    if (!fallback->obstacle.text)
        fallback->obstacle = reason_prefixed(why, "%.64s%s", event ?: "", event ? ": " : "");
}

/* Takes the note. */
static void add_note(struct topdown_fallback_result *result, struct reason note)
{
    names_add(&result->notes, "%s", note.text);
    if (result->limit.text)
        reason_release(&note);
    else
        result->limit = note;
}

static struct grouped_event *entry_for(struct candidate *candidate,
                                       const struct method_event *wanted)
{
    struct grouped_event *entry = grouping_find(&candidate->grouping, wanted->name);
    struct grouped_event *other =
        wanted->otherwise ? grouping_find(&candidate->grouping, wanted->otherwise) : NULL;

    return other && (!entry || entry->missing) ? other : entry;
}

static bool is_needed(const struct method_event *wanted, const struct grouped_event *entry)
{
    return wanted->role == ROLE_NEEDED ||
           (wanted->role == ROLE_WHERE_OFFERED && entry->event.found);
}

/* Whether what is left of its events is enough for the formulas. */
static bool is_complete(struct fallback *fallback, struct candidate *candidate)
{
    bool any_will_do = candidate->method->style == STYLE_STALLS;
    const struct grouped_event *lacking = NULL;
    size_t present = 0;

    for (const struct method_event *wanted = candidate->method->events; wanted->name; wanted++) {
        if (wanted->level > candidate->level)
            continue;

        const struct grouped_event *entry = entry_for(candidate, wanted);
        if (!is_needed(wanted, entry) ||
            candidate->filtered & grouping_set_of(&candidate->grouping, entry))
            continue;
        present += !entry->missing;
        if (entry->missing && !lacking)
            lacking = entry;
    }
    if (!lacking || (any_will_do && present))
        return true;
    /* An unknown CPU is offered the methods of every vendor; a foreign one explains nothing. */
    if (present || fallback->request->context->core->model != generic_models)
        meet_obstacle(fallback, lacking->event.name, lacking->missing);
    return false;
}

/* A row too short to prove that an event is stuck would give its slots to another part. */
static void drop_filtered(struct fallback *fallback, struct candidate *candidate)
{
    bool splits[PART_COUNT] = {0}, lost[PART_COUNT] = {0};

    for (const struct method_event *wanted = candidate->method->events; wanted->name; wanted++) {
        if (wanted->level > candidate->level)
            continue;

        struct grouped_event *entry = entry_for(candidate, wanted);
        splits[wanted->part] |= wanted->level > 1;
        if (entry->missing || !is_needed(wanted, entry) || wanted->pace == PACE_RARE ||
            !trial_is_filtered(fallback->trial, &entry->event))
            continue;
        entry->missing = CAUSE(REASON_OTHER, "it stays at 0; the hypervisor may be filtering it");
        if (wanted->level > 1) {
            candidate->filtered |= grouping_set_of(&candidate->grouping, entry);
            lost[wanted->part] = true;
        }
    }
    /* With no split left, the level is given up. */
    if (!memcmp(splits, lost, sizeof(splits)))
        candidate->filtered = 0;
}

static bool prepare(struct fallback *fallback, struct candidate *candidate)
{
    const struct method *method = candidate->method;
    const struct event_context *context = fallback->request->context;
    struct event event;

    if (method->unless && event_resolve_name(&event, method->unless, context))
        return false;
    /* A guest can't know what runs on the core's other thread. */
    if (method->needs_whole_core &&
        (machine_has_smt(context->machine) || machine_hypervisor(context->machine)))
        return false;
    candidate->grouping = *fallback->grouping;
    candidate->first_added = candidate->grouping.count;
    for (const struct method_event *wanted = method->events; wanted->name; wanted++)
        if (wanted->level <= candidate->level)
            topdown_event_add(&candidate->grouping, wanted, context, fallback->trial);
    if (method->style == STYLE_PLAIN)
        drop_filtered(fallback, candidate);
    if (!is_complete(fallback, candidate))
        return false;
    if (!method->needs_width || context->core->width)
        return true;
    meet_obstacle(fallback, NULL,
                  CAUSE(REASON_OTHER, "the kernel doesn't say how many slots a cycle has"));
    return false;
}

static bool has_room(struct fallback *fallback, const struct candidate *candidate)
{
    if (grouping_places_needed(&candidate->grouping) <= LAYOUT_MAX_COUNTERS)
        return true;
    meet_obstacle(fallback, NULL, CAUSE(REASON_OTHER, "-e leaves no room for its events"));
    return false;
}

/* Events are tried one by one only once they have failed together. */
static bool try_pinned(struct fallback *fallback, struct candidate *candidate)
{
    struct grouping *grouping = &candidate->grouping;
    enum trial_result result = grouping_pin(grouping, fallback->trial);

    if (result != TRIAL_RUNS && !candidate->vetted) {
        candidate->vetted = true;
        for (size_t i = candidate->first_added; i < grouping->count; i++)
            grouping_vet(grouping, &grouping->entries[i], fallback->trial);
        if (!is_complete(fallback, candidate))
            return false;
        result = grouping_pin(grouping, fallback->trial);
    }
    /* A group that opens and starves has the more useful reason: something can be freed. */
    if (result == TRIAL_STARVED || (result != TRIAL_RUNS && !fallback->shortage))
        fallback->shortage = trial_why_short(fallback->trial, result);
    return result == TRIAL_RUNS && has_room(fallback, candidate);
}

/* Drops the events of that role, the last first, until the rest fit; else puts them back. */
static bool try_without(struct fallback *fallback, struct candidate *candidate,
                        enum method_role role)
{
    const struct method_event *events = candidate->method->events;
    struct grouped_event *dropped[METHOD_MAX_EVENTS];
    size_t count = 0;

    for (size_t i = METHOD_MAX_EVENTS; i-- > 0;) {
        struct grouped_event *entry =
            events[i].role == role ? entry_for(candidate, &events[i]) : NULL;

        if (!entry || entry->missing ||
            entry < &candidate->grouping.entries[candidate->first_added])
            continue;
        entry->missing = fallback->shortage ?: CAUSE(REASON_OTHER, "there is no room for it");
        dropped[count++] = entry;
        if (role == ROLE_SPARE)
            candidate->spared |= grouping_set_of(&candidate->grouping, entry);
        if (try_pinned(fallback, candidate))
            return true;
    }
    while (role != ROLE_SPARE && count)
        dropped[--count]->missing = NULL;
    return false;
}

static bool try_as_it_is(struct fallback *fallback, struct candidate *candidate)
{
    return try_pinned(fallback, candidate) ||
           (is_complete(fallback, candidate) && try_without(fallback, candidate, ROLE_SPARE));
}

static bool try_relieved(struct fallback *fallback, struct candidate *candidate)
{
    return grouping_pin_relieved(&candidate->grouping, fallback->trial) == TRIAL_RUNS &&
           has_room(fallback, candidate);
}

static bool try_uncorrected(struct fallback *fallback, struct candidate *candidate)
{
    return try_without(fallback, candidate, ROLE_CORRECTION);
}

/* A part that is derived from the others takes on all their errors of scaling, so a spare comes
 * back where it needs no turn of its own. Returns whether nothing is lost that ran before. */
static bool rotate(struct fallback *fallback, struct candidate *candidate, entry_set anchors)
{
    struct grouping *grouping = &candidate->grouping;

    grouping_rotate(grouping, anchors, fallback->trial);
    for (size_t i = 0; i < grouping->count; i++)
        if (candidate->spared & grouping_set_of(grouping, &grouping->entries[i]))
            grouping_squeeze_in(grouping, &grouping->entries[i], fallback->trial);
    for (size_t i = 0; i < candidate->first_added; i++) {
        if (grouping->entries[i].missing && !fallback->grouping->entries[i].missing) {
            meet_obstacle(fallback, grouping->entries[i].event.name,
                          CAUSE(REASON_OTHER, "it holds a counter that topdown needs"));
            return false;
        }
    }
    if (!has_room(fallback, candidate))
        return false;
    /* The cause of the shortage says more than the first event that it leaves out. */
    if (fallback->shortage)
        meet_obstacle(fallback, NULL, fallback->shortage);
    return is_complete(fallback, candidate);
}

static bool try_rotating(struct fallback *fallback, struct candidate *candidate)
{
    return rotate(fallback, candidate, 0);
}

static entry_set level1_entries(struct candidate *candidate)
{
    entry_set set = 0;

    for (const struct method_event *wanted = candidate->method->events; wanted->name; wanted++)
        if (wanted->level == 1 && wanted->role != ROLE_SPARE &&
            !entry_for(candidate, wanted)->missing)
            set |= entry_for(candidate, wanted)->bundle;
    return set;
}

/* Level 1 stays exact, even for the shortest task. That is worth one more group, and no more. */
static bool try_rotating_level2(struct fallback *fallback, struct candidate *candidate)
{
    if (candidate->level < 2)
        return false;

    struct candidate *anchored = memory_new(2, sizeof(*anchored)), *loose = anchored + 1;
    entry_set level1 = level1_entries(candidate);

    *anchored = *loose = *candidate;

    bool found = rotate(fallback, anchored, level1) &&
                 (anchored->grouping.pinned & level1) == level1 &&
                 (!rotate(fallback, loose, 0) ||
                  anchored->grouping.rotating_count <= loose->grouping.rotating_count + 1);
    if (found) {
        *candidate = *anchored;
        candidate->level1_pinned = true;
    }
    free(anchored);
    return found;
}

enum method_group {
    READING = 1,   /* a switch only reads the counters */
    REMAINDER = 2, /* the same, with an event fewer */
    WRITING = 4,   /* a switch stops and resets the PMU */
};

/* What may be given up, from the least to the most. Each step keeps what the last one gave up. */
static const struct step {
    bool (*attempt)(struct fallback *fallback, struct candidate *candidate);
    unsigned methods; /* of enum method_group */
    unsigned concessions;
} steps[] = {
    {try_as_it_is, READING, 0},        {try_relieved, READING, 0},
    {try_rotating_level2, READING, 1}, {try_uncorrected, READING, 1},
    {try_as_it_is, REMAINDER, 2},      {try_relieved, REMAINDER, 2},
    {try_as_it_is, WRITING, 3},        {try_relieved, WRITING, 3},
    {try_uncorrected, WRITING, 4},     {try_rotating, READING | WRITING, 5},
};

static bool try_step(struct fallback *fallback, struct candidate *candidate,
                     const struct step *step)
{
    const struct method *method = candidate->method;
    enum method_group group = method->style == STYLE_SLOTS ? WRITING
                              : method->remainder          ? REMAINDER
                                                           : READING;

    return step->methods & group && is_complete(fallback, candidate) &&
           step->attempt(fallback, candidate);
}

static void adopt(struct fallback *fallback, struct candidate *candidate)
{
    const struct event_context *context = fallback->request->context;
    const struct method *method = candidate->method;
    struct topdown_fallback_result *result = fallback->result;

    *fallback->grouping = candidate->grouping;
    result->setup =
        (struct topdown_setup){.width = context->core->width, .level = candidate->level};
    snprintf(result->setup.method, sizeof(result->setup.method), "%s", method->name);
    for (const struct method_event *wanted = method->events; wanted->name; wanted++) {
        const struct grouped_event *entry = entry_for(candidate, wanted);

        if (wanted->role == ROLE_CORRECTION && entry->missing)
            add_note(result, reason_prefixed(
                                 entry->missing,
                                 "topdown goes without the correction from %s: ", wanted->name));
        if (candidate->filtered &&
            candidate->filtered & grouping_set_of(&candidate->grouping, entry))
            add_note(result, reason_prefixed(entry->missing, "topdown doesn't split %s: %s: ",
                                             part_tree[wanted->part].parent->name, wanted->name));
    }
    if (method->remainder)
        add_note(result,
                 reason_prefixed(fallback->shortage
                                     ?: CAUSE(REASON_OTHER, "the CPU doesn't count the rest"),
                                 "%s: ", method->remainder));
    if (candidate->grouping.rotating_count)
        add_note(result, reason_prefixed(fallback->shortage
                                             ?: CAUSE(REASON_OTHER, "they don't fit together"),
                                         "events take turns, so %s estimated: ",
                                         method->style == STYLE_STALLS ? "stall ratios are"
                                         : candidate->level1_pinned    ? "level 2 of topdown is"
                                                                       : "topdown is"));
    if (method->blind_to_sibling && machine_has_smt(context->machine))
        add_note(result,
                 reason_copy(CAUSE(
                     REASON_OTHER,
                     "per-task topdown is unreliable on this CPU while SMT is on: a busy sibling "
                     "thread distorts it")));
}

static bool is_at_level(const struct fallback *fallback, const struct method *method,
                        unsigned level, bool stalls)
{
    int style = fallback->request->style;

    return (style == FALLBACK_ANY_STYLE || style == (int)method->style) &&
           (method->style == STYLE_STALLS) == stalls && method_deepest_level(method) >= level;
}

/* Every method is tried at one step before any is tried at the next. */
static bool try_level(struct fallback *fallback, unsigned level, bool stalls)
{
    struct candidate *candidates = memory_new(CPU_MAX_METHODS, sizeof(*candidates));
    const struct method *const *method = fallback->request->context->core->model->methods;
    size_t count = 0;
    bool found = false;

    reason_release(&fallback->obstacle);
    for (; *method; method++) {
        candidates[count] = (struct candidate){.method = *method, .level = level};
        count +=
            is_at_level(fallback, *method, level, stalls) && prepare(fallback, &candidates[count]);
    }
    for (const struct step *step = steps; !found && step < steps + ARRAY_SIZE(steps); step++) {
        for (size_t i = 0; !found && i < count; i++) {
            found = try_step(fallback, &candidates[i], step);
            if (found)
                adopt(fallback, &candidates[i]);
        }
        if (found && fallback->shortage)
            fallback->result->concessions += step->concessions;
    }
    if (!found && fallback->shortage)
        fallback->result->concessions += LEVEL_CONCESSION;
    free(candidates);
    return found;
}

/* Takes the obstacle that the last level met, or else `otherwise`. */
static struct reason explain(const struct fallback *fallback, const struct reason *otherwise)
{
    return reason_copy(fallback->obstacle.text ? &fallback->obstacle : otherwise);
}

static const struct reason *why_no_events(const struct topdown_fallback_request *request)
{
    if (machine_kernel_is_too_old(request->context->core))
        return machine_why_absent(request->context->machine, request->context->core);
    return request->style == FALLBACK_ANY_STYLE
               ? CAUSE(REASON_OTHER, "this CPU has no known events that count slots")
               : CAUSE(REASON_OTHER, "this CPU has no events for that --td-method");
}

/* A level that is given up is graver than all that is given up within one. */
static void note_step_down(struct topdown_fallback_result *result, const char *step,
                           const struct reason *why)
{
    reason_release(&result->limit);
    add_note(result, reason_prefixed(why, "%s: ", step));
}

static void try_stall_ratios(struct fallback *fallback)
{
    struct topdown_fallback_result *result = fallback->result;
    const struct reason *no_events = why_no_events(fallback->request);
    struct reason no_slots = reason_copy(&fallback->obstacle);

    if (!try_level(fallback, 1, true)) {
        result->missing = no_slots.text ? reason_copy(&no_slots) : explain(fallback, no_events);
    } else if (fallback->request->style == STYLE_STALLS) {
        result->missing = reason_copy(CAUSE(REASON_OTHER, "--td-method asks for stall ratios"));
    } else {
        result->missing = reason_copy(no_slots.text ? &no_slots : no_events);
        note_step_down(result, "stall ratios stand in for topdown", &result->missing);
    }
    reason_release(&no_slots);
}

void topdown_fallback_run(struct topdown_fallback_result *result, struct grouping *grouping,
                          const struct topdown_fallback_request *request, struct trial *trial)
{
    struct fallback fallback = {
        .request = request, .trial = trial, .grouping = grouping, .result = result};

    *result = (struct topdown_fallback_result){0};
    if (request->level < 2 || !try_level(&fallback, 2, false)) {
        struct reason no_level2 =
            explain(&fallback, CAUSE(REASON_OTHER, "this CPU has no known events for it"));

        if (!try_level(&fallback, 1, false))
            try_stall_ratios(&fallback);
        else if (request->level == 2)
            note_step_down(result, "topdown stops short of level 2", &no_level2);
        reason_release(&no_level2);
    }
    reason_release(&fallback.obstacle);
}
