/* The syntax of -e. Whatever parses must parse to the same events once it is written out again. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/name_list.h"
#include "pmu/syntax.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char *write_spec(const struct event_spec *spec)
{
    const char *colon = spec->modifiers[0] ? ":" : "";

    if (spec->form == EVENT_OF_PMU)
        return memory_printf("%s/%s%s%s%s/%s", spec->scope, spec->label[0] ? "name=" : "",
                             spec->label, spec->label[0] ? "," : "", spec->body, spec->modifiers);
    return memory_printf("%s%s%s%s%s", spec->scope, spec->scope[0] ? ":" : "", spec->body, colon,
                         spec->modifiers);
}

static void check_spec(const struct event_spec *spec)
{
    static struct event_list again;
    struct names known = {0};
    struct failure failure;
    char *text = write_spec(spec);
    uint64_t code;

    assert(!event_list_parse(&again, text, &failure) && again.count == 1);
    assert(again.specs->form == spec->form && !strcmp(again.specs->scope, spec->scope));
    assert(!strcmp(again.specs->body, spec->body) && !strcmp(again.specs->label, spec->label));
    assert(!strcmp(again.specs->modifiers, spec->modifiers));
    event_raw_parse(spec->body, &code);
    names_add(&known, "cycles");
    free(names_suggest(&known, spec->body, "none is near"));
    names_release(&known);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct event_list list;
    char *text = memory_check(strndup((const char *)data, size));
    struct failure failure = {0};

    if (event_list_parse(&list, text, &failure))
        assert(failure.usage && failure.message[0]);
    else
        for (size_t i = 0; i < list.count; i++)
            check_spec(&list.specs[i]);
    free(text);
    return 0;
}
