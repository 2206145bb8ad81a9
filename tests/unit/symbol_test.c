/* Symbol tables, demangling, kallsyms and the maps of JIT compilers. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "symbol/demangle.h"
#include "symbol/kernel.h"
#include "symbol/perf_map.h"
#include "workshop.h"

#define MAP "tmp/perf-7.map"

static const char *name_of(const struct symbol *symbol)
{
    return symbol ? symbol->name : "none";
}

static void the_innermost_symbol_wins(void **state)
{
    static const struct symbol symbols[] = {
        {0x300, 0, "unsized", NULL}, {0x120, 0x10, "inner", NULL},  {0x100, 0x100, "outer", NULL},
        {0x150, 0, "label", NULL},   {0x100, 0x100, "alias", NULL}, {0x340, 0, "last", NULL},
    };
    static const struct {
        uint64_t address;
        const char *name;
    } answers[] = {{0xff, "none"},   {0x100, "outer"},    {0x12f, "inner"},   {0x130, "outer"},
                   {0x150, "outer"}, {0x200, "none"},     {0x33f, "unsized"}, {0x3ff, "last"},
                   {0x400, "none"},  {UINT64_MAX, "none"}};
    struct symtab *symtab = symtab_new();

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
        symtab_add(symtab, &symbols[i], 0x400, -(int)i);
    symtab_sort(symtab);
    for (size_t i = 0; i < ARRAY_SIZE(answers); i++)
        assert_string_equal(name_of(symtab_find(symtab, answers[i].address)), answers[i].name);
    assert_null(symtab_find(NULL, 0x100));
    symtab_free(symtab);
}

static void demangles_cxx_and_rust(void **state)
{
    static const char *const names[][2] = {
        {"_ZN3geo5Shape4areaEi", "geo::Shape::area"},
        {"_ZN3geo5Shape4areaEi.cold", "geo::Shape::area"},
        {"_ZdlPv@plt", "operator delete@plt"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE.llvm.42",
         "core::ptr::drop_in_place<u8>"},
        {"_RNvNtCs1234_5shape6circle4area", "shape::circle::area"},
        {"main", "main"},
        {"i", "i"},
        {"_Z", "_Z"},
        {"", ""},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        char *name = demangle(names[i][0]);

        assert_string_equal(name, names[i][1]);
        free(name);
    }
}

static void finds_what_tells_overloads_apart(void **state)
{
    static const char *const names[][2] = {
        {"_ZNK3geo5Shape4areaEi", "(int) const"},
        {"_ZN3geo5Shape4areaEd.cold", "(double) [clone .cold]"},
        {"_Z3maxIiET_S0_S0_", "(int, int)"},
        {"_ZZ3runiENKUllE_clEl", "(long) const"},
        {"_ZdlPv@plt", "(void*)"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", ""},
        {"main", ""},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        char *parameters = demangle_parameters(names[i][0]);

        assert_string_equal(parameters, names[i][1]);
        free(parameters);
    }
}

static void a_name_that_expands_without_bound_stays_mangled(void **state)
{
    char mangled[1024] = "_Z1fI1AIiiE";

    (void)state;
    /* Each argument holds the one before it twice. */
    for (const char *step = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *step; step++)
        sprintf(mangled + strlen(mangled), "S0_IS%c_S%c_E", *step, *step);
    strcat(mangled, "Evv");
    char *name = demangle(mangled);
    assert_string_equal(name, mangled);
    free(name);
}

static void reads_kallsyms(void **state)
{
    struct symtab *symtab;

    (void)state;
    workshop_write("kallsyms", "ffffffff81000000 T _stext\nffffffff81000000 T startup\n"
                               "ffffffff81000100 t schedule\nffffffff81000180 t $x\n"
                               "ffffffff82000000 D jiffies\n\nbroken\n"
                               "ffffffffc0000000 t nft_do_chain\t[nf_tables]\n");
    symtab = kernel_symbols_read(".");
    assert_string_equal(name_of(symtab_find(symtab, 0xffffffff810000ff)), "startup");
    assert_string_equal(name_of(symtab_find(symtab, 0xffffffff81000190)), "schedule");
    assert_null(symtab_find(symtab, 0xffffffff81000190)->origin);
    assert_null(symtab_find(symtab, 0xffffffff82000000));
    assert_string_equal(symtab_find(symtab, 0xffffffffc0000010)->origin, "nf_tables");
    symtab_free(symtab);

    workshop_write("kallsyms", "0000000000000000 T _stext\n0000000000000000 t schedule\n");
    symtab = kernel_symbols_read(".");
    assert_null(symtab_find(symtab, 0));
    symtab_free(symtab);
    assert_null(kernel_symbols_read("nowhere"));
}

