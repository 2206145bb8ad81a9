/* Inlined calls, from DWARF to a profile's stacks. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/memory.h"
#include "symbol/debug_names.h"
#include "symbol/function.h"
#include "workshop.h"

/* `unused` is so long that, moved to address 0, it would cover the code that is kept. */
static const char program[] =
    "#define INLINE static inline __attribute__((always_inline))\n"
    "#define TEN(x) x x x x x x x x x x\n"
    "volatile int sink;\n"
    "INLINE void inner(int n) { sink += n; if (__builtin_expect(sink == 7, 0)) sink = n * n; }\n"
    "INLINE void middle(int n) { while (n--) inner(n); sink = 1; }\n"
    "INLINE void ghost(int n) { TEN(TEN(sink += n;)) }\n"
    "void unused(int n) { TEN(ghost(n);) }\n"
    "int main(int n, char **words) { middle(n); sink = 2; inner(n); return sink; }\n";

static int setup(void **state)
{
    int error = workshop_enter(state);

    if (!error)
        workshop_write("p.c", program);
    return error;
}

/* For each byte of main, a line of the functions there, the innermost first. */
static char *list_calls(struct binary *binary)
{
    const struct symbol *main = workshop_symbol(binary, "main");
    struct inlined_call calls[BINARY_MAX_INLINED];
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    for (uint64_t address = main->address; address < main->address + main->size; address++) {
        size_t count = binary_inlined_at(binary, address, calls);

        for (size_t i = 0; i < count; i++) {
            fprintf(out, "%s ", calls[i].name);
            assert_string_equal(basename(calls[i].file), "p.c");
            assert_int_equal(calls[i].line, strcmp(calls[i].name, "inner") ? 5 : 4);
        }
        fputs("main\n", out);
    }
    fclose(out);
    return text;
}

static void agrees_with_llvm_at_every_byte(void **state)
{
    static const char *const builds[] = {"gcc -gdwarf-5 -gz", "gcc -gdwarf-4 -flto",
                                         "clang -gdwarf-5 -fuse-ld=lld"};

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
        workshop_run("%s -O2 p.c -o p", builds[i]);
        struct binary *binary = workshop_open("p");
        const struct symbol *main = workshop_symbol(binary, "main");

        workshop_run("seq %" PRIu64 " %" PRIu64 " | llvm-symbolizer -e p | "
                     "awk '/:[0-9]/ { next } /./ { printf \"%%s%%s\", gap, $0; gap = \" \"; next } "
                     "{ print \"\"; gap = \"\" }' >expected",
                     main->address, main->address + main->size - 1);
        char *expected = file_read("expected"), *found = list_calls(binary);

        assert_non_null(strstr(found, "inner middle main\n"));
        assert_memory_equal(found, expected, strlen(found) - 1);
        free(expected);
        free(found);
        binary_close(binary);
    }
}

static void calls_in_discarded_code_are_nowhere(void **state)
{
    static const char *const linkers[] = {"bfd", "gold", "lld"};

    (void)state;
    workshop_run("gcc -g -O2 -ffunction-sections -c p.c");
    for (size_t i = 0; i < ARRAY_SIZE(linkers); i++) {
        workshop_run("gcc -fuse-ld=%s -Wl,--gc-sections p.o -o p", linkers[i]);
        struct binary *binary = workshop_open("p");
        char *found = list_calls(binary);

        assert_non_null(strstr(found, "inner middle main\n"));
        assert_null(strstr(found, "ghost"));
        free(found);
        binary_close(binary);
    }
}

static void a_section_that_unpacks_to_an_absurd_size_is_not_read(void **state)
{
    const char *file;
    int line;

    (void)state;
    for (int megabytes = 1; megabytes <= 32; megabytes *= 32) {
        workshop_run("gcc -g p.c -o p && head -c %dM /dev/zero >zeros && "
                     "objcopy --add-section .debug_macro=zeros p && "
                     "objcopy --compress-debug-sections p",
                     megabytes);
        struct binary *binary = workshop_open("p");

        assert_int_equal(
            binary_source_line(binary, workshop_symbol(binary, "main")->address, &file, &line),
            megabytes == 1);
        binary_close(binary);
    }
}

static void inlined_namesakes_stay_apart(void **state)
{
    struct profile *profile = profile_new();
    const struct profile_binary *binary = profile_add_binary(profile, BINARY_FILE, "/p", "");
    const struct profile_function *real = profile_add_function(profile, binary, "next");
    struct inlined_call list = {"next", "/src/list.h", 3}, tree = {"next", "/src/tree.h", 9};
    const struct profile_function *first = function_of_inlined(profile, binary, &list);

    (void)state;
    assert_ptr_not_equal(first, real);
    assert_ptr_equal(function_of_inlined(profile, binary, &list), first);
    assert_string_equal(first->name, "next");
    assert_string_equal(function_of_inlined(profile, binary, &tree)->name, "next [tree.h:9]");
    assert_string_equal(first->name, "next [list.h:3]");
    assert_string_equal(real->name, "next");
    profile_free(profile);
}

static void the_deepest_stack_keeps_all_its_real_frames(void **state)
{
    struct inlined_call calls[BINARY_MAX_INLINED];
    const struct profile_stack *stack = NULL;
    size_t real = 0;

    (void)state;
    workshop_write("deep.c", "volatile int sink;\n"
                             "#define CALL(a, b) static inline void a(void) { b; }\n"
                             "CALL(f1, sink++) CALL(f2, f1()) CALL(f3, f2()) CALL(f4, f3())\n"
                             "CALL(f5, f4()) int main(void) { f5(); }\n");
    workshop_run("gcc -g -O2 deep.c -o p");
    struct binary *file = workshop_open("p");
    struct profile *profile = profile_new();
    const struct profile_binary *binary = profile_add_binary(profile, BINARY_FILE, "/p", "");
    uint64_t address = workshop_symbol(file, "main")->address;

    for (int tries = 0; binary_inlined_at(file, address, calls) != 5; tries++, address++)
        assert_true(tries < 32);
    for (int i = 0; i < PROFILE_MAX_DEPTH; i++)
        stack = profile_add_stack(
            profile, stack,
            profile_add_location(profile, profile_add_function(profile, binary, "main"), address,
                                 address));
    profile_add_sample(profile, profile_add_thread(profile, &(struct identity){0}), stack,
                       &(struct profile_weight){.samples = 1});
    struct profile *named =
        debug_names_apply(profile, &(struct debug_names_request){NULL, INLINING_ALL, binary, file});

    stack = named->samples.items[0]->stack;
    assert_in_range(stack->depth, 2 * PROFILE_MAX_DEPTH, PROFILE_MAX_SHOWN_DEPTH);
    for (; stack; stack = stack->caller)
        real += !stack->location->function->identity.inlined;
    assert_int_equal(real, PROFILE_MAX_DEPTH);
    profile_free(named);
    profile_free(profile);
    binary_close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_llvm_at_every_byte),
        cmocka_unit_test(calls_in_discarded_code_are_nowhere),
        cmocka_unit_test(a_section_that_unpacks_to_an_absurd_size_is_not_read),
        cmocka_unit_test(inlined_namesakes_stay_apart),
        cmocka_unit_test(the_deepest_stack_keeps_all_its_real_frames),
    };

    return cmocka_run_group_tests(tests, setup, workshop_leave);
}
