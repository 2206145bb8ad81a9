#include "recording/jsonl/node.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

#include "base/memory.h"

#define SAFE_DIGITS 18 /* fit in 63 bits, whatever they are */

enum node_kind {
    NODE_NULL,
    NODE_FALSE,
    NODE_TRUE,
    NODE_INTEGER,
    NODE_REAL,
    NODE_TEXT,
    NODE_ARRAY,
    NODE_OBJECT,
};

struct node {
    const char *key;
    uint32_t key_mark; /* tells most keys apart without reading them */
    uint32_t kind : 4, count : 28;
    union {
        int64_t integer;
        const char *text; /* of a real too, as most are never asked for */
        const struct node *children;
    };
};

struct node_parser {
    char *at;
    const char *fault;
    /* A value waits on the stack until its array or object closes, and then moves to `closed`. */
    struct node *stack, *closed;
    size_t stack_count, closed_count, capacity;
};

struct node_parser *node_parser_new(void)
{
    return memory_new(1, sizeof(struct node_parser));
}

void node_parser_free(struct node_parser *parser)
{
    if (!parser)
        return;
    free(parser->stack);
    free(parser->closed);
    free(parser);
}

static uint32_t mark_of(const char *key, size_t length)
{
    return length ? length << 16 | (uint8_t)key[0] << 8 | (uint8_t)key[length - 1] : 0;
}

static bool expected(struct node_parser *parser, const char *fault)
{
    parser->fault = fault;
    return false;
}

/* Moves past white space, and past `wanted` if that comes next. */
static inline bool take(struct node_parser *parser, char wanted)
{
    while (*parser->at == ' ' || *parser->at == '\t' || *parser->at == '\r' || *parser->at == '\n')
        parser->at++;
    if (*parser->at != wanted)
        return false;
    parser->at++;
    return true;
}

/* Reads \uXXXX. 0 if that isn't there. */
static ucs4_t take_code_unit(struct node_parser *parser)
{
    char digits[5] = "";

    if (sscanf(strncpy((char[8]){0}, parser->at, 6), "\\u%4[0-9a-fA-F]", digits) != 1 || !digits[3])
        return 0;
    parser->at += 6;
    return strtoul(digits, NULL, 16);
}

/* Returns the bytes written to `out`, which are fewer than those read, or less than 1. */
static int unescape(struct node_parser *parser, char *out)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = parser->at[1] ? strchr(letters, parser->at[1]) : NULL;

    if (letter) {
        parser->at += 2;
        *out = meanings[letter - letters];
        return 1;
    }
    uint16_t units[2] = {take_code_unit(parser)};
    size_t count = 1;
    ucs4_t character;

    if (units[0] >= 0xd800 && units[0] < 0xdc00)
        units[count++] = take_code_unit(parser);
    if (!units[0] || u16_mbtoucr(&character, units, count) < 0)
        return 0;
    return u8_uctomb((uint8_t *)out, character, 4);
}

/* From after the opening quote. Returns the end of the text, or NULL. */
static inline char *parse_text(struct node_parser *parser)
{
    char *start = parser->at, *out = start;

    while ((signed char)*out >= ' ' && *out != '"' && *out != '\\')
        out++;
    bool is_plain = *out == '"';

    for (parser->at = out; *parser->at != '"';) {
        int length = (uint8_t)*parser->at >= ' ';

        if (*parser->at == '\\')
            length = unescape(parser, out);
        else if (length)
            *out = *parser->at++;
        if (length < 1)
            return expected(parser, "text is cut short, or has a bad character"), NULL;
        out += length;
    }
    if (!is_plain && u8_check((uint8_t *)start, out - start))
        return expected(parser, "text isn't UTF-8"), NULL;
    parser->at++;
    *out = '\0';
    return out;
}

static bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static bool skip_digits(struct node_parser *parser)
{
    const char *start = parser->at;

    while (is_digit(*parser->at))
        parser->at++;
    return parser->at > start || expected(parser, "a digit is missing");
}

static bool parse_real(struct node_parser *parser, struct node *node, const char *start)
{
    node->kind = NODE_REAL;
    node->text = start;
    if (*parser->at == '.' && (parser->at++, !skip_digits(parser)))
        return false;
    if (*parser->at == 'e' || *parser->at == 'E')
        parser->at += 1 + (parser->at[1] == '+' || parser->at[1] == '-');
    else if (parser->at - start <= SAFE_DIGITS)
        return true;
    else
        parser->at--;
    return skip_digits(parser) &&
           (isfinite(strtod(start, NULL)) || expected(parser, "a number is too large"));
}

static bool parse_number(struct node_parser *parser, struct node *node)
{
    char *start = parser->at, *digits = start + (*start == '-'), *end = digits;
    uint64_t size = 0;

    for (; is_digit(*end); end++)
        size = size * 10 + (*end - '0');
    if (end == digits || (*digits == '0' && end > digits + 1))
        return expected(parser, "a value is missing or misspelt");
    parser->at = end;
    if (*end == '.' || *end == 'e' || *end == 'E')
        return parse_real(parser, node, start);
    node->kind = NODE_INTEGER;
    node->integer = (int64_t)(*start == '-' ? -size : size);
    if (end - digits <= SAFE_DIGITS)
        return true;
    errno = 0;
    node->integer = strtoll(start, NULL, 10);
    return !errno || expected(parser, "a number is too large");
}

