#include "pmu/syntax.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
#define SPACES " \t\r\n"
#define MAX_LIST_LENGTH 8192

struct parser {
    const char *text, *at;
    struct event_list *list;
    unsigned group;
    struct failure *failure;
};

static bool parse_digits(const char *text, int base, uint64_t *number)
{
    if (!*text || text[strspn(text, base == 16 ? "0123456789abcdefABCDEF" : "0123456789")])
        return false;
    errno = 0;
    *number = strtoull(text, NULL, base);
    return !errno;
}

bool event_number_parse(const char *text, uint64_t *number)
{
    if (!strncasecmp(text, "0x", 2))
        return parse_digits(text + 2, 16, number);
    return parse_digits(text, 10, number);
}

bool event_raw_parse(const char *name, uint64_t *code)
{
    if (tolower((unsigned char)name[0]) != 'r')
        return false;
    return parse_digits(name + (strncasecmp(name + 1, "0x", 2) ? 1 : 3), 16, code);
}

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

static int fail_expecting(struct parser *parser, const char *what)
{
    if (!peek(parser))
        return fail_usage(parser->failure, "bad event list '%.200s': expected %s at its end",
                          parser->text, what);
    if (strchr("*?[", *parser->at))
        return fail_usage(parser->failure,
                          "bad event list '%.200s': wildcards aren't supported; name each event, "
                          "as 'bpfpmu list' shows them",
                          parser->text);
    return fail_usage(parser->failure, "bad event list '%.200s': expected %s at '%.20s'",
                      parser->text, what, parser->at);
}

/* Appends the separator and the next word to `text`, which holds EVENT_TEXT_SIZE. */
static int append_word(struct parser *parser, char *text, const char *separator, const char *what)
{
    peek(parser);
    size_t length = strspn(parser->at, WORD_CHARACTERS);

    if (!length)
        return fail_expecting(parser, what);
    if (strlen(text) + strlen(separator) + length >= EVENT_TEXT_SIZE)
        return fail_usage(parser->failure, "an event is longer than %d characters, at '%.20s'",
                          EVENT_TEXT_SIZE - 1, parser->at);
    *(char *)mempcpy(stpcpy(text + strlen(text), separator), parser->at, length) = '\0';
    parser->at += length;
    return 0;
}

/* perf's h is another modifier than its H. */
static bool is_modifiers(const char *word)
{
    return !word[strspn(word, "ukpUKPgGHdD")];
}

int event_fail_modifier(const char *word, struct failure *failure)
{
    return fail_usage(failure,
                      "bad event modifier '%s': use u for user mode, k for the kernel, G for "
                      "guests, H for the host, D to pin it, or p for precise samples",
                      word);
}

static int add_modifiers(struct parser *parser, struct event_spec *spec, const char *word)
{
    size_t length = strlen(spec->modifiers);

    if (!is_modifiers(word) || length + strlen(word) >= sizeof(spec->modifiers))
        return event_fail_modifier(word, parser->failure);
    for (; *word; word++)
        spec->modifiers[length++] =
            (char)(strchr("ukpUKP", *word) ? tolower(*word) : toupper(*word));
    return 0;
}

/* They apply to the events from `first` on. */
static int parse_modifiers(struct parser *parser, size_t first)
{
    char word[EVENT_TEXT_SIZE] = "";
    int error = append_word(parser, word, "", "a modifier, such as u or k");

    for (size_t i = first; !error && i < parser->list->count; i++)
        error = add_modifiers(parser, &parser->list->specs[i], word);
    return error;
}

static int parse_term(struct parser *parser, struct event_spec *spec)
{
    size_t start = strlen(spec->body);
    int error = append_word(parser, spec->body, start ? "," : "", "a term, such as event=0x3c");

    if (error || !take(parser, '='))
        return error;
    if (strcasecmp(spec->body + start + !!start, "name") != 0)
        return append_word(parser, spec->body, "=", "a value");
    spec->body[start] = spec->label[0] = '\0';
    return append_word(parser, spec->label, "", "a name");
}

static int parse_pmu_event(struct parser *parser, struct event_spec *spec)
{
    do {
        int error = parse_term(parser, spec);
        if (error)
            return error;
    } while (take(parser, ','));
    if (!spec->body[0])
        return fail_expecting(parser, "a term besides the name");
    if (!take(parser, '/'))
        return fail_expecting(parser, "a closing '/'");
    if (take(parser, ':') || isalpha((unsigned char)peek(parser)))
        return parse_modifiers(parser, parser->list->count - 1);
    return 0;
}

static int parse_event(struct parser *parser)
{
    char first[EVENT_TEXT_SIZE] = "", second[EVENT_TEXT_SIZE] = "";

    if (parser->list->count == ARRAY_SIZE(parser->list->specs))
        return fail_usage(parser->failure, "too many events: -e takes at most %zu",
                          parser->list->count);
    struct event_spec *spec = &parser->list->specs[parser->list->count++];
    int error = append_word(parser, first, "", "an event's name");

    spec->group = parser->group;
    if (!error && take(parser, '/')) {
        spec->form = EVENT_OF_PMU;
        memcpy(spec->scope, first, sizeof(first));
        return parse_pmu_event(parser, spec);
    }
    if (!error && take(parser, ':'))
        error = append_word(parser, second, "", "a modifier or a tracepoint's name");
    if (error)
        return error;
    if (is_modifiers(second)) {
        memcpy(spec->body, first, sizeof(first));
        return add_modifiers(parser, spec, second);
    }
    spec->form = EVENT_TRACEPOINT;
    memcpy(spec->scope, first, sizeof(first));
    memcpy(spec->body, second, sizeof(second));
    return take(parser, ':') ? parse_modifiers(parser, parser->list->count - 1) : 0;
}

/* Whether there was at least one. */
static bool take_commas(struct parser *parser)
{
    bool taken = false;

    while (take(parser, ','))
        taken = true;
    return taken;
}

static int parse_group(struct parser *parser)
{
    size_t first = parser->list->count;

    do {
        int error = parse_event(parser);
        if (error)
            return error;
    } while (take_commas(parser) && peek(parser) != '}');
    if (!take(parser, '}'))
        return fail_expecting(parser, "a comma or a closing '}'");
    return take(parser, ':') ? parse_modifiers(parser, first) : 0;
}

int event_list_parse(struct event_list *list, const char *text, struct failure *failure)
{
    struct parser parser = {.text = text, .at = text, .list = list, .failure = failure};

    memset(list, 0, sizeof(*list));
    if (strnlen(text, MAX_LIST_LENGTH + 1) > MAX_LIST_LENGTH)
        return fail_usage(failure, "the event list is longer than %d characters", MAX_LIST_LENGTH);
    take_commas(&parser);
    do {
        int error = take(&parser, '{') ? parse_group(&parser) : parse_event(&parser);
        if (error)
            return error;
        parser.group++;
    } while (take_commas(&parser) && peek(&parser));
    return peek(&parser) ? fail_expecting(&parser, "a comma") : 0;
}
