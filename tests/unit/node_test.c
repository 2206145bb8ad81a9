#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "recording/jsonl/node.h"

static const char *const seeds[] = {
    "{\"type\":\"row\",\"time\":1798778367.45591,\"pid\":-1,\"a\":[0,-0,1e3,2.5E-2,[],{}],\"a\":7}",
    " { \"comm\" : \"\\u00e9\\ud83d\\ude00\\n\\\"\\\\\\/\xc3\xa9\" ,\t\"\":[true,false,null] }\r",
    "[9223372036854775807,-9223372036854775808,1.8446744073709552e19,1e308,123456789012345678.5]",
};

static void assert_same(const struct node *node, json_t *json)
{
    const char *key;
    json_t *value;

    assert_int_equal(node_is_object(node), json_is_object(json));
    assert_int_equal(node_is_array(node), json_is_array(json));
    assert_int_equal(node_is_integer(node), json_is_integer(json));
    assert_int_equal(node_is_number(node), json_is_number(json));
    assert_int_equal(node_is_true(node), json_is_true(json));
    assert_int_equal(node_is_null(node), json_is_null(json));
    assert_int_equal(node_integer(node), json_integer_value(json));
    assert_true(node_number(node) == json_number_value(json));
    assert_string_equal(node_text(node) ?: "no text", json_string_value(json) ?: "no text");
    assert_int_equal(node_length(node), json_array_size(json));
    for (size_t i = 0; i < node_length(node); i++)
        assert_same(node_at(node, i), json_array_get(json, i));
    json_object_foreach(json, key, value) assert_same(node_get(node, key), value);
}

/* Returns whether it is JSON. */
static bool agrees_with_jansson(struct node_parser *parser, const char *text)
{
    json_t *json = json_loads(text, JSON_DECODE_ANY, NULL);
    char *copy = memory_strdup(text);
    const struct node *root;
    struct failure failure;
    bool is_json = !node_parse(parser, copy, strlen(copy), &root, &failure);

    if (is_json != !!json)
        print_error("only one parser takes %s\n", text);
    assert_int_equal(is_json, !!json);
    if (is_json)
        assert_same(root, json);
    json_decref(json);
    free(copy);
    return is_json;
}

static void damaged_lines_are_read_as_jansson_reads_them(void **state)
{
    static const char letters[] = "{}[]\",:\\u0d89e.-+ \x01\xc3\xff";
    struct node_parser *parser = node_parser_new();
    unsigned seed = 1, taken = 0;

    (void)state;
    for (unsigned round = 0; round < 30000; round++) {
        char *text = memory_strdup(seeds[round % ARRAY_SIZE(seeds)]);

        for (unsigned changes = round % 4; changes--;) {
            char *at = text + rand_r(&seed) % strlen(text);

            if (rand_r(&seed) % 3)
                *at = letters[rand_r(&seed) % strlen(letters)];
            else
                memmove(at, at + 1, strlen(at));
        }
        taken += agrees_with_jansson(parser, text);
        text[rand_r(&seed) % strlen(text)] = '\0';
        agrees_with_jansson(parser, text);
        free(text);
    }
    assert_in_range(taken, 8000, 20000);
    node_parser_free(parser);
}

static void a_nul_does_not_end_a_line(void **state)
{
    struct node_parser *parser = node_parser_new();
    char text[] = "{}\0junk";
    const struct node *root;
    struct failure failure;

    (void)state;
    assert_int_equal(node_parse(parser, text, sizeof(text) - 1, &root, &failure), -EINVAL);
    node_parser_free(parser);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_lines_are_read_as_jansson_reads_them),
        cmocka_unit_test(a_nul_does_not_end_a_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
