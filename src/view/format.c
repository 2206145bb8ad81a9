#include "view/format.h"

#include "base/memory.h"
#include "base/text.h"
#include "view/export/writers.h"
#include "view/print/printer_internal.h"
#include "view/print/records.h"

static const struct format formats[] = {
    {"table", printer_write_table, .for_people = true},
    {"json", printer_write_json, records_write_json, .has_context = true},
    {"csv", printer_write_csv, records_write_csv, .one_table = true},
    {"folded", .export = folded_write, .needs = EXPORT_SAMPLES},
    {"pprof", .export = pprof_write, .needs = EXPORT_SAMPLES},
    {"bolt", .export = bolt_write, .prepare = feedback_load, .needs = EXPORT_BRANCHES},
    {"profgen", .export = profgen_write, .prepare = feedback_load, .needs = EXPORT_BRANCHES},
    {"html", .export = html_write, .needs = EXPORT_ROWS},
};

const struct format *format_find(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        if (text_is_word(name, formats[i].name))
            return &formats[i];
    return NULL;
}

char *format_names(bool exports, const char *before_last)
{
    const char *last = NULL;
    char *names = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (exports != (formats[i].export != NULL))
            continue;
        if (last)
            text_append(&names, ", ", "%s", last);
        last = formats[i].name;
    }
    text_append(&names, before_last, "%s", last);
    return names;
}
