#include "base/expression/expression.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/text.h"

const struct expression_spelling expression_spellings[EXPRESSION_KINDS] = {
    [EXPRESSION_HAS_EVENT] = {"has_event", 0},
    [EXPRESSION_SOURCE_COUNT] = {"source_count", 0},
    [EXPRESSION_IS_CPU] = {"strcmp_cpuid_str", 0},
    [EXPRESSION_MIN] = {"min", 0},
    [EXPRESSION_MAX] = {"max", 0},
    [EXPRESSION_RATIO] = {"d_ratio", 0},
    [EXPRESSION_OR] = {"|", 1},
    [EXPRESSION_XOR] = {"^", 2},
    [EXPRESSION_AND] = {"&", 3},
    [EXPRESSION_LESS] = {"<", 4},
    [EXPRESSION_GREATER] = {">", 4},
    [EXPRESSION_ADD] = {"+", 5},
    [EXPRESSION_SUBTRACT] = {"-", 5},
    [EXPRESSION_MULTIPLY] = {"*", 6},
    [EXPRESSION_DIVIDE] = {"/", 6},
    [EXPRESSION_REMAINDER] = {"%", 6},
};

struct expression *expression_leaf(enum expression_kind kind, const char *name)
{
    struct expression *leaf = memory_new(1, sizeof(*leaf));

    *leaf = (struct expression){.kind = kind, .name = memory_strdup(name), .depth = 1, .size = 1};
    return leaf;
}

struct expression *expression_number(double number)
{
    struct expression *leaf = expression_leaf(EXPRESSION_NUMBER, NULL);

    leaf->number = number;
    return leaf;
}

struct expression *expression_join(enum expression_kind kind, struct expression *first,
                                   struct expression *second, struct expression *third)
{
    struct expression *node = expression_leaf(kind, NULL);
    struct expression *operands[] = {first, second, third};

    for (size_t i = 0; i < ARRAY_SIZE(operands); i++) {
        node->operands[i] = operands[i];
        node->size += operands[i] ? operands[i]->size : 0;
        node->depth = MAX(node->depth, operands[i] ? operands[i]->depth + 1 : 0);
    }
    if (first && second && (third || kind != EXPRESSION_IF) &&
        node->depth <= EXPRESSION_MAX_DEPTH && node->size <= EXPRESSION_MAX_SIZE)
        return node;
    expression_free(node);
    return NULL;
}

struct expression *expression_copy(const struct expression *expression)
{
    if (!expression)
        return NULL;
    struct expression *copy = memory_new(1, sizeof(*copy));

    *copy = *expression;
    copy->name = memory_strdup(expression->name);
    for (size_t i = 0; i < ARRAY_SIZE(copy->operands); i++)
        copy->operands[i] = expression_copy(expression->operands[i]);
    return copy;
}

void expression_free(struct expression *expression)
{
    if (!expression)
        return;
    for (size_t i = 0; i < ARRAY_SIZE(expression->operands); i++)
        expression_free(expression->operands[i]);
    free(expression->name);
    free(expression);
}

bool expression_equal(const struct expression *a, const struct expression *b)
{
    if (!a || !b)
        return a == b;
    for (size_t i = 0; i < ARRAY_SIZE(a->operands); i++)
        if (!expression_equal(a->operands[i], b->operands[i]))
            return false;
    return a->kind == b->kind && a->number == b->number && text_equal(a->name, b->name);
}

static double apply(enum expression_kind kind, double left, double right)
{
    if (isnan(left) || isnan(right))
        return NAN;
    switch (kind) {
    case EXPRESSION_MIN:
        return fmin(left, right);
    case EXPRESSION_MAX:
        return fmax(left, right);
    case EXPRESSION_RATIO:
        return right != 0 ? left / right : 0;
    case EXPRESSION_OR:
        return left != 0 || right != 0;
    case EXPRESSION_XOR:
        return (left != 0) != (right != 0);
    case EXPRESSION_AND:
        return left != 0 && right != 0;
    case EXPRESSION_LESS:
        return left < right;
    case EXPRESSION_GREATER:
        return left > right;
    case EXPRESSION_ADD:
        return left + right;
    case EXPRESSION_SUBTRACT:
        return left - right;
    case EXPRESSION_MULTIPLY:
        return left * right;
    case EXPRESSION_DIVIDE:
        return right != 0 ? left / right : NAN;
    default:
        return fmod(left, right);
    }
}

static struct expression *fold(enum expression_kind kind, struct expression *left,
                               struct expression *right)
{
    if (right && left->kind == EXPRESSION_NUMBER && right->kind == EXPRESSION_NUMBER) {
        double result = apply(kind, left->number, right->number);

        /* Infinity and NaN have no spelling. */
        if (isfinite(result)) {
            left->number = result;
            expression_free(right);
            return left;
        }
    }
    return expression_join(kind, left, right, NULL);
}

struct expression *expression_rewrite(const struct expression *expression,
                                      expression_replacer replace, void *context)
{
    struct expression *const *operands = expression->operands;

    if (!operands[0])
        return expression->name ? replace(expression, context) : expression_copy(expression);
    struct expression *first = expression_rewrite(operands[0], replace, context);

    if (!first)
        return NULL;
    if (expression->kind == EXPRESSION_IF && first->kind == EXPRESSION_NUMBER) {
        const struct expression *taken = operands[first->number != 0 ? 1 : 2];

        expression_free(first);
        return expression_rewrite(taken, replace, context);
    }
    struct expression *second = expression_rewrite(operands[1], replace, context);

    if (expression->kind != EXPRESSION_IF)
        return fold(expression->kind, first, second);
    return expression_join(EXPRESSION_IF, first, second,
                           second ? expression_rewrite(operands[2], replace, context) : NULL);
}

const struct expression *expression_find(const struct expression *expression,
                                         bool (*test)(const char *name, const void *context),
                                         const void *context)
{
    const struct expression *found = NULL;

    if (expression->name)
        return test(expression->name, context) ? expression : NULL;
    for (size_t i = 0; !found && i < ARRAY_SIZE(expression->operands); i++)
        if (expression->operands[i])
            found = expression_find(expression->operands[i], test, context);
    return found;
}

double expression_evaluate(const struct expression *expression, expression_lookup lookup,
                           void *context)
{
    struct expression *const *operands = expression->operands;

    if (expression->kind == EXPRESSION_NUMBER)
        return expression->number;
    if (!operands[0])
        return expression->kind == EXPRESSION_NAME ? lookup(expression->name, context) : NAN;
    double first = expression_evaluate(operands[0], lookup, context);

    if (expression->kind != EXPRESSION_IF)
        return apply(expression->kind, first, expression_evaluate(operands[1], lookup, context));
    return isnan(first) ? NAN : expression_evaluate(operands[first != 0 ? 1 : 2], lookup, context);
}
