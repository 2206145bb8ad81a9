/* The values of JSON Lines, in the forms that every line shares. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "recording/jsonl/node.h"

#define JSONL_VERSION 1

/* An object that starts with its "type". */
json_t *jsonl_new(const char *type);
/* Writes `line` as ASCII, and releases the object. The caller checks `out` for errors. */
void jsonl_write(FILE *out, json_t *line);
/* The object under `key`, made if absent. */
json_t *jsonl_add_object(json_t *parent, const char *key);

/* Any bytes; NULL is null. */
json_t *jsonl_text(const char *bytes);
/* An integer, but from 2^63, which many parsers refuse, a real. */
json_t *jsonl_count(uint64_t count);
/* An integer if the amount is whole. */
json_t *jsonl_amount(double amount);
/* Six decimals. */
json_t *jsonl_ratio(double ratio);
/* From ns since 1970 to seconds, in steps of 10 us. */
json_t *jsonl_time(uint64_t ns);

/* Each takes NULL and null as 0, and returns false for what isn't a number in range. */
bool jsonl_get_count(const struct node *value, uint64_t *count);
bool jsonl_get_time(const struct node *value, uint64_t *ns);
/* Undoes jsonl_text for a field of fixed size: to fit, U+FFFD goes back to one bad byte. */
void jsonl_copy_text(char *bytes, size_t size, const char *text);

/* A uint64_t member whose key is its name. A list of fields ends with a NULL key. */
struct jsonl_field {
    const char *key;
    size_t offset;
};

/* clang-format off */
#define JSONL_FIELD(type, member) {#member, offsetof(type, member)}
/* clang-format on */

void jsonl_set_fields(json_t *object, const struct jsonl_field *fields, const void *record);
/* What isn't a count reads as 0. */
void jsonl_get_fields(const struct node *object, const struct jsonl_field *fields, void *record);
