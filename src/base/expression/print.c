/* From an expression to text. */
#include "base/expression/expression.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static bool could_be_misread(const char *name)
{
    for (enum expression_kind kind = EXPRESSION_HAS_EVENT; kind <= EXPRESSION_RATIO; kind++)
        if (!strcasecmp(name, expression_spellings[kind].text))
            return true;
    return isdigit((unsigned char)*name) || *name == '.';
}

static void print_name(FILE *out, const char *name)
{
    for (const char *at = name; *at; at++) {
        if (!(isalnum((unsigned char)*at) || strchr("_.:/", *at)) ||
            (at == name && could_be_misread(name)))
            fputc('\\', out);
        fputc(*at == '/' ? '@' : *at, out);
    }
}

/* In brackets if it binds looser than `least_rank`. */
static void print(FILE *out, const struct expression *node, unsigned least_rank)
{
    const struct expression_spelling *spelling = &expression_spellings[node->kind];
    struct expression *const *operands = node->operands;
    bool is_infix = spelling->rank || node->kind == EXPRESSION_IF;
    bool in_brackets = is_infix ? spelling->rank < least_rank : spelling->text != NULL;

    if (in_brackets)
        fprintf(out, "%s(", is_infix ? "" : spelling->text);
    if (node->kind == EXPRESSION_NUMBER) {
        fprintf(out, "%.17g", node->number);
    } else if (node->name) {
        fputs(node->kind == EXPRESSION_CONSTANT ? "#" : "", out);
        print_name(out, node->name);
    } else if (node->kind == EXPRESSION_IF) {
        print(out, operands[1], 1);
        fputs(" if ", out);
        print(out, operands[0], 1);
        fputs(" else ", out);
        print(out, operands[2], 0);
    } else {
        print(out, operands[0], spelling->rank);
        fprintf(out, "%s%s ", is_infix ? " " : ",", is_infix ? spelling->text : "");
        print(out, operands[1], is_infix ? spelling->rank + 1 : 0);
    }
    if (in_brackets)
        fputc(')', out);
}

char *expression_print(const struct expression *expression)
{
    char *text;
    size_t size;
    FILE *out = memory_check(open_memstream(&text, &size));

    print(out, expression, 0);
    fclose(out);
    return memory_check(text);
}
