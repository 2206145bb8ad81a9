/* A line of a recording, parsed where it lies. jansson, which writes the lines, allocates for each
 * value and takes several times as long over them, and a day's recording has millions. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/failure.h"

#define NODE_MAX_NESTING 32

struct node;
struct node_parser;

struct node_parser *node_parser_new(void);
void node_parser_free(struct node_parser *parser);
/* `text` has a NUL at `length`, and is written over. The result points into it, and lasts until the
 * next call. */
int node_parse(struct node_parser *parser, char *text, size_t length, const struct node **root,
               struct failure *failure);

/* These take NULL or a value of another kind too, and then give NULL, 0 or false. */
const struct node *node_get(const struct node *object, const char *key);
size_t node_key_count(const struct node *object);
const struct node *node_at(const struct node *array, size_t index);
size_t node_length(const struct node *array);
const char *node_text(const struct node *node);
int64_t node_integer(const struct node *node);
double node_number(const struct node *node);
bool node_is_object(const struct node *node);
bool node_is_array(const struct node *node);
bool node_is_integer(const struct node *node);
bool node_is_number(const struct node *node);
bool node_is_true(const struct node *node);
bool node_is_null(const struct node *node);
