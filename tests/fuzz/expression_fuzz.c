/* The syntax of -M. Whatever parses must parse to the same once it is written out again. */
#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/expression/definitions.h"
#include "base/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static double length_of(const char *name, void *unused)
{
    (void)unused;
    return (double)strlen(name);
}

static struct expression *same_leaf(const struct expression *leaf, void *unused)
{
    (void)unused;
    return expression_copy(leaf);
}

static void check(const struct expression *expression)
{
    struct expression *folded = expression_rewrite(expression, same_leaf, NULL), *again;
    char *text = expression_print(folded);
    struct failure failure;
    int error = expression_parse(&again, text, &failure);

    assert(!error && expression_equal(folded, again));
    expression_evaluate(again, length_of, NULL);
    expression_free(folded);
    expression_free(again);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memory_printf("a=%.*s", (int)size, (const char *)data);
    struct definitions list = {0};
    struct failure failure;

    definitions_parse(&list, text, &failure);
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].expression)
            check(list.items[i].expression);
    definitions_release(&list);
    free(text);
    return 0;
}
