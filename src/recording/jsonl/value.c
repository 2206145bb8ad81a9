#include "recording/jsonl/value.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

/* The most digits that print every short decimal as it is, without a tail of binary noise. */
#define DIGITS 15
#define REPLACEMENT "\xef\xbf\xbd"
#define TIME_STEP_NS 10000
#define TIME_STEPS_PER_S 1e5
#define LATEST_S 9e9 /* keeps sums of times within 64 bits */

json_t *jsonl_new(const char *type)
{
    return memory_check(json_pack("{s:s}", "type", type));
}

void jsonl_write(FILE *out, json_t *line)
{
    char *text = memory_check(
        json_dumps(line, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(DIGITS)));

    /* In one call, so that on an unbuffered stderr a command's output can't split it. */
    fprintf(out, "%s\n", text);
    free(text);
    json_decref(line);
}

json_t *jsonl_add_object(json_t *parent, const char *key)
{
    json_t *object = json_object_get(parent, key);

    if (!object) {
        object = memory_check(json_object());
        json_object_set_new_nocheck(parent, key, object);
    }
    return object;
}

json_t *jsonl_text(const char *bytes)
{
    if (!bytes)
        return json_null();
    char *text = text_utf8(bytes);
    json_t *value = json_string(text);

    free(text);
    return value;
}

json_t *jsonl_count(uint64_t count)
{
    return count <= INT64_MAX ? json_integer((json_int_t)count) : json_real((double)count);
}

json_t *jsonl_amount(double amount)
{
    if (amount == round(amount) && fabs(amount) < 0x1p63)
        return json_integer((json_int_t)amount);
    return isfinite(amount) ? json_real(amount) : json_null();
}

json_t *jsonl_ratio(double ratio)
{
    /* Adding zero turns -0 into 0. */
    double rounded = round(ratio * 1e6) / 1e6 + 0.0;

    return isfinite(rounded) ? json_real(rounded) : json_null();
}

json_t *jsonl_time(uint64_t ns)
{
    uint64_t steps = (ns + TIME_STEP_NS / 2) / TIME_STEP_NS;

    return json_real((double)steps / TIME_STEPS_PER_S);
}

bool jsonl_get_count(const struct node *value, uint64_t *count)
{
    *count = node_integer(value);
    if (node_is_integer(value) && node_integer(value) >= 0)
        return true;
    double number = node_number(value);

    *count = 0;
    if (!node_is_number(value))
        return !value || node_is_null(value);
    if (number < 0 || number > 0x1.00001p64) /* DIGITS may round the largest counts up */
        return false;
    *count = number < 0x1p64 ? (uint64_t)number : UINT64_MAX;
    return true;
}

bool jsonl_get_time(const struct node *value, uint64_t *ns)
{
    double seconds = node_number(value);

    *ns = 0;
    if (!node_is_number(value))
        return !value || node_is_null(value);
    if (seconds < 0 || seconds > LATEST_S)
        return false;
    *ns = (uint64_t)round(seconds * TIME_STEPS_PER_S) * TIME_STEP_NS;
    return true;
}

void jsonl_copy_text(char *bytes, size_t size, const char *text)
{
    memset(bytes, 0, size);
    for (size_t i = 0; text && *text && i + 1 < size; i++) {
        bool replaced = !strncmp(text, REPLACEMENT, strlen(REPLACEMENT));

        bytes[i] = (char)(replaced ? 0xff : *text);
        text += replaced ? strlen(REPLACEMENT) : 1;
    }
}

void jsonl_set_fields(json_t *object, const struct jsonl_field *fields, const void *record)
{
    for (; fields->key; fields++) {
        uint64_t count;

        memcpy(&count, (const char *)record + fields->offset, sizeof(count));
        json_object_set_new(object, fields->key, jsonl_count(count));
    }
}

void jsonl_get_fields(const struct node *object, const struct jsonl_field *fields, void *record)
{
    for (; fields->key; fields++) {
        uint64_t count;

        jsonl_get_count(node_get(object, fields->key), &count);
        memcpy((char *)record + fields->offset, &count, sizeof(count));
    }
}
