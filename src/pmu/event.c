#include "pmu/event.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "pmu/catalogue.h"
#include "pmu/generic.h"

/* Names in sysfs that mean more than a count. */
static const struct {
    const char *name;
    enum event_meaning meaning;
} known_names[] = {
    {"cpu_cycles", MEANS_CYCLES},
    {"inst_retired", MEANS_INSTRUCTIONS},
    {"slots", MEANS_SLOTS},
};

static void set_name(struct event *event, const char *name)
{
    snprintf(event->name, sizeof(event->name), "%s", name);
}

static bool find_in_table(struct event *event, const char *name, const struct core *core)
{
    const struct cpu_event *entry = cpu_model_event(core->model, name);

    if (!entry)
        return false;
    set_name(event, entry->name);
    return core->has_pmu && pmu_encode(&core->pmu, entry->terms, &event->attr);
}

/* A dot is in most vendors' names, and in none of sysfs. */
static bool may_be_in_sysfs(const char *name)
{
    return !strchr(name, '.');
}

static bool find_in_sysfs(struct event *event, const char *name, const struct pmu *pmu)
{
    return may_be_in_sysfs(name) &&
           names_take(pmu_events(pmu), name, event->name, sizeof(event->name)) &&
           pmu_encode_event(pmu, event->name, &event->attr, &event->scale);
}

static enum event_meaning meaning_of_generic(const struct generic_event *generic)
{
    if (generic->type != PERF_TYPE_HARDWARE)
        return MEANS_OTHER;
    if (generic->config == PERF_COUNT_HW_CPU_CYCLES)
        return MEANS_CYCLES;
    if (generic->config == PERF_COUNT_HW_INSTRUCTIONS)
        return MEANS_INSTRUCTIONS;
    return generic->config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS ? MEANS_BRANCHES : MEANS_OTHER;
}

static enum event_meaning meaning_of_name(const char *name, const struct pmu *pmu)
{
    for (size_t i = 0; i < ARRAY_SIZE(known_names); i++)
        if (!strcmp(known_names[i].name, name))
            return known_names[i].meaning;
    if (!strncmp(name, "topdown-", strlen("topdown-")) && pmu_has_file(pmu, "events/slots"))
        return MEANS_SLOTS_METRIC;
    return MEANS_OTHER;
}

static void use_generic(struct event *event, const struct generic_event *generic,
                        const struct event_context *context)
{
    const struct core *core = context->core;

    event->on_core = generic->type != PERF_TYPE_SOFTWARE;
    event->meaning = meaning_of_generic(generic);
    for (size_t n = 0; event->on_core && n < GENERIC_MAX_NAMES; n++) {
        /* A table names these to reach counters that only count, such as POWER's PMC5 and 6. */
        if (!context->for_sampling && find_in_table(event, generic->names[n], core))
            return;
        if (find_in_sysfs(event, generic->names[n], &core->pmu))
            return;
    }
    for (size_t i = 0; i < ARRAY_SIZE(known_names); i++)
        if (known_names[i].meaning == event->meaning &&
            find_in_sysfs(event, known_names[i].name, &core->pmu))
            return;
    /* Opened on a CPU, a generic event finds that CPU's PMU by itself, even on a hybrid part. */
    event->attr.type = generic->type;
    event->attr.config = generic->config;
}

static bool find_on_core(struct event *event, const char *name, const struct event_context *context)
{
    const struct core *core = context->core;
    struct generic_event generic;
    const char *spelling = generic_event_find(&generic, name);
    uint64_t code;

    if (spelling) {
        use_generic(event, &generic, context);
        set_name(event, spelling);
        return true;
    }
    event->on_core = true;
    if (find_in_table(event, name, core) || find_in_sysfs(event, name, &core->pmu)) {
        event->meaning = meaning_of_name(event->name, &core->pmu);
        return true;
    }
    if (!event_raw_parse(name, &code))
        return false;
    set_name(event, name);
    event->name[0] = 'r';
    event->attr.type = core->pmu.type;
    event->attr.config = code;
    return true;
}

static bool find_on_other_pmus(struct event *event, const char *name, const struct machine *machine)
{
    struct names pmus = may_be_in_sysfs(name) ? pmu_list(machine->sysfs) : (struct names){0};
    struct pmu pmu;
    bool found = false;

    for (size_t i = 0; !found && i < pmus.count; i++)
        found = pmu_find(&pmu, machine->sysfs, pmus.items[i]) && pmu_scope(&pmu) == PMU_OF_CPU &&
                find_in_sysfs(event, name, &pmu);
    names_release(&pmus);
    event->on_core = !found;
    return found;
}

