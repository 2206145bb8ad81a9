#include "pmu/topdown_fallback.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* In a plan's concessions, a whole level outweighs all that is given up within one. */
#define LEVEL_CONCESSION 100

/* The events asked for, with one method's added. */
struct candidate {
    const struct method *method;
    unsigned level;
    struct lineup lineup;
    size_t first_added;
    entry_set spared; /* the spares that were dropped for want of a counter */
    bool vetted, level1_pinned;
};

struct ladder {
    const struct ladder_request *request;
    struct trial *trial;
    struct lineup *lineup;
    struct ladder_result *result;
    const char *shortage;              /* why the first group that didn't fit didn't */
    char obstacle[LADDER_REASON_SIZE]; /* why the first method that failed on this rung did */
};

int ladder_parse_style(const char *text, int *style, struct failure *failure)
{
    static const char *const names[] = {"auto", "plain", "slots", "stalls"};
    char word[32];

    snprintf(word, sizeof(word), "%s", text ?: "auto");
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (!strcasecmp(text_trim(word), names[i])) {
            *style = (int)i + LADDER_ANY_STYLE;
            return 0;
        }
    }
    return fail_usage(failure, "unknown --td-method '%s'; use auto, plain, slots or stalls", text);
}

static void meet_obstacle(struct ladder *ladder, const char *event, const char *why)
{
    if (!ladder->obstacle[0])
        snprintf(ladder->obstacle, sizeof(ladder->obstacle), "%.64s%s%s", event ?: "",
                 event ? ": " : "", why);
}

static struct entry *entry_for(struct candidate *candidate, const struct method_event *wanted)
{
    struct entry *entry = lineup_find(&candidate->lineup, wanted->name);
    struct entry *other =
        wanted->otherwise ? lineup_find(&candidate->lineup, wanted->otherwise) : NULL;

    return other && (!entry || entry->missing) ? other : entry;
}

/* A general counter is preferred to the fixed one for slots. Linux never clears the metrics
 * register for slots alone, and when that overflows it adds the counter's preloaded value to the
 * count. Older kernels also name the fixed event in a guest that lacks its counter. */
static const char *choose_event(struct ladder *ladder, struct lineup *lineup,
                                const struct method_event *wanted)
{
    const struct event_context *context = ladder->request->context;
    struct event event;

    if (!wanted->otherwise || lineup_find(lineup, wanted->name))
        return wanted->name;
    if (event_resolve_name(&event, wanted->otherwise, context) &&
        !trial_vet(ladder->trial, &event, NULL))
        return wanted->otherwise;
    return event_resolve_name(&event, wanted->name, context) ? wanted->name : wanted->otherwise;
}

static bool has_meaning(const struct lineup *lineup, enum event_meaning meaning)
{
    for (size_t i = 0; i < lineup->count; i++)
        if (lineup->entries[i].event.meaning == meaning)
            return true;
    return false;
}

static void offer_fixed_counter(struct ladder *ladder, const struct lineup *lineup,
                                struct entry *entry, const char *name)
{
    const struct event_context *context = ladder->request->context;

    if (!machine_hypervisor(context->machine) &&
        event_resolve_name(&entry->relief, name, context) &&
        !has_meaning(lineup, entry->relief.meaning) &&
        !trial_vet(ladder->trial, &entry->relief, NULL))
        entry->relief_source = name;
}

static void add_event(struct ladder *ladder, struct lineup *lineup,
                      const struct method_event *wanted)
{
    const struct event_context *context = ladder->request->context;
    struct event event;

    event_resolve_name(&event, choose_event(ladder, lineup, wanted), context);
    if (lineup_find(lineup, event.name))
        return;

    struct entry *entry = lineup_add(lineup, &event, 0);
    if (!event.found)
        entry->missing = machine_why_absent(context->machine, context->core);
    else if (wanted->otherwise)
        offer_fixed_counter(ladder, lineup, entry, wanted->name);
}

static bool is_needed(const struct method_event *wanted, const struct entry *entry)
{
    return wanted->role == ROLE_NEEDED ||
           (wanted->role == ROLE_WHERE_OFFERED && entry->event.found);
}

