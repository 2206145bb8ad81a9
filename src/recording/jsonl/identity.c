/* The strings of an identity, which rows, sampled threads and neighbours all spell alike. */
#include "recording/jsonl/lines.h"

void identity_strings_to_json(json_t *line, const struct identity *who, unsigned keys)
{
    identity_for_each_string(string) {
        const char *text = identity_get(who, string);

        if (text ? !keys || keys & string->keys : keys & string->null_keys)
            json_object_set_new(line, string->name, jsonl_text(text));
    }
}

const char *identity_strings_from_json(const struct node *line, struct identity *who)
{
    const char *bad_key = NULL;

    identity_for_each_string(string) {
        const struct node *value = node_get(line, string->name);

        if (!bad_key && value && !node_is_null(value) && !node_text(value))
            bad_key = string->name;
        identity_set(who, string, node_text(value));
    }
    return bad_key;
}