static bool parse_word(struct node_parser *parser, struct node *node, const char *word,
                       enum node_kind kind)
{
    if (strncmp(parser->at, word, strlen(word)) != 0)
        return expected(parser, "a value is missing or misspelt");
    parser->at += strlen(word);
    node->kind = kind;
    return true;
}

static bool parse_key(struct node_parser *parser, struct node *node)
{
    if (!take(parser, '"'))
        return expected(parser, "a key is missing");
    node->key = parser->at;
    const char *end = parse_text(parser);

    node->key_mark = end ? mark_of(node->key, end - node->key) : 0;
    return end && (take(parser, ':') || expected(parser, "':' is missing"));
}

static bool parse_value(struct node_parser *parser, struct node *node, int depth);

static bool parse_children(struct node_parser *parser, struct node *node, int depth, char closer)
{
    size_t first = parser->stack_count;

    if (depth == NODE_MAX_NESTING)
        return expected(parser, NULL);
    if (!take(parser, closer)) {
        do {
            struct node *child = &parser->stack[parser->stack_count++];

            if ((closer == '}' && !parse_key(parser, child)) ||
                !parse_value(parser, child, depth + 1))
                return false;
        } while (take(parser, ','));
        if (!take(parser, closer))
            return expected(parser, closer == '}' ? "'}' is missing" : "']' is missing");
    }
    node->kind = closer == '}' ? NODE_OBJECT : NODE_ARRAY;
    node->count = parser->stack_count - first;
    node->children = memcpy(parser->closed + parser->closed_count, parser->stack + first,
                            node->count * sizeof(*node));
    parser->closed_count += node->count;
    parser->stack_count = first;
    return true;
}

static bool parse_value(struct node_parser *parser, struct node *node, int depth)
{
    if (take(parser, '"')) {
        node->kind = NODE_TEXT;
        node->text = parser->at;
        return parse_text(parser);
    }
    switch (*parser->at) {
    case '{':
    case '[':
        return parse_children(parser, node, depth, *parser->at++ == '{' ? '}' : ']');
    case 't':
        return parse_word(parser, node, "true", NODE_TRUE);
    case 'f':
        return parse_word(parser, node, "false", NODE_FALSE);
    case 'n':
        return parse_word(parser, node, "null", NODE_NULL);
    default:
        return parse_number(parser, node);
    }
}

int node_parse(struct node_parser *parser, char *text, size_t length, const struct node **root,
               struct failure *failure)
{
    /* A value takes two bytes with its comma or its brackets, but for those that are left open. */
    size_t most = length / 2 + NODE_MAX_NESTING + 2;

    if (most > parser->capacity) {
        parser->capacity = most;
        parser->stack = memory_resize(parser->stack, most, sizeof(struct node));
        parser->closed = memory_resize(parser->closed, most, sizeof(struct node));
    }
    parser->at = text;
    parser->stack_count = 1;
    parser->closed_count = 0;
    *root = parser->stack;
    if (parse_value(parser, parser->stack, 0) &&
        ((take(parser, '\0') && parser->at == text + length + 1) ||
         expected(parser, "something follows its end")))
        return 0;
    *root = NULL;
    if (!parser->fault)
        return fail(failure, EINVAL, "it nests more than %d deep, the limit for a recording",
                    NODE_MAX_NESTING);
    return fail(failure, EINVAL, "it isn't a line of JSON: %s, at column %td", parser->fault,
                parser->at - text + 1);
}

static bool is(const struct node *node, enum node_kind kind)
{
    return node && node->kind == kind;
}

/* Of two equal keys, the later counts. */
const struct node *node_get(const struct node *object, const char *key)
{
    size_t count = node_key_count(object);
    uint32_t mark = count ? mark_of(key, strlen(key)) : 0;

    while (count--)
        if (object->children[count].key_mark == mark && !strcmp(object->children[count].key, key))
            return &object->children[count];
    return NULL;
}

size_t node_key_count(const struct node *object)
{
    return is(object, NODE_OBJECT) ? object->count : 0;
}

const struct node *node_at(const struct node *array, size_t index)
{
    return index < node_length(array) ? &array->children[index] : NULL;
}

size_t node_length(const struct node *array)
{
    return is(array, NODE_ARRAY) ? array->count : 0;
}

const char *node_text(const struct node *node)
{
    return is(node, NODE_TEXT) ? node->text : NULL;
}

int64_t node_integer(const struct node *node)
{
    return is(node, NODE_INTEGER) ? node->integer : 0;
}

double node_number(const struct node *node)
{
    return is(node, NODE_REAL) ? strtod(node->text, NULL) : (double)node_integer(node);
}

bool node_is_object(const struct node *node)
{
    return is(node, NODE_OBJECT);
}

bool node_is_array(const struct node *node)
{
    return is(node, NODE_ARRAY);
}

bool node_is_integer(const struct node *node)
{
    return is(node, NODE_INTEGER);
}

bool node_is_number(const struct node *node)
{
    return is(node, NODE_INTEGER) || is(node, NODE_REAL);
}

bool node_is_true(const struct node *node)
{
    return is(node, NODE_TRUE);
}

bool node_is_null(const struct node *node)
{
    return is(node, NODE_NULL);
}