/* Whether what is left of its events is enough for the formulas. */
static bool is_complete(struct ladder *ladder, struct candidate *candidate)
{
    bool any_will_do = candidate->method->style == STYLE_STALLS;
    const struct entry *lacking = NULL;
    size_t present = 0;

    for (const struct method_event *wanted = candidate->method->events; wanted->name; wanted++) {
        if (wanted->level > candidate->level)
            continue;

        const struct entry *entry = entry_for(candidate, wanted);
        if (!is_needed(wanted, entry))
            continue;
        present += !entry->missing;
        if (entry->missing && !lacking)
            lacking = entry;
    }
    if (!lacking || (any_will_do && present))
        return true;
    /* An unknown CPU is offered the methods of every vendor; a foreign one explains nothing. */
    if (present || ladder->request->context->core->model != generic_models)
        meet_obstacle(ladder, lacking->event.name, lacking->missing);
    return false;
}

/* A row too short to prove that an event is stuck would give its slots to another part. */
static void drop_filtered(struct ladder *ladder, struct candidate *candidate)
{
    for (const struct method_event *wanted = candidate->method->events; wanted->name; wanted++) {
        struct entry *entry = wanted->level == 1 ? entry_for(candidate, wanted) : NULL;

        if (entry && !entry->missing && is_needed(wanted, entry) &&
            trial_is_filtered(ladder->trial, &entry->event))
            entry->missing = "it stays at 0; the hypervisor may be filtering it";
    }
}

static bool prepare(struct ladder *ladder, struct candidate *candidate)
{
    const struct method *method = candidate->method;
    const struct event_context *context = ladder->request->context;
    struct event event;

    if (method->unless && event_resolve_name(&event, method->unless, context))
        return false;
    /* A guest can't know what runs on the core's other thread. */
    if (method->needs_whole_core &&
        (machine_has_smt(context->machine) || machine_hypervisor(context->machine)))
        return false;
    candidate->lineup = *ladder->lineup;
    candidate->first_added = candidate->lineup.count;
    for (const struct method_event *wanted = method->events; wanted->name; wanted++)
        if (wanted->level <= candidate->level)
            add_event(ladder, &candidate->lineup, wanted);
    if (method->style == STYLE_PLAIN)
        drop_filtered(ladder, candidate);
    if (!is_complete(ladder, candidate))
        return false;
    if (!method->needs_width || context->core->width)
        return true;
    meet_obstacle(ladder, NULL, "the kernel doesn't say how many slots a cycle has");
    return false;
}

static bool has_room(struct ladder *ladder, const struct candidate *candidate)
{
    if (lineup_places_needed(&candidate->lineup) <= LAYOUT_MAX_COUNTERS)
        return true;
    meet_obstacle(ladder, NULL, "-e leaves no room for its events");
    return false;
}

/* Events are tried one by one only once they have failed together. */
static bool try_pinned(struct ladder *ladder, struct candidate *candidate)
{
    struct lineup *lineup = &candidate->lineup;
    enum trial_result result = lineup_pin(lineup, ladder->trial);

    if (result != TRIAL_RUNS && !candidate->vetted) {
        candidate->vetted = true;
        for (size_t i = candidate->first_added; i < lineup->count; i++)
            lineup_vet(lineup, &lineup->entries[i], ladder->trial);
        if (!is_complete(ladder, candidate))
            return false;
        result = lineup_pin(lineup, ladder->trial);
    }
    /* A group that opens and starves has the more useful reason: something can be freed. */
    if (result == TRIAL_STARVED || (result != TRIAL_RUNS && !ladder->shortage))
        ladder->shortage = trial_why_short(ladder->trial, result);
    return result == TRIAL_RUNS && has_room(ladder, candidate);
}

/* Drops the events of that role, the last first, until the rest fit; else puts them back. */
static bool try_without(struct ladder *ladder, struct candidate *candidate, enum method_role role)
{
    const struct method_event *events = candidate->method->events;
    struct entry *dropped[METHOD_MAX_EVENTS];
    size_t count = 0;

    for (size_t i = METHOD_MAX_EVENTS; i-- > 0;) {
        struct entry *entry = events[i].role == role ? entry_for(candidate, &events[i]) : NULL;

        if (!entry || entry->missing || entry < &candidate->lineup.entries[candidate->first_added])
            continue;
        entry->missing = ladder->shortage ?: "there is no room for it";
        dropped[count++] = entry;
        if (role == ROLE_SPARE)
            candidate->spared |= lineup_set_of(&candidate->lineup, entry);
        if (try_pinned(ladder, candidate))
            return true;
    }
    while (role != ROLE_SPARE && count)
        dropped[--count]->missing = NULL;
    return false;
}

