#include "arch/method.h"

#include <string.h>

#include "arch/cpu.h"

const struct method *method_find(const char *name)
{
    for (const struct cpu_model *model = NULL; (model = cpu_model_next(model));)
        for (const struct method *const *method = model->methods; *method; method++)
            if (!strcmp((*method)->name, name))
                return *method;
    return NULL;
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; name && i < count; i++)
        if (!strcmp(names[i], name))
            return true;
    return false;
}

void method_list_parts(const struct method *method, const char *const *counters, size_t count,
                       bool given[PART_COUNT])
{
    bool named[PART_COUNT] = {0}, lacking[PART_COUNT] = {0};

    for (const struct method_event *event = method->events; event->name; event++) {
        bool counted =
            is_among(event->name, counters, count) || is_among(event->otherwise, counters, count);

        if (!counted && event->level == 1 && event->role == ROLE_NEEDED &&
            method->style != STYLE_STALLS)
            return;
        named[event->part] = true;
        lacking[event->part] |= !counted;
    }
    for (enum part_id id = PART_RETIRING; !method->events[0].part && id <= PART_BACKEND_BOUND; id++)
        named[id] = id != method->absent_part;
    named[method->extra_part] = true;
    for (enum part_id id = PART_NONE + 1; id < PART_COUNT; id++) {
        if (!named[id] || lacking[id])
            continue;
        given[id] = true;
        if (part_tree[id].rest)
            given[part_tree[id].rest - part_tree] = true;
    }
}

bool method_must_move(const struct method *method, const struct method_event *event)
{
    /* The metrics register rounds a small part to 0, and a CPI stack has stalls that need SMT. */
    return method->style == STYLE_PLAIN && event->role == ROLE_NEEDED && !event->otherwise &&
           event->pace == PACE_STEADY &&
           (!event->part || part_tree[event->part].family == TOPDOWN_SLOTS);
}

unsigned method_deepest_level(const struct method *method)
{
    unsigned deepest = 1;

    for (const struct method_event *event = method->events; event->name; event++)
        if (event->level > deepest)
            deepest = event->level;
    return deepest;
}

static bool method_counts(const struct method *method, const char *name)
{
    for (const struct method_event *event = method->events; event->name; event++)
        if (!strcasecmp(event->name, name))
            return true;
    return false;
}

bool method_event_is_known(const char *name)
{
    for (const struct cpu_model *model = NULL; (model = cpu_model_next(model));)
        for (const struct method *const *method = model->methods; *method; method++)
            if (method_counts(*method, name))
                return true;
    return false;
}
