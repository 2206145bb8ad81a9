#include "view/print/records.h"

#include <stdlib.h>

#include "base/memory.h"

struct lines lines_start(FILE *out, const struct print_options *options, const char *const *columns)
{
    struct lines lines = {.csv = {.out = out, .separator = options->separator}};

    if (options->format == PRINT_CSV) {
        lines.columns = columns;
        while (*columns)
            csv_text(&lines.csv, *columns++);
        csv_end_line(&lines.csv);
    }
    return lines;
}

static void write_list(struct csv *csv, const json_t *list)
{
    char *text;
    size_t size;
    FILE *joined = memory_check(open_memstream(&text, &size));

    for (size_t i = 0; i < json_array_size(list); i++)
        fprintf(joined, "%s%s", i ? " " : "", json_string_value(json_array_get(list, i)));
    fclose(joined);
    csv_text(csv, memory_check(text));
    free(text);
}

void lines_write(struct lines *lines, json_t *line)
{
    if (!lines->columns) {
        jsonl_write(lines->csv.out, line);
        return;
    }
    for (const char *const *key = lines->columns; *key; key++) {
        const json_t *value = json_object_get(line, *key);

        if (json_is_number(value))
            csv_number(&lines->csv, json_number_value(value));
        else if (json_is_array(value))
            write_list(&lines->csv, value);
        else
            csv_text(&lines->csv, json_string_value(value));
    }
    csv_end_line(&lines->csv);
    json_decref(line);
}

int lines_flush(FILE *out, struct failure *failure)
{
    return fflush(out) || ferror(out) ? fail(failure, errno, "can't write the output: %m") : 0;
}
