/* The strings of an identity, which rows, sampled threads and neighbours all spell alike. */
#pragma once

#include "model/identity.h"
#include "recording/jsonl/value.h"

/* Writes the strings that a row summed by `keys` has; with `keys` of 0, every known string. */
void identity_strings_to_json(json_t *line, const struct identity *who, unsigned keys);
/* Borrows the strings from `line`. Returns the first key whose value isn't text, or NULL. */
const char *identity_strings_from_json(const json_t *line, struct identity *who);
