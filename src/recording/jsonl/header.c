/* The "header" line: a layout, with all that its formulas need on another machine. */
#include "recording/jsonl/lines.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "metric/counts.h"
#include "metric/rollup.h"

#define MAX_EVENTS (LAYOUT_MAX_KINDS * LAYOUT_MAX_COUNTERS * 2)
#define MAX_NOTES 256
#define MAX_WIDTH 1024

/* By the bit of enum layout_extra. */
static const char *const extra_names[] = {"user", "cmdline", "status"};

static json_t *counter_name(const struct core_kind *kind, int index)
{
    return jsonl_text(index < 0 ? NULL : kind->counters[index].name);
}

json_t *topdown_setup_to_json(const struct topdown_setup *setup)
{
    if (!*setup->method)
        return json_null();
    return json_pack("{s:o,s:i,s:i}", "method", jsonl_text(setup->method), "width",
                     (int)setup->width, "level", (int)setup->level);
}

static json_t *kind_to_json(const struct core_kind *kind)
{
    json_t *counters = json_array();

    for (size_t c = 0; c < kind->counter_count; c++)
        json_array_append_new(counters,
                              json_pack("{s:o,s:o,s:b}", "name", counter_name(kind, (int)c),
                                        "scale", jsonl_amount(kind->counters[c].scale), "rotates",
                                        kind->counters[c].rotates));
    return json_pack("{s:o,s:o,s:o,s:o,s:o}", "name", jsonl_text(kind->name), "counters", counters,
                     "cycles", counter_name(kind, kind->cycles), "instructions",
                     counter_name(kind, kind->instructions), "topdown",
                     topdown_setup_to_json(&kind->topdown));
}

static void set_reason(json_t *missing, const char *name, const char *reason)
{
    char *key = text_utf8(name);

    if (reason)
        json_object_set_new(missing, key, jsonl_text(reason));
    free(key);
}

void header_line_write(FILE *out, const struct layout *layout, unsigned keys)
{
    json_t *events = json_array(), *notes = json_array(), *by = json_array();
    json_t *kinds = json_array(), *missing = json_object(), *not_asked = json_object();

    set_reason(missing, "ipc", measure_ipc_missing(layout));
    set_reason(missing, "topdown", layout->topdown_missing.text ?: measure_topdown_missing(layout));
    set_reason(missing, "wait_ns", layout->wait_missing.text);
    for (size_t e = 0; e < layout->event_count; e++) {
        json_array_append_new(events, jsonl_text(layout->events[e].name));
        set_reason(missing, layout->events[e].name, layout->events[e].missing.text);
    }
    for (size_t i = 0; i < layout->note_count; i++)
        json_array_append_new(notes, jsonl_text(layout->notes[i]));
    for (unsigned bit = 0; rollup_key_name(bit); bit++)
        if (keys & (1U << bit))
            json_array_append_new(by, json_string(rollup_key_name(bit)));
    for (size_t k = 0; k < layout->kind_count; k++)
        json_array_append_new(kinds, kind_to_json(&layout->kinds[k]));
    if (layout->ipc_missing.code == REASON_NOT_ASKED)
        json_object_set_new(not_asked, "ipc", json_true());
    if (layout->topdown_missing.code == REASON_NOT_ASKED)
        json_object_set_new(not_asked, "topdown", json_true());
    if (!json_object_size(not_asked)) {
        json_decref(not_asked);
        not_asked = NULL;
    }
    json_t *line =
        json_pack("{s:s,s:i,s:o,s:o,s:o,s:o,s:s,s:o,s:i,s:o,s:b,s:b,s:o,s:o*,s:o}", "type",
                  "header", "version", JSONL_VERSION, "arch", jsonl_text(layout->arch), "cpu_model",
                  jsonl_text(layout->cpu_model), "events", events, "notes", notes, "bpfpmu",
                  BPFPMU_VERSION, "target", jsonl_text(layout->target), "cpus",
                  (int)layout->cpu_count, "by", by, "user_only", layout->user_only, "kernel_only",
                  layout->kernel_only, "missing", missing, "not_asked", not_asked, "pmus", kinds);

    if (layout->off_cpu)
        json_object_set_new(line, "off_cpu", json_true());
    for (size_t bit = 0; bit < ARRAY_SIZE(extra_names); bit++)
        if (layout->extras & 1U << bit)
            json_object_set_new(jsonl_add_object(line, "extras"), extra_names[bit], json_true());
    header_metrics_to_json(line, layout);
    jsonl_write(out, line);
}