static bool try_as_it_is(struct ladder *ladder, struct candidate *candidate)
{
    return try_pinned(ladder, candidate) ||
           (is_complete(ladder, candidate) && try_without(ladder, candidate, ROLE_SPARE));
}

static bool try_relieved(struct ladder *ladder, struct candidate *candidate)
{
    return lineup_pin_relieved(&candidate->lineup, ladder->trial) == TRIAL_RUNS &&
           has_room(ladder, candidate);
}

static bool try_uncorrected(struct ladder *ladder, struct candidate *candidate)
{
    return try_without(ladder, candidate, ROLE_CORRECTION);
}

/* A part that is derived from the others takes on all their errors of scaling, so a spare comes
 * back where it needs no turn of its own. Returns whether nothing is lost that ran before. */
static bool rotate(struct ladder *ladder, struct candidate *candidate, entry_set anchors)
{
    struct lineup *lineup = &candidate->lineup;

    lineup_rotate(lineup, anchors, ladder->trial);
    for (size_t i = 0; i < lineup->count; i++)
        if (candidate->spared & lineup_set_of(lineup, &lineup->entries[i]))
            lineup_squeeze_in(lineup, &lineup->entries[i], ladder->trial);
    for (size_t i = 0; i < candidate->first_added; i++) {
        if (lineup->entries[i].missing && !ladder->lineup->entries[i].missing) {
            meet_obstacle(ladder, lineup->entries[i].event.name,
                          "it holds a counter that topdown needs");
            return false;
        }
    }
    if (!has_room(ladder, candidate))
        return false;
    /* The cause of the shortage says more than the first event that it leaves out. */
    if (ladder->shortage)
        meet_obstacle(ladder, NULL, ladder->shortage);
    return is_complete(ladder, candidate);
}

