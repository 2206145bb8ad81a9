#include "view/print/csv.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static void put_cell(struct csv *csv, const char *prefix, const char *text)
{
    const char *separator = csv->separator ? csv->separator : ",";
    /* Whichever separator is written, a spreadsheet may split at either of the usual two. */
    bool quoted = strpbrk(text, "\",;") || strpbrk(text, separator);

    fprintf(csv->out, "%s%s%s", csv->in_line ? separator : "", quoted ? "\"" : "", prefix);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', csv->out);
        fputc(*text, csv->out);
    }
    if (quoted)
        fputc('"', csv->out);
    csv->in_line = true;
}

void csv_text(struct csv *csv, const char *bytes)
{
    char *text = text_for_terminal(bytes ? bytes : "");
    char first = text[strspn(text, " ")];

    put_cell(csv, first && strchr("=+-@", first) ? "'" : "", text);
    free(text);
}

void csv_number(struct csv *csv, double number)
{
    char text[64] = "";

    if (isfinite(number) && fabs(number) < 1e40) {
        int length = snprintf(text, sizeof(text), "%.6f", number);

        while (text[length - 1] == '0')
            length--;
        text[length - (text[length - 1] == '.')] = '\0';
    }
    put_cell(csv, "", strcmp(text, "-0") ? text : "0");
}

void csv_end_line(struct csv *csv)
{
    fputc('\n', csv->out);
    csv->in_line = false;
}