static const char *text_at(const struct node *object, const char *key)
{
    return node_text(node_get(object, key));
}

static struct reason read_reason(const struct node *line, const char *name)
{
    /* The first release wrote no "not_asked", and always these words. */
    static const char *const words_for_not_asked[] = {
        "-e leaves out cycles or instructions, or filters them differently",
        "it wasn't asked for; add --topdown"};
    struct reason reason = reason_of(text_at(node_get(line, "missing"), name));

    if (node_is_true(node_get(node_get(line, "not_asked"), name)))
        reason.code = REASON_NOT_ASKED;
    for (size_t i = 0; reason.text && i < ARRAY_SIZE(words_for_not_asked); i++)
        if (!strcmp(reason.text, words_for_not_asked[i]))
            reason.code = REASON_NOT_ASKED;
    return reason_copy(&reason);
}

/* A header has a counter's modes only in its name, as in "cycles:u" or "cpu_core/cycles/u". */
static void add_counter(struct layout *layout, const char *name, double scale, bool rotates)
{
    int index = layout_add_counter(layout, name, scale, rotates);
    struct counter *counter = &layout->kinds[layout->kind_count - 1].counters[index];
    const char *modifiers = strrchr(name, '/') ?: strchrnul(name, ':');
    bool user = layout->user_only || strchr(modifiers, 'u');
    bool kernel = layout->kernel_only || strchr(modifiers, 'k');

    counter->no_host = strchr(modifiers, 'G') && !strchr(modifiers, 'H');
    counter->no_user = kernel && !user;
    counter->no_kernel = user && !kernel;
}

static int counter_index(const struct core_kind *kind, const char *name)
{
    return name ? measure_find_counter(kind, name) : -1;
}

int topdown_setup_read(const struct node *topdown, struct topdown_setup *setup,
                       struct failure *failure)
{
    const char *method = text_at(topdown, "method");
    uint64_t width, level;

    if (!method)
        return 0;
    if (strlen(method) >= sizeof(setup->method) ||
        !jsonl_get_count(node_get(topdown, "width"), &width) || width > MAX_WIDTH ||
        !jsonl_get_count(node_get(topdown, "level"), &level) || level > MAX_WIDTH)
        return fail(failure, EINVAL, "a PMU's \"topdown\" is out of range");
    snprintf(setup->method, sizeof(setup->method), "%s", method);
    setup->width = width;
    setup->level = level;
    return 0;
}

static int read_kind(const struct node *pmu, struct layout *layout, struct failure *failure)
{
    const struct node *counters = node_get(pmu, "counters");

    if (!text_at(pmu, "name") || node_length(counters) > LAYOUT_MAX_COUNTERS)
        return fail(failure, EINVAL, "a PMU needs a name, and at most %d counters",
                    LAYOUT_MAX_COUNTERS);
    struct core_kind *kind = layout_add_kind(layout, text_at(pmu, "name"));

    for (size_t c = 0; c < node_length(counters); c++) {
        const struct node *counter = node_at(counters, c);
        const struct node *given = node_get(counter, "scale");
        double scale = given ? node_number(given) : 1;

        if (!text_at(counter, "name") || !(scale > 0 && scale < 0x1p64))
            return fail(failure, EINVAL, "a counter needs a name, and a scale above 0");
        add_counter(layout, text_at(counter, "name"), scale,
                    node_is_true(node_get(counter, "rotates")));
    }
    kind->cycles = counter_index(kind, text_at(pmu, "cycles"));
    kind->instructions = counter_index(kind, text_at(pmu, "instructions"));
    return topdown_setup_read(node_get(pmu, "topdown"), &kind->topdown, failure);
}

