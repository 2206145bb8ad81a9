#include "view/print/footnotes.h"

#include <stdlib.h>

#include "base/memory.h"
#include "recording/jsonl/value.h"
#include "view/print/table.h"

void footnotes_add_gap(struct footnotes *notes, const char *name, const char *reason)
{
    if (!reason)
        return;
    const char *earlier = json_string_value(json_object_get(notes->gaps, reason));
    char *names = earlier ? memory_printf("%s, %s", earlier, name) : memory_strdup(name);

    if (!notes->gaps)
        notes->gaps = memory_check(json_object());
    json_object_set_new_nocheck(notes->gaps, reason, jsonl_text(names));
    free(names);
}

void footnotes_print(struct footnotes *notes, FILE *out)
{
    const char *reason;
    json_t *names;

    for (const struct flag_name *flag = flag_names; flag < flag_names + FLAG_COUNT; flag++)
        if (notes->flags & flag->flag)
            table_print_note(out, "%c %s: %s", flag->mark, flag->name, flag->meaning);
    json_object_foreach(notes->gaps, reason, names)
        table_print_note(out, "Not measured: %s: %s", json_string_value(names), reason);
    json_decref(notes->gaps);
}
