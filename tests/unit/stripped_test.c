/* What is known of a stripped file: where its functions are, and its MiniDebugInfo. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "workshop.h"

#define FOREIGN "clang -funwind-tables -shared -fPIC -nostdlib -fuse-ld=lld --target="

static const char program[] = "int puts(const char *);\n"
                              "static void done(int *n) { puts(\"done\"); }\n"
                              "static int first(int n) { return puts(\"1\") + n; }\n"
                              "static int second(int n) {\n"
                              "    __attribute__((cleanup(done))) int kept = n;\n"
                              "    return first(kept) * puts(\"2\"); }\n"
                              "int main(int n, char **words) { return second(n); }\n";

static int setup(void **state)
{
    int error = workshop_enter(state);

    if (!error)
        workshop_write("p.c", program);
    return error;
}

static void assert_nameless(struct binary *stripped, const struct symbol *real)
{
    const struct symbol *found = binary_symbol_at(stripped, real->address + real->size - 1);
    char name[64];

    snprintf(name, sizeof(name), "[unknown 0x%" PRIx64 "]", real->address);
    assert_non_null(found);
    assert_string_equal(found->name, name);
    assert_int_equal(found->size, real->size);
    assert_ptr_equal(binary_symbol_at(stripped, real->address), found);
    assert_ptr_not_equal(binary_symbol_at(stripped, real->address + real->size), found);
}

/* With -fexceptions, the entry of `second` names a personality routine before its encoding. */
static void nameless_functions_have_the_bounds_of_their_lost_symbols(void **state)
{
    static const char *const builds[] = {
        "gcc -pie -fPIE -fexceptions",
        "gcc -no-pie -fno-pie -fexceptions",
        FOREIGN "x86_64-linux-gnu -mcmodel=large",
        FOREIGN "aarch64-linux-gnu -fexceptions",
        FOREIGN "riscv64-linux-gnu -mno-relax",
        FOREIGN "i686-linux-gnu -fexceptions",
        FOREIGN "mips-linux-gnu",
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
        workshop_run("%s p.c -o full && llvm-strip full -o p", builds[i]);
        struct binary *full = workshop_open("full"), *stripped = workshop_open("p");

        assert_nameless(stripped, workshop_symbol(full, "first"));
        assert_nameless(stripped, workshop_symbol(full, "second"));
        assert_null(binary_symbol_at(stripped, 1));
        assert_null(binary_symbol_at(stripped, UINT64_MAX));
        binary_close(full);
        binary_close(stripped);
    }
}

static void an_export_without_a_size_does_not_claim_the_functions_after_it(void **state)
{
    (void)state;
    workshop_write("label.s", ".text\n.globl label\nlabel: nop\n"
                              ".section .note.GNU-stack,\"\",%progbits\n");
    workshop_run("gcc -shared -fPIC label.s p.c -o full && strip full -o p");
    struct binary *full = workshop_open("full"), *stripped = workshop_open("p");

    assert_int_equal(workshop_symbol(stripped, "label")->size,
                     workshop_symbol(full, "label")->size);
    assert_nameless(stripped, workshop_symbol(full, "first"));
    binary_close(full);
    binary_close(stripped);
}

/* The name that `first` has once `pack` has made the section from the file "mini". */
static void assert_mini_name(const char *pack, const char *expected)
{
    workshop_run("(%s) >packed && objcopy --add-section .gnu_debugdata=packed bare p", pack);
    struct binary *full = workshop_open("full"), *stripped = workshop_open("p");
    const struct symbol *first = workshop_symbol(full, "first");

    if (expected)
        assert_string_equal(binary_symbol_at(stripped, first->address)->name, expected);
    else
        assert_nameless(stripped, first);
    /* The section leaves out what the dynamic table has. */
    assert_int_equal(workshop_symbol(stripped, "main")->size, workshop_symbol(full, "main")->size);
    binary_close(full);
    binary_close(stripped);
}

static void reads_mini_debug_info_unless_it_is_damaged_or_absurd(void **state)
{
    (void)state;
    workshop_run("gcc -g -rdynamic p.c -o full && strip full -o bare && "
                 "objcopy --only-keep-debug full mini && objcopy -S -K first mini");
    assert_mini_name("xz <mini", "first");
    assert_mini_name("(cat mini; head -c 1M /dev/zero) | xz -0", "first");
    assert_mini_name("(cat mini; head -c 12M /dev/zero) | xz -0", NULL);
    assert_mini_name("xz <mini | head -c -20", NULL);
    assert_mini_name("xz <p.c", NULL);
    assert_mini_name("cat mini", NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nameless_functions_have_the_bounds_of_their_lost_symbols),
        cmocka_unit_test(an_export_without_a_size_does_not_claim_the_functions_after_it),
        cmocka_unit_test(reads_mini_debug_info_unless_it_is_damaged_or_absurd),
    };

    return cmocka_run_group_tests(tests, setup, workshop_leave);
}