/* Another program may write only "counts". Its events then make one kind of core. */
static int assume_kind(struct layout *layout, struct failure *failure)
{
    struct core_kind *kind = layout_add_kind(layout, "cpu");

    if (layout->event_count > LAYOUT_MAX_COUNTERS)
        return fail(failure, EINVAL, "there are more than %d events", LAYOUT_MAX_COUNTERS);
    for (size_t e = 0; e < layout->event_count; e++)
        add_counter(layout, layout->events[e].name, 1, true);
    kind->cycles = counter_index(kind, "cycles");
    kind->instructions = counter_index(kind, "instructions");
    return 0;
}

static int read_kinds(const struct node *pmus, struct layout *layout, struct failure *failure)
{
    int error = 0;

    if (!node_length(pmus))
        return assume_kind(layout, failure);
    if (node_length(pmus) > LAYOUT_MAX_KINDS)
        return fail(failure, EINVAL, "there are more than %d PMUs", LAYOUT_MAX_KINDS);
    for (size_t k = 0; !error && k < node_length(pmus); k++)
        error = read_kind(node_at(pmus, k), layout, failure);
    return error;
}

static int read_layout(const struct node *line, struct layout *layout, struct failure *failure)
{
    const struct node *events = node_get(line, "events"), *notes = node_get(line, "notes");

    if (node_length(events) > MAX_EVENTS || node_length(notes) > MAX_NOTES)
        return fail(failure, EINVAL, "there are more than %d events or %d notes", MAX_EVENTS,
                    MAX_NOTES);
    layout->arch = memory_strdup(text_at(line, "arch"));
    layout->cpu_model = memory_strdup(text_at(line, "cpu_model"));
    layout->target = memory_strdup(text_at(line, "target"));
    layout->cpu_count = (unsigned)node_integer(node_get(line, "cpus"));
    layout->user_only = node_is_true(node_get(line, "user_only"));
    layout->kernel_only = node_is_true(node_get(line, "kernel_only"));
    layout->off_cpu = node_is_true(node_get(line, "off_cpu"));
    for (size_t bit = 0; bit < ARRAY_SIZE(extra_names); bit++)
        layout->extras |= node_is_true(node_get(node_get(line, "extras"), extra_names[bit])) << bit;
    layout->target_is_command = layout->target && !fnmatch("command *", layout->target, 0);
    layout->ipc_missing = read_reason(line, "ipc");
    layout->topdown_missing = read_reason(line, "topdown");
    layout->wait_missing = read_reason(line, "wait_ns");
    for (size_t e = 0; e < node_length(events); e++) {
        const char *name = node_text(node_at(events, e));

        if (!name)
            return fail(failure, EINVAL, "\"events\" isn't a list of names");
        layout_add_event(layout, name, NULL);
        layout->events[e].missing = read_reason(line, name);
    }
    for (size_t i = 0; i < node_length(notes); i++)
        if (node_text(node_at(notes, i)))
            layout_add_note(layout, "%s", node_text(node_at(notes, i)));
    return read_kinds(node_get(line, "pmus"), layout, failure)
               ?: header_metrics_read(line, layout, failure);
}

/* Without "by", the rows are threads. */
static unsigned read_keys(const struct node *by)
{
    unsigned keys = 0;

    for (size_t i = 0; i < node_length(by); i++) {
        const char *name = node_text(node_at(by, i));

        for (unsigned bit = 0; name && rollup_key_name(bit); bit++)
            keys |= strcmp(name, rollup_key_name(bit)) ? 0 : 1U << bit;
    }
    return keys ? keys : KEYS_RECORDED;
}

int header_line_read(const struct node *line, struct layout **layout, unsigned *keys,
                     struct failure *failure)
{
    double version = node_number(node_get(line, "version"));

    if (version < 1)
        return fail(failure, EINVAL,
                    "the header has no \"version\" number, so bpfpmu didn't write it");
    if (version > JSONL_VERSION)
        return fail(failure, ENOTSUP,
                    "its format is version %g, and this bpfpmu reads up to %d; use a newer bpfpmu",
                    version, JSONL_VERSION);
    *layout = layout_new();
    *keys = read_keys(node_get(line, "by"));
    int error = read_layout(line, *layout, failure);

    if (error) {
        layout_free(*layout);
        *layout = NULL;
    }
    return error;
}
