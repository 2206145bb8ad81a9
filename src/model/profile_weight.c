/* The sampled events, and how much of each some code had. */
#include "model/profile.h"

#include <math.h>
#include <string.h>

void profile_weight_add(struct profile_weight *sum, const struct profile_weight *weight)
{
    sum->samples += weight->samples;
    sum->period += weight->period;
    sum->cycles += weight->cycles;
    sum->instructions += weight->instructions;
    for (size_t i = 0; i < PROFILE_MAX_EVENTS - 1; i++) {
        sum->others[i].samples += weight->others[i].samples;
        sum->others[i].period += weight->others[i].period;
    }
}

double profile_weight_ipc(const struct profile_weight *weight)
{
    return weight->cycles ? (double)weight->instructions / (double)weight->cycles : NAN;
}

const char *profile_setup_event(const struct profile_setup *setup, size_t event)
{
    return event ? setup->others[event - 1] : setup->event;
}

bool profile_setup_same_events(const struct profile_setup *a, const struct profile_setup *b)
{
    bool same = a->other_count == b->other_count;

    for (size_t event = 0; same && event <= a->other_count; event++)
        same = !strcmp(profile_setup_event(a, event), profile_setup_event(b, event));
    return same;
}

/* What follows `name` in the event's, if that is only modifiers; or NULL. */
static const char *modifiers_after(const char *event, const char *name)
{
    size_t length = strlen(name);

    return !strncmp(event, name, length) && strchr(":", event[length]) ? event + length : NULL;
}

bool profile_setup_find_ipc(const struct profile_setup *setup, size_t *cycles, size_t *instructions)
{
    for (*cycles = 0; setup->other_count && *cycles <= setup->other_count; ++*cycles) {
        const char *modifiers = modifiers_after(profile_setup_event(setup, *cycles), "cycles");

        for (*instructions = 0; modifiers && *instructions <= setup->other_count; ++*instructions)
            if (!strcmp(modifiers,
                        modifiers_after(profile_setup_event(setup, *instructions), "instructions")
                            ?: "-"))
                return true;
    }
    return false;
}

struct event_weight profile_weight_of(const struct profile_weight *weight, size_t event)
{
    return event ? weight->others[event - 1]
                 : (struct event_weight){weight->samples, weight->period};
}

void profile_weight_set(struct profile_weight *weight, const struct profile_setup *setup,
                        size_t event, struct event_weight part)
{
    size_t cycles, instructions;

    if (event) {
        weight->others[event - 1] = part;
    } else {
        weight->samples = part.samples;
        weight->period = part.period;
    }
    if (profile_setup_find_ipc(setup, &cycles, &instructions)) {
        weight->cycles = profile_weight_of(weight, cycles).period;
        weight->instructions = profile_weight_of(weight, instructions).period;
    }
}

void sleep_amounts_add(struct sleep_amounts *sum, const struct sleep_amounts *amounts)
{
    sum->ns += amounts->ns;
    sum->count += amounts->count;
    sum->variance += amounts->variance;
    sum->earlier_ns += amounts->earlier_ns;
}

bool profile_is_off_cpu(const struct profile_setup *setup)
{
    return !strcmp(setup->event, PROFILE_OFF_CPU);
}
