#include "doctor/print.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "recording/jsonl/value.h"
#include "view/print/table.h"

static const char *const status_names[] = {
    [CHECK_OK] = "ok",
    [CHECK_LIMITED] = "limited",
    [CHECK_MISSING] = "missing",
    [CHECK_UNTRIED] = "untried",
};

static json_t *list_holders(const struct check *check)
{
    json_t *list = json_array();

    for (size_t i = 0; i < check->holder_count; i++)
        json_array_append_new(list, json_pack("{si so}", "pid", check->holders[i].pid, "comm",
                                              jsonl_text(check->holders[i].comm)));
    return list;
}

static void write_check(FILE *out, const struct check *check)
{
    json_t *line = jsonl_new("check");

    json_object_set_new(line, "name", jsonl_text(check->name));
    json_object_set_new(line, "pmu", jsonl_text(check->pmu));
    json_object_set_new(line, "status", jsonl_text(status_names[check->status]));
    json_object_set_new(line, "value", check->value < 0 ? json_null() : json_integer(check->value));
    json_object_set_new(line, "detail", jsonl_text(check->detail));
    json_object_set_new(line, "remedy", jsonl_text(check->remedy));
    json_object_set_new(line, "total", check->total < 0 ? json_null() : json_integer(check->total));
    json_object_set_new(line, "holders", list_holders(check));
    jsonl_write(out, line);
}

static void add_line(struct table *table, const char *first, const char *second, const char *third)
{
    table_add_text(table, first);
    table_add_text(table, second);
    table_add_text(table, third);
}

static struct table *start_table(const char *first, const char *second, const char *third)
{
    struct table *table = table_new();

    table_add_column(table, first, TABLE_LEFT, 0);
    table_add_column(table, second, TABLE_LEFT, 0);
    table_add_column(table, third, TABLE_LEFT, 0);
    return table;
}

static bool is_about_several_pmus(const struct diagnosis *diagnosis, const struct check *check)
{
    for (size_t i = 0; check->pmu && i < diagnosis->count; i++)
        if (diagnosis->checks[i].pmu && strcmp(diagnosis->checks[i].pmu, check->pmu) != 0)
            return true;
    return false;
}

static void print_checks(FILE *out, const struct diagnosis *diagnosis)
{
    struct table *table = start_table("CHECK", "STATUS", "FINDING");

    for (size_t i = 0; i < diagnosis->count; i++) {
        const struct check *check = &diagnosis->checks[i];
        char *label = is_about_several_pmus(diagnosis, check)
                          ? memory_printf("%s (%s)", check->name, check->pmu)
                          : memory_strdup(check->name);

        add_line(table, label, status_names[check->status], check->detail);
        free(label);
        if (check->remedy) {
            char *remedy = memory_printf("Remedy: %s", check->remedy);

            add_line(table, "", "", remedy);
            free(remedy);
        }
    }
    table_finish(table, out);
}

void diagnosis_print(FILE *out, const struct diagnosis *diagnosis, bool json)
{
    if (!json)
        print_checks(out, diagnosis);
    for (size_t i = 0; json && i < diagnosis->count; i++)
        write_check(out, &diagnosis->checks[i]);
}

#define CODE_SIZE 24

static const char *format_code(char code[CODE_SIZE], const struct listed_event *event)
{
    snprintf(code, CODE_SIZE, "0x%" PRIx64, event->config);
    return event->has_code ? code : NULL;
}

void event_listing_write_event(FILE *out, const struct listed_event *event)
{
    json_t *line = jsonl_new("event");
    char code[CODE_SIZE];

    json_object_set_new(line, "name", jsonl_text(event->name));
    json_object_set_new(line, "pmu", jsonl_text(event->pmu));
    json_object_set_new(line, "perf_type", json_integer(event->type));
    json_object_set_new(line, "config", jsonl_text(format_code(code, event)));
    if (event->config1) {
        snprintf(code, sizeof(code), "0x%" PRIx64, event->config1);
        json_object_set_new(line, "config1", jsonl_text(code));
    }
    if (event->description)
        json_object_set_new(line, "description", jsonl_text(event->description));
    json_object_set_new(line, "missing", jsonl_text(event->missing ? event->missing->text : NULL));
    jsonl_write(out, line);
}

static void print_events(FILE *out, const struct event_listing *listing)
{
    struct table *table = start_table("PMU", "CONFIG", "EVENT");
    char code[CODE_SIZE];
    size_t left_out = 0;

    for (size_t i = 0; i < listing->count; i++) {
        const struct listed_event *event = &listing->events[i];

        if (event->missing)
            left_out++;
        else
            add_line(table, event->pmu, format_code(code, event) ?: "", event->name);
    }
    table_finish(table, out);
    if (left_out)
        table_print_note(out, "%zu more can't be counted here; --format json says why", left_out);
}

void event_listing_print(FILE *out, const struct event_listing *listing, bool json)
{
    if (!json)
        print_events(out, listing);
    for (size_t i = 0; json && i < listing->count; i++)
        event_listing_write_event(out, &listing->events[i]);
}
