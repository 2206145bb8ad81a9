#include "view/print/records.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct records records_start(FILE *out, const struct print_options *options,
                             const char *const *columns)
{
    struct records records = {options->format, {out, .separator = options->separator}, columns};

    if (options->format->one_table) {
        json_t *headings = json_object();

        for (; *columns; columns++)
            json_object_set_new_nocheck(headings, *columns, jsonl_text(*columns));
        records_write(&records, headings);
    }
    return records;
}

void records_write(struct records *records, json_t *record)
{
    records->format->write_record(records, record);
    json_decref(record);
}

int records_flush(FILE *out, struct failure *failure)
{
    return fflush(out) || ferror(out) ? fail(failure, errno, "can't write the output: %m") : 0;
}

void records_write_json(struct records *records, json_t *record)
{
    jsonl_write(records->csv.out, json_incref(record));
}

static void write_list(struct csv *csv, const json_t *list)
{
    char *text = NULL;

    for (size_t i = 0; i < json_array_size(list); i++)
        text_append(&text, " ", "%s", json_string_value(json_array_get(list, i)));
    csv_text(csv, text);
    free(text);
}

static const json_t *value_at(const json_t *record, const char *key)
{
    const char *dot = strchr(key, '.');

    return json_object_get(record, key)
               ?: dot ? json_object_get(json_object_getn(record, key, dot - key), dot + 1)
                      : NULL;
}

void records_write_csv(struct records *records, json_t *record)
{
    for (const char *const *key = records->columns; *key; key++) {
        const json_t *value = value_at(record, *key);

        if (json_is_number(value))
            csv_number(&records->csv, json_number_value(value));
        else if (json_is_boolean(value))
            csv_text(&records->csv, json_is_true(value) ? "true" : "false");
        else if (json_is_array(value))
            write_list(&records->csv, value);
        else
            csv_text(&records->csv, json_string_value(value));
    }
    csv_end_line(&records->csv);
}
