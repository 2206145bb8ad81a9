#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#undef fail /* base/failure.h has its own */

#include "analysis/profile_summary.h"
#include "base/memory.h"
#include "recording/jsonl/profile_lines.h"

static const struct profile_location *locate(struct profile *profile, const char *name,
                                             uint64_t offset)
{
    const struct profile_binary *binary =
        profile_add_binary(profile, BINARY_FILE, "/bin/x", "ab12");

    return profile_add_location(profile, profile_add_function(profile, binary, name), offset,
                                offset + 0x400000);
}

static const struct profile_thread *thread(struct profile *profile, int tid)
{
    return profile_add_thread(
        profile,
        &(struct identity){
            .thread_id = tid, .process_id = 1, .pid = 1, .tid = tid, .comm = "x", .cgroup = "/a"});
}

/* Each letter is a function, outermost first. */
static void add(struct profile *profile, int tid, const char *letters, struct profile_weight weight)
{
    const struct profile_stack *stack = NULL;

    for (; *letters; letters++)
        stack = profile_add_stack(profile, stack, locate(profile, (char[]){*letters, 0}, *letters));
    profile_add_sample(profile, thread(profile, tid), stack, &weight);
}

static char *to_text(struct profile *dictionary, const struct profile *profile)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    profile_lines_write(dictionary, profile, out);
    fclose(out);
    return text;
}

static int read_text(struct profile_reader *reader, const char *text, struct failure *failure)
{
    int error = 0;

    for (size_t length; !error && *text; text += length + 1) {
        length = strcspn(text, "\n");
        struct node_parser *parser = node_parser_new();
        char *copy = strndup(text, length);
        const struct node *line;

        assert_int_equal(node_parse(parser, copy, length, &line, failure), 0);
        assert_true(length < PROFILE_LINE_MAX);
        error = profile_reader_read(reader, node_text(node_get(line, "type")), line, failure);
        node_parser_free(parser);
        free(copy);
    }
    return error;
}

static void shares_follow_the_period_and_recursion_counts_once(void **state)
{
    struct profile *profile = profile_new();

    (void)state;
    add(profile, 1, "mrrr", (struct profile_weight){1, 300, 100, 200, {{0}}});
    add(profile, 2, "ml", (struct profile_weight){9, 100, 0, 0, {{0}}});
    struct function_summary summary = profile_summarize_functions(profile);

    assert_int_equal(summary.count, 3);
    assert_string_equal(summary.entries[0].function->name, "r");
    assert_true(summary.entries[0].share == 0.75 && summary.entries[0].inclusive_share == 0.75);
    assert_true(profile_weight_ipc(&summary.entries[0].self) == 2);
    assert_true(isnan(profile_weight_ipc(&summary.entries[1].self)));
    assert_true(summary.entries[2].share == 0 && summary.entries[2].inclusive_share == 1);
    free(summary.entries);
    profile_free(profile);
}

static bool is_second(const struct identity *who, void *context)
{
    (void)context;
    return who->tid == 2;
}

static void merging_filters_tasks_and_refuses_another_event(void **state)
{
    struct profile *part = profile_new(), *sum = profile_new();

    (void)state;
    part->setup = (struct profile_setup){.event = "cycles"};
    part->lost.incomplete = 3;
    add(part, 1, "ma", (struct profile_weight){1, 10, 0, 0, {{0}}});
    add(part, 2, "mb", (struct profile_weight){2, 20, 0, 0, {{0}}});
    assert_true(profile_merge(sum, part, is_second, NULL) &&
                profile_merge(sum, part, is_second, NULL));
    part->setup = (struct profile_setup){.event = "cpu-clock"};
    assert_false(profile_merge(sum, part, NULL, NULL));
    assert_int_equal(sum->samples.count, 1);
    assert_int_equal(sum->functions.count, 2);
    assert_int_equal(sum->samples.items[0]->weight.period, 40);
    assert_int_equal(sum->lost.incomplete, 6);
    profile_free(part);
    profile_free(sum);
}

static const struct profile_location *random_location(struct profile *profile, int variety)
{
    uint64_t place = random() % variety,
             address = 0xffffffff81000000 + place * (place % 2 ? 1 : 1 << 14);
    char name[16];

    snprintf(name, sizeof(name), "f\"\xff%d", (int)place / 7);
    if (place % 3)
        return locate(profile, name, place << (place % 5 ? 2 : 36));
    return profile_add_location(
        profile,
        profile_add_function(profile, profile_add_binary(profile, BINARY_KERNEL, "[kernel]", ""),
                             name),
        address, address);
}

static struct profile *random_profile(int variety)
{
    struct profile *profile = profile_new();

    profile->setup = (struct profile_setup){.event = "cycles", .frequency = 997, .branches = true};
    profile->lost.wrong_path = 1 + random() % 9;
    for (int i = 0; i < variety; i++) {
        const struct profile_thread *who = thread(profile, 1 + random() % 2);
        const struct profile_location *from = random_location(profile, variety),
                                      *to = random_location(profile, variety);
        const struct profile_stack *stack = NULL;

        for (int depth = 1 + random() % 4; depth--;)
            stack = profile_add_stack(profile, stack, random_location(profile, variety));
        profile_add_sample(
            profile, who, stack,
            &(struct profile_weight){1, 1000000 + random() % 1000000, random() % 500, 0, {{0}}});
        profile_add_branch(profile, who, from, to,
                           &(struct profile_outcomes){9, random() % 5, 4, random(), 9});
        if (profile_is_range(from, to))
            profile_add_range(profile, who, from, to, 1 + random() % 9);
    }
    return profile;
}