static bool try_rotating(struct ladder *ladder, struct candidate *candidate)
{
    return rotate(ladder, candidate, 0);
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
static bool try_rotating_level2(struct ladder *ladder, struct candidate *candidate)
{
    if (candidate->level < 2)
        return false;

    struct candidate *anchored = memory_new(2, sizeof(*anchored)), *loose = anchored + 1;
    entry_set level1 = level1_entries(candidate);

    *anchored = *loose = *candidate;

    bool found = rotate(ladder, anchored, level1) && (anchored->lineup.pinned & level1) == level1 &&
                 (!rotate(ladder, loose, 0) ||
                  anchored->lineup.rotating_count <= loose->lineup.rotating_count + 1);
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
    bool (*attempt)(struct ladder *ladder, struct candidate *candidate);
    unsigned methods; /* of enum method_group */
    unsigned concessions;
} steps[] = {
    {try_as_it_is, READING, 0},        {try_relieved, READING, 0},
    {try_rotating_level2, READING, 1}, {try_uncorrected, READING, 1},
    {try_as_it_is, REMAINDER, 2},      {try_relieved, REMAINDER, 2},
    {try_as_it_is, WRITING, 3},        {try_relieved, WRITING, 3},
    {try_uncorrected, WRITING, 4},     {try_rotating, READING | WRITING, 5},
};

static bool try_step(struct ladder *ladder, struct candidate *candidate, const struct step *step)
{
    const struct method *method = candidate->method;
    enum method_group group = method->style == STYLE_SLOTS ? WRITING
                              : method->remainder          ? REMAINDER
                                                           : READING;

    return step->methods & group && is_complete(ladder, candidate) &&
           step->attempt(ladder, candidate);
}

static void adopt(struct ladder *ladder, struct candidate *candidate)
{
    const struct event_context *context = ladder->request->context;
    const struct method *method = candidate->method;
    struct ladder_result *result = ladder->result;

    *ladder->lineup = candidate->lineup;
    result->setup =
        (struct topdown_setup){.width = context->core->width, .level = candidate->level};
    snprintf(result->setup.method, sizeof(result->setup.method), "%s", method->name);
    for (const struct method_event *wanted = method->events; wanted->name; wanted++) {
        const struct entry *entry = entry_for(candidate, wanted);

        if (wanted->role == ROLE_CORRECTION && entry->missing)
            names_add(&result->notes, "topdown goes without the correction from %s: %s",
                      wanted->name, entry->missing);
    }
    if (method->remainder)
        names_add(&result->notes, "%s: %s", method->remainder,
                  ladder->shortage ?: "the CPU doesn't count the rest");
    if (candidate->lineup.rotating_count)
        names_add(&result->notes, "events take turns, so %s estimated: %s",
                  method->style == STYLE_STALLS ? "stall ratios are"
                  : candidate->level1_pinned    ? "level 2 of topdown is"
                                                : "topdown is",
                  ladder->shortage ?: "they don't fit together");
    if (method->blind_to_sibling && machine_has_smt(context->machine))
        names_add(&result->notes,
                  "per-task topdown is unreliable on this CPU while SMT is on: a busy sibling "
                  "thread distorts it");
}

static bool is_on_rung(const struct ladder *ladder, const struct method *method, unsigned level,
                       bool stalls)
{
    int style = ladder->request->style;

    return (style == LADDER_ANY_STYLE || style == (int)method->style) &&
           (method->style == STYLE_STALLS) == stalls && method_deepest_level(method) >= level;
}

/* Every method is tried at one step before any is tried at the next. */
static bool try_rung(struct ladder *ladder, unsigned level, bool stalls)
{
    struct candidate *candidates = memory_new(CPU_MAX_METHODS, sizeof(*candidates));
    const struct method *const *method = ladder->request->context->core->model->methods;
    size_t count = 0;
    bool found = false;

    ladder->obstacle[0] = '\0';
    for (; *method; method++) {
        candidates[count].method = *method;
        candidates[count].level = level;
        count += is_on_rung(ladder, *method, level, stalls) && prepare(ladder, &candidates[count]);
    }
    for (const struct step *step = steps; !found && step < steps + ARRAY_SIZE(steps); step++) {
        for (size_t i = 0; !found && i < count; i++) {
            found = try_step(ladder, &candidates[i], step);
            if (found)
                adopt(ladder, &candidates[i]);
        }
        if (found && ladder->shortage)
            ladder->result->concessions += step->concessions;
    }
    if (!found && ladder->shortage)
        ladder->result->concessions += LEVEL_CONCESSION;
    free(candidates);
    return found;
}

/* Keeps the rung's obstacle, as the next rung clears it. */
static void explain(const struct ladder *ladder, char *why, const char *otherwise)
{
    snprintf(why, LADDER_REASON_SIZE, "%s", ladder->obstacle[0] ? ladder->obstacle : otherwise);
}

static const char *why_no_events(const struct ladder_request *request)
{
    const struct event_context *context = request->context;

    if (machine_kernel_is_too_old(context->core))
        return machine_why_absent(context->machine, context->core);
    return request->style == LADDER_ANY_STYLE ? "this CPU has no known events that count slots"
                                              : "this CPU has no events for that --td-method";
}

void ladder_descend(struct ladder_result *result, struct lineup *lineup,
                    const struct ladder_request *request, struct trial *trial)
{
    struct ladder ladder = {.request = request, .trial = trial, .lineup = lineup, .result = result};
    char no_level2[LADDER_REASON_SIZE] = "";

    *result = (struct ladder_result){0};
    if (request->level == 2) {
        if (try_rung(&ladder, 2, false))
            return;
        explain(&ladder, no_level2, "this CPU has no known events for it");
    }
    if (try_rung(&ladder, 1, false)) {
        if (no_level2[0])
            names_add(&result->notes, "topdown stops short of level 2: %s", no_level2);
        return;
    }
    bool explained = ladder.obstacle[0];
    const char *no_events = why_no_events(request);

    explain(&ladder, result->missing, no_events);
    if (!try_rung(&ladder, 1, true)) {
        if (!explained)
            explain(&ladder, result->missing, no_events);
    } else if (request->style == STYLE_STALLS) {
        snprintf(result->missing, LADDER_REASON_SIZE, "--td-method asks for stall ratios");
    } else {
        names_add(&result->notes, "stall ratios stand in for topdown: %s", result->missing);
    }
}