/* The vendors have names of their own for the events that mean more than a count. */
static enum event_meaning meaning_of_code(const struct event *event,
                                          const struct event_context *context)
{
    static const char *const names[MACHINE_KNOWN_CODES] = {"cycles", "instructions", "branches",
                                                           "slots"};
    struct machine *machine = context->machine;
    struct known_code *codes = machine->known_codes[context->core - machine->cores];

    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        struct event known = {0};

        if (!codes[i].looked_up)
            codes[i] =
                find_on_core(&known, names[i], context)
                    ? (struct known_code){true, known.meaning, known.attr.type, known.attr.config}
                    : (struct known_code){.looked_up = true};
        if (codes[i].type == event->attr.type && codes[i].config == event->attr.config)
            return codes[i].meaning;
    }
    return MEANS_OTHER;
}

static const struct vendor_event *vendor_event_of(const char *name,
                                                  const struct event_context *context)
{
    return vendor_list_event(machine_vendor_list(context->machine, context->core), name);
}

static bool find_in_vendor_list(struct event *event, const char *name,
                                const struct event_context *context)
{
    const struct vendor_event *listed = vendor_event_of(name, context);
    const struct core *core = context->core;

    if (!listed || listed->of_package)
        return false;
    set_name(event, listed->name);
    event->of_vendor = event->on_core = true;
    if (!core->has_pmu || !core->takes_codes || !listed->terms ||
        !pmu_encode(&core->pmu, listed->terms, &event->attr))
        return false;
    event->meaning = meaning_of_code(event, context);
    return true;
}

/* A bare word is a flag, such as edge, or else one of the PMU's events. */
static bool apply_word(struct event *event, const char *word, const struct pmu *pmu,
                       const struct event_context *context)
{
    if (!pmu_set_term(pmu, word, 1, &event->attr))
        return true;
    if (event->on_core)
        return find_on_core(event, word, context) || find_in_vendor_list(event, word, context);
    return find_in_sysfs(event, word, pmu);
}

static int apply_term(struct event *event, char *text, const struct pmu *pmu,
                      const struct event_context *context, struct failure *failure)
{
    const char *term = strsep(&text, "=");
    uint64_t value;

    if (!text)
        return apply_word(event, term, pmu, context) ? 0 : catalogue_fail_term(pmu, term, failure);
    if (!event_number_parse(text, &value))
        return fail_usage(failure, "bad value '%s' for %s: use a number, such as 60 or 0x3c", text,
                          term);

    int error = pmu_set_term(pmu, term, value, &event->attr);
    if (error == -ERANGE)
        return fail_usage(failure, "%s is too large for the %s field of the %s PMU", text, term,
                          pmu->name);
    return error ? catalogue_fail_term(pmu, term, failure) : 0;
}

static int apply_terms(struct event *event, const struct event_spec *spec, const struct pmu *pmu,
                       const struct event_context *context, struct failure *failure)
{
    struct event_spec copy = *spec;
    char *rest = copy.body;
    int error = 0;

    event->attr.type = pmu->type;
    for (char *text; !error && (text = text_next_item(&rest));)
        error = apply_term(event, text, pmu, context, failure);
    if (strchr(spec->body, ','))
        event->meaning = MEANS_OTHER;
    event->found = !error;
    return error;
}

static int resolve_of_pmu(struct event *event, const struct event_spec *spec,
                          const struct event_context *context, struct failure *failure)
{
    const struct core *core = context->core;
    char body[EVENT_TEXT_SIZE];
    struct pmu pmu;
    int error = 0;

    if (!pmu_find(&pmu, context->machine->sysfs, spec->scope)) {
        if (core->has_pmu || strncasecmp(spec->scope, "cpu", 3) != 0)
            return catalogue_fail_pmu(context->machine, spec->scope, failure);
        memcpy(pmu.name, spec->scope, sizeof(pmu.name));
    } else if (pmu_scope(&pmu) == PMU_OF_PACKAGE) {
        return fail_usage(failure,
                          "the %s PMU counts for a whole package or device, so its events can't be "
                          "charged to tasks; use 'perf stat -a' for them",
                          pmu.name);
    } else if (pmu_scope(&pmu) == PMU_OF_CPU || !strcmp(pmu.name, core->pmu.name)) {
        event->on_core = pmu_scope(&pmu) == PMU_OF_CORE;
        error = apply_terms(event, spec, &pmu, context, failure);
    }
    /* Every kind of core must spell it alike, found or not. */
    if (!names_take(pmu_events(&pmu), spec->body, body, sizeof(body)))
        memcpy(body, spec->body, sizeof(body));
    snprintf(event->name, sizeof(event->name), "%s/%s/", pmu.name, body);
    return error;
}

static int resolve_tracepoint(struct event *event, const struct event_spec *typed,
                              struct machine *machine, struct failure *failure)
{
    struct event_spec spec = *typed;
    struct generic_event generic;
    uint64_t id;

    if (generic_event_find(&generic, spec.scope) && strlen(spec.body) < sizeof(spec.modifiers))
        return event_fail_modifier(spec.body, failure);