/* Merging the copy into the original must add nothing new, and double every count. */
static void assert_same(const struct profile *original, const struct profile *copy)
{
    struct profile *both = profile_new();

    profile_merge(both, original, NULL, NULL);
    assert_true(profile_merge(both, copy, NULL, NULL));
    assert_int_equal(both->samples.count, original->samples.count);
    assert_int_equal(both->branches.count, original->branches.count);
    assert_int_equal(both->ranges.count, original->ranges.count);
    assert_memory_equal(&copy->lost, &original->lost, sizeof(copy->lost));
    for (size_t i = 0; i < both->samples.count; i++) {
        const struct profile_weight *once = &original->samples.items[i]->weight,
                                    *twice = &both->samples.items[i]->weight;

        assert_int_equal(twice->samples, 2 * once->samples);
        assert_int_equal(twice->cycles, 2 * once->cycles);
        assert_in_range(twice->period, 2 * once->period - 5000, 2 * once->period + 5000);
    }
    for (size_t i = 0; i < both->branches.count; i++) {
        struct profile_outcomes twice = original->branches.items[i]->outcomes;

        profile_outcomes_add(&twice, &original->branches.items[i]->outcomes);
        assert_memory_equal(&both->branches.items[i]->outcomes, &twice, sizeof(twice));
    }
    for (size_t i = 0; i < both->ranges.count; i++)
        assert_int_equal(both->ranges.items[i]->count, 2 * original->ranges.items[i]->count);
    profile_free(both);
}

static void intervals_come_back_as_written_and_can_be_read_twice(void **state)
{
    struct profile *dictionary = profile_new();
    struct profile_reader *reader = profile_reader_new();
    struct failure failure;

    (void)state;
    srandom(1);
    for (int variety = 1; variety < 3000; variety *= 7) {
        struct profile *original = random_profile(variety);
        char *text = to_text(dictionary, original);

        for (int pass = 0; pass < 2; pass++) {
            assert_int_equal(read_text(reader, text, &failure), 0);
            struct profile *copy = profile_reader_take(reader);

            assert_same(original, copy);
            profile_free(copy);
        }
        free(text);
        profile_free(original);
    }
    assert_null(profile_reader_take(reader));
    profile_free(dictionary);
    profile_reader_free(reader);
}

static void long_names_are_cut_and_written_once(void **state)
{
    struct profile *profile = profile_new();
    struct profile *dictionary = profile_new();
    struct profile_reader *reader = profile_reader_new();
    struct failure failure;
    char name[2 * PROFILE_MAX_NAME] = "";

    (void)state;
    memset(name, '\1', PROFILE_MAX_NAME - 1);
    strcat(name, "\xc3\xa9 and more");
    for (int i = 0; i < 50; i++) {
        name[0] = 'A' + i;
        const struct profile_location *location = locate(profile, name, i);

        assert_int_equal(strlen(location->function->name), PROFILE_MAX_NAME - 1);
        profile_add_sample(profile, thread(profile, 1), profile_add_stack(profile, NULL, location),
                           &(struct profile_weight){1, 1, 0, 0, {{0}}});
    }
    char *first = to_text(dictionary, profile), *second = to_text(dictionary, profile);

    assert_int_equal(read_text(reader, first, &failure), 0);
    assert_in_range(strlen(second), 1, 500);
    free(first);
    free(second);
    profile_free(dictionary);
    profile_reader_free(reader);
    profile_free(profile);
}

static void damage_is_refused_by_its_key(void **state)
{
    static const struct {
        const char *line, *key;
    } cases[] = {
        {"'samples','thread':1,'stacks':[0],'counts':[1]", "thread"},
        {"'samples','thread':0,'stacks':[2],'counts':[1]", "stacks"},
        {"'samples','thread':0,'stacks':[0,1],'counts':[1]", "counts"},
        {"'samples','thread':0,'stacks':[0],'counts':[-1]", "counts"},
        {"'samples','thread':0,'stacks':[0],'counts':[1],'period':{'each':1,'unit':1,'more':[-2]}",
         "period"},
        {"'stacks','number':3,'frames':[0,0]", "number"},
        {"'stacks','number':2,'frames':[3,0]", "frames"},
        {"'stacks','number':2,'frames':[0]", "frames"},
        {"'locations','number':2,'binary':0,'offset':'12','address':'0x1','runs':[]", "offset"},
        {"'locations','number':2,'binary':0,'offset':'0x1','address':'0x1','runs':[[9,0]]", "runs"},
        {"'binary','number':1,'kind':'file','path':'x','build_id':'../x'", "build_id"},
        {"'branches','thread':0,'from':[0],'to':[1],'counts':[1],'mispredicts':[2]", "mispredicts"},
        {"'ranges','thread':0,'from':[1],'to':[-1],'counts':[1]", "to"},
    };
    struct profile *profile = profile_new();
    struct profile *dictionary = profile_new();

    (void)state;
    add(profile, 1, "ab", (struct profile_weight){1, 1, 0, 0, {{0}}});
    char *sound = to_text(dictionary, profile);

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct profile_reader *reader = profile_reader_new();
        char *text = memory_printf("%s{'type':%s}\n", sound, cases[i].line);
        struct failure failure;

        for (char *quote; (quote = strchr(text, '\''));)
            *quote = '"';
        assert_int_equal(read_text(reader, text, &failure), -EINVAL);
        assert_memory_equal(failure.message + 1, cases[i].key, strlen(cases[i].key));
        free(text);
        profile_reader_free(reader);
    }
    free(sound);
    profile_free(dictionary);
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shares_follow_the_period_and_recursion_counts_once),
        cmocka_unit_test(merging_filters_tasks_and_refuses_another_event),
        cmocka_unit_test(intervals_come_back_as_written_and_can_be_read_twice),
        cmocka_unit_test(long_names_are_cut_and_written_once),
        cmocka_unit_test(damage_is_refused_by_its_key),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
