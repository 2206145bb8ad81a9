#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <libiberty/hashtab.h>
#include <stdlib.h>
#include <string.h>
#include <unictype.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/memory.h"

/* The longest spelling of one byte is \x1b. */
#define MAX_GROWTH 4

static bool steers_terminal(ucs4_t character)
{
    return !uc_is_print(character) || uc_is_property_bidi_control(character);
}

static char *recode(const char *bytes, bool escape)
{
    size_t left = strlen(bytes);
    char *text = memory_new(left + 1, MAX_GROWTH);
    char *out = text;

    while (left) {
        ucs4_t character;
        int length = u8_mbtouc(&character, (const uint8_t *)bytes, left);

        if (escape && steers_terminal(character))
            out += sprintf(out, character < 0x100 ? "\\x%02x" : "\\u%04x", character);
        else
            out += u8_uctomb((uint8_t *)out, character, MAX_GROWTH);
        bytes += length;
        left -= length;
    }
    return text;
}

char *text_utf8(const char *bytes)
{
    return recode(bytes, false);
}

char *text_for_terminal(const char *bytes)
{
    return recode(bytes, true);
}

size_t text_width(const char *text)
{
    return u8_strwidth((const uint8_t *)text, "UTF-8");
}

bool text_equal(const char *a, const char *b)
{
    return a == b || (a && b && !strcmp(a, b));
}

struct htab *text_pool_new(void)
{
    return htab_create_alloc(16, htab_hash_string, htab_eq_string, free, memory_new, free);
}

const char *text_pool_keep(struct htab *pool, const char *text)
{
    if (!text)
        return NULL;
    void **slot = htab_find_slot(pool, text, INSERT);

    if (!*slot)
        *slot = memory_strdup(text);
    return *slot;
}

char *text_trim(char *text)
{
    size_t length = strlen(text);

    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

char *text_next_item(char **list)
{
    for (char *item; (item = strsep(list, ","));) {
        item = text_trim(item);
        if (*item)
            return item;
    }
    return NULL;
}

bool text_to_number(const char *text, uint64_t max, uint64_t *number)
{
    static const char spaces[] = " \t\r\n";
    char *end;

    text += strspn(text, spaces);
    if (!isdigit((unsigned char)*text))
        return false;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return !errno && *number <= max && !end[strspn(end, spaces)];
}

bool text_is_word(const char *text, const char *word)
{
    size_t length = strlen(word);

    text += strspn(text, " \t");
    return !strncasecmp(text, word, length) && !text[length + strspn(text + length, " \t\r\n")];
}

void text_append(char **list, const char *separator, const char *format, ...)
{
    char *item = memory_printf_arguments(format);
    char *longer = memory_printf("%s%s%s", *list ?: "", *list ? separator : "", item);

    free(item);
    free(*list);
    *list = longer;
}