    int error = tracefs_open(&machine->tracefs, machine->sysfs, failure);
    if (error)
        return error;
    if (!tracefs_find(&machine->tracefs, &spec, &id))
        return catalogue_fail_tracepoint(machine, typed, failure);
    snprintf(event->name, sizeof(event->name), "%s:%s", spec.scope, spec.body);
    event->found = true;
    event->attr.type = PERF_TYPE_TRACEPOINT;
    event->attr.config = id;
    return 0;
}

/* With no filter every exclude bit stays 0, as some RISC-V PMUs refuse them all. */
static void set_filter(struct event *event, const struct machine *machine, bool user, bool kernel)
{
    /* One open event that counts in guests would keep those with a mediated PMU from starting. */
    event->attr.exclude_guest = event->on_core && machine->mediates_pmu;
    event->attr.exclude_kernel = user && !kernel;
    event->attr.exclude_user = kernel && !user;
    event->attr.exclude_hv = user != kernel;
}

static int apply_modifiers(struct event *event, const struct event_spec *spec,
                           const struct event_context *context, struct failure *failure)
{
    bool user = strchr(spec->modifiers, 'u'), kernel = strchr(spec->modifiers, 'k');
    bool guest = strchr(spec->modifiers, 'G'), host = strchr(spec->modifiers, 'H');
    size_t length = strlen(event->name);

    if (spec->label[0])
        set_name(event, spec->label);
    else if (spec->modifiers[0])
        snprintf(event->name + length, sizeof(event->name) - length, "%s%s",
                 spec->form == EVENT_OF_PMU ? "" : ":", spec->modifiers);
    if ((user && context->kernel_only) || (kernel && context->user_only))
        return fail_usage(failure, "%s contradicts --all-%s; drop one of them", event->name,
                          context->user_only ? "user" : "kernel");
    set_filter(event, context->machine, user || context->user_only, kernel || context->kernel_only);
    if (guest != host) {
        event->attr.exclude_guest = host;
        event->attr.exclude_host = guest;
    }
    event->must_be_pinned = strchr(spec->modifiers, 'D');
    for (const char *letter = spec->modifiers; context->for_sampling && *letter; letter++)
        if (*letter == 'p' && event->attr.precise_ip < 3)
            event->attr.precise_ip++;
    return 0;
}

static void start_event(struct event *event, const char *name)
{
    *event = (struct event){.attr.size = sizeof(event->attr), .scale = 1};
    set_name(event, name);
}

static int resolve_on_core(struct event *event, const struct event_spec *spec,
                           const struct event_context *context, struct failure *failure)
{
    int error = 0;

    start_event(event, spec->body);
    if (spec->form == EVENT_OF_PMU)
        error = resolve_of_pmu(event, spec, context, failure);
    else if (spec->form == EVENT_TRACEPOINT)
        error = resolve_tracepoint(event, spec, context->machine, failure);
    else
        event->found = find_on_core(event, spec->body, context) ||
                       find_on_other_pmus(event, spec->body, context->machine) ||
                       find_in_vendor_list(event, spec->body, context);
    return error ?: apply_modifiers(event, spec, context, failure);
}

bool event_resolve_name(struct event *event, const char *name, const struct event_context *context)
{
    start_event(event, name);
    event->found = find_on_core(event, name, context);
    set_filter(event, context->machine, context->user_only, context->kernel_only);
    return event->found;
}

bool event_resolve_vendor(struct event *event, const char *name,
                          const struct event_context *context)
{
    start_event(event, name);
    event->found = find_in_vendor_list(event, name, context);
    set_filter(event, context->machine, context->user_only, context->kernel_only);
    return event->found;
}

bool event_is_same(const struct event *a, const struct event *b)
{
    return a->found && b->found && a->scale == b->scale &&
           !memcmp(&a->attr, &b->attr, sizeof(a->attr));
}

int event_resolve(struct event events[LAYOUT_MAX_KINDS], const struct event_spec *spec,
                  struct event_context context, struct failure *failure)
{
    const struct machine *machine = context.machine;
    const struct event *found = NULL;

    for (size_t k = 0; k < machine->core_count; k++) {
        context.core = &machine->cores[k];

        int error = resolve_on_core(&events[k], spec, &context, failure);
        if (error)
            return error;
        if (events[k].found || (!found && events[k].of_vendor))
            found = &events[k];
    }
    for (size_t k = 0; found && k < machine->core_count; k++)
        if (!events[k].found)
            memcpy(events[k].name, found->name, sizeof(found->name));
    if (found || spec->form != EVENT_NAMED || catalogue_knows_elsewhere(spec->body))
        return 0;
    if (vendor_event_of(spec->body, &context)) {
        failure_format(failure, true,
                       "%s counts for a whole package or device, so it can't be charged to tasks; "
                       "use 'perf stat -a' for it",
                       spec->body);
        return -EXDEV;
    }
    return catalogue_fail_name(context.machine, spec->body, failure);
}
