/* From text to an expression. */
#include "base/expression/expression.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define SPACES " \t\r\n"
#define MAX_NAME_LENGTH 300

struct parser {
    const char *text, *at;
    unsigned nesting;
    bool failed;
    struct failure *failure;
};

static struct expression *parse_choice(struct parser *parser);

static char peek(struct parser *parser)
{
    parser->at += strspn(parser->at, SPACES);
    return *parser->at;
}

static bool take(struct parser *parser, char character)
{
    if (peek(parser) != character)
        return false;
    parser->at++;
    return true;
}

/* Only the first complaint counts. Returns NULL. */
static struct expression *complain(struct parser *parser, const char *cause)
{
    bool at_end = !peek(parser);

    if (!parser->failed)
        failure_format(parser->failure, true, "%s at position %td, %s%.20s%s", cause,
                       parser->at - parser->text + 1, at_end ? "the end" : "before '", parser->at,
                       at_end ? "" : "'");
    parser->failed = true;
    return NULL;
}

static struct expression *join(struct parser *parser, enum expression_kind kind,
                               struct expression *first, struct expression *second,
                               struct expression *third)
{
    return expression_join(kind, first, second, third)
               ?: complain(parser, "it gets too long or too deep");
}

/* Between a PMU's two '@', an equals sign needs no backslash. */
static size_t word_length(const char *text)
{
    const char *end = text;
    bool in_terms = false;

    while (isalnum((unsigned char)*end) || (*end && strchr(in_terms ? "_.:@?=" : "_.:@?", *end)) ||
           (*end == '\\' && end[1])) {
        in_terms ^= *end == '@';
        end += *end == '\\' ? 2 : 1;
    }
    return end - text;
}

static bool take_word(struct parser *parser, const char *word)
{
    size_t length = strlen(word);

    if (!peek(parser) || word_length(parser->at) != length ||
        strncasecmp(parser->at, word, length) != 0)
        return false;
    parser->at += length;
    return true;
}

static struct expression *parse_name(struct parser *parser, enum expression_kind kind)
{
    char name[MAX_NAME_LENGTH + 1];
    size_t length = 0;

    peek(parser);
    const char *end = parser->at + word_length(parser->at);

    if (end == parser->at)
        return complain(parser, kind == EXPRESSION_NAME ? "expected a number, a name or '('"
                                                        : "expected a name");
    for (const char *at = parser->at; at < end; at++) {
        if (length == MAX_NAME_LENGTH)
            return complain(parser, "a name is too long");
        name[length++] = (char)(*at == '\\' ? *++at : *at == '@' ? '/' : *at);
    }
    name[length] = '\0';
    struct expression *leaf = expression_leaf(kind, name);

    leaf->position = parser->at - parser->text + 1;
    parser->at = end;
    return leaf;
}

/* Passes `inner` on if the bracket follows. */
static struct expression *close_bracket(struct parser *parser, struct expression *inner)
{
    if (inner && take(parser, ')'))
        return inner;
    expression_free(inner);
    return complain(parser, "expected an operator or ')'");
}

static struct expression *parse_call(struct parser *parser, enum expression_kind kind)
{
    if (!take(parser, '('))
        return complain(parser, "expected '('");
    if (kind < EXPRESSION_MIN)
        return close_bracket(parser, parse_name(parser, kind));
    struct expression *first = parse_choice(parser);
    struct expression *second = first && take(parser, ',')
                                    ? parse_choice(parser)
                                    : complain(parser, "expected ',' and a second argument");

    return close_bracket(parser, join(parser, kind, first, second, NULL));
}

static struct expression *parse_plain_operand(struct parser *parser)
{
    char *end;

    if (take(parser, '('))
        return close_bracket(parser, parse_choice(parser));
    if (take(parser, '#'))
        return parse_name(parser, EXPRESSION_CONSTANT);
    for (enum expression_kind kind = EXPRESSION_HAS_EVENT; kind <= EXPRESSION_RATIO; kind++)
        if (take_word(parser, expression_spellings[kind].text))
            return parse_call(parser, kind);
    double number = strtod(parser->at, &end);

    /* A name can begin with digits too. */
    if (!(isdigit((unsigned char)*parser->at) || *parser->at == '.') || word_length(end))
        return parse_name(parser, EXPRESSION_NAME);
    if (!isfinite(number))
        return complain(parser, "a number is too large");
    parser->at = end;
    return expression_number(number);
}

static struct expression *parse_operand(struct parser *parser)
{
    bool negative = false;

    while (take(parser, '-'))
        negative = !negative;
    struct expression *operand = parse_plain_operand(parser);

    if (!operand || !negative)
        return operand;
    if (operand->kind != EXPRESSION_NUMBER)
        return join(parser, EXPRESSION_SUBTRACT, expression_number(0), operand, NULL);
    operand->number = -operand->number;
    return operand;
}

/* EXPRESSION_KINDS if no operator of at least that rank comes next. */
static enum expression_kind take_operator(struct parser *parser, unsigned rank)
{
    for (enum expression_kind kind = EXPRESSION_OR; kind <= EXPRESSION_REMAINDER; kind++)
        if (expression_spellings[kind].rank >= rank &&
            take(parser, expression_spellings[kind].text[0]))
            return kind;
    return EXPRESSION_KINDS;
}

static struct expression *parse_operators(struct parser *parser, unsigned rank)
{
    struct expression *left = parse_operand(parser);
    enum expression_kind kind;

    while (left && (kind = take_operator(parser, rank)) != EXPRESSION_KINDS)
        left = join(parser, kind, left,
                    parse_operators(parser, expression_spellings[kind].rank + 1), NULL);
    return left;
}

/* VALUE, or VALUE if CONDITION else CHOICE. */
static struct expression *parse_choice(struct parser *parser)
{
    if (parser->nesting > EXPRESSION_MAX_DEPTH)
        return complain(parser, "it gets too deep");
    parser->nesting++;
    struct expression *value = parse_operators(parser, 1);

    if (value && take_word(parser, "if")) {
        struct expression *condition = parse_operators(parser, 1);
        struct expression *otherwise = condition && take_word(parser, "else")
                                           ? parse_choice(parser)
                                           : complain(parser, "expected an operator or 'else'");

        value = join(parser, EXPRESSION_IF, condition, value, otherwise);
    }
    parser->nesting--;
    return value;
}

int expression_parse(struct expression **expression, const char *text, struct failure *failure)
{
    struct parser parser = {.text = text, .at = text, .failure = failure};

    *expression = parse_choice(&parser);
    if (*expression && peek(&parser)) {
        expression_free(*expression);
        *expression = complain(&parser, "expected an operator");
    }
    return *expression ? 0 : -EINVAL;
}