/* The scratch folder plays the process's root, and `setup` fills its tmp. */
static int open_map(struct perf_map **map, const char *setup, uid_t owner)
{
    workshop_run("rm -rf tmp other; mkdir tmp; echo '10 10 f' > other; %s", setup);
    int root_fd = open(".", O_PATH);
    int error = perf_map_open(map, root_fd, 7, owner);
    close(root_fd);
    return error;
}

static void the_newest_line_of_a_map_wins(void **state)
{
    struct perf_map *map;

    (void)state;
    assert_int_equal(open_map(&map,
                              "printf '1000 100 old\\n\\nnonsense\\n5000 0 empty\\n"
                              "ffffffffffffff00 200 wraps\\n"
                              "0x1040 0x10 LazyCompile: run app.js:3\\r\\n2000 10 ha' > " MAP,
                              getuid()),
                     0);
    assert_string_equal(name_of(perf_map_find(map, 0x103f)), "old");
    assert_string_equal(name_of(perf_map_find(map, 0x1040)), "LazyCompile: run app.js:3");
    assert_string_equal(name_of(perf_map_find(map, 0x1050)), "old");
    assert_null(perf_map_find(map, 0x1100));
    assert_null(perf_map_find(map, 0x5000));
    assert_null(perf_map_find(map, UINT64_MAX));
    assert_null(perf_map_find(map, 0x2000));

    workshop_run("printf 'lf\\n1000 200 new\\n' >> " MAP);
    perf_map_refresh(map);
    assert_string_equal(name_of(perf_map_find(map, 0x2000)), "half");
    assert_string_equal(name_of(perf_map_find(map, 0x1040)), "new");

    workshop_run("seq -f '%%g 1 rewritten' 3000 3050 > " MAP "; rm " MAP);
    perf_map_refresh(map);
    assert_string_equal(name_of(perf_map_find(map, 0x3000)), "rewritten");
    assert_null(perf_map_find(map, 0x1040));
    perf_map_close(map);
}

static void a_map_must_be_a_plain_file(void **state)
{
    struct perf_map *map;

    (void)state;
    assert_int_equal(open_map(&map, "true", getuid()), -ENOENT);
    assert_int_equal(open_map(&map, "mkfifo " MAP, getuid()), -EINVAL);
    assert_int_equal(open_map(&map, "mkdir " MAP, getuid()), -EINVAL);
    assert_int_equal(open_map(&map, "ln -s ../other " MAP, getuid()), -EINVAL);
    assert_int_equal(open_map(&map, "ln other " MAP, getuid()), -EPERM);
    /* Inside the root, that path leads nowhere. */
    assert_true(
        open_map(&map, "cp other perf-7.map; rmdir tmp; ln -s \"$(pwd -P)\" tmp", getuid()) < 0);
}

static void a_map_must_belong_to_the_process_or_to_root(void **state)
{
    const char *setup = getuid() ? "cp other " MAP : "cp other " MAP "; chown 4242 " MAP;
    uid_t owner = getuid() ? getuid() : 4242;
    struct perf_map *map;

    (void)state;
    assert_int_equal(open_map(&map, setup, owner + 1), -EPERM);
    assert_int_equal(open_map(&map, setup, owner), 0);
    perf_map_close(map);
}

static void a_huge_map_is_read_up_to_the_limit(void **state)
{
    struct perf_map *map;

    (void)state;
    assert_int_equal(open_map(&map,
                              "cp other " MAP "; truncate -s 100G " MAP
                              "; printf '\\n20 10 late\\n' >> " MAP,
                              getuid()),
                     0);
    assert_string_equal(name_of(perf_map_find(map, 0x10)), "f");
    assert_null(perf_map_find(map, 0x20));
    perf_map_close(map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_innermost_symbol_wins),
        cmocka_unit_test(demangles_cxx_and_rust),
        cmocka_unit_test(finds_what_tells_overloads_apart),
        cmocka_unit_test(a_name_that_expands_without_bound_stays_mangled),
        cmocka_unit_test(reads_kallsyms),
        cmocka_unit_test(the_newest_line_of_a_map_wins),
        cmocka_unit_test(a_map_must_be_a_plain_file),
        cmocka_unit_test(a_map_must_belong_to_the_process_or_to_root),
        cmocka_unit_test(a_huge_map_is_read_up_to_the_limit),
    };

    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
