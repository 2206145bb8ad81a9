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
        {"_RNvC0_4area", "::area"},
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

static void assert_stays_mangled(const char *mangled)
{
    char *name = demangle(mangled), *parameters = demangle_parameters(mangled);

    assert_string_equal(name, mangled);
    assert_string_equal(parameters, "");
    free(name);
    free(parameters);
}

static void a_name_that_expands_without_bound_stays_mangled(void **state)
{
    char mangled[1024] = "_Z1fI1AIiiE";

    (void)state;
    /* Each argument holds the one before it twice. */
    for (const char *step = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *step; step++)
        sprintf(mangled + strlen(mangled), "S0_IS%c_S%c_E", *step, *step);
    strcat(mangled, "Evv");
    assert_stays_mangled(mangled);
}

static void a_name_that_takes_hours_in_silence_stays_mangled(void **state)
{
    static const char steps[] = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    char mangled[1024] = "_Z1fIDp1AI", *end = mangled + strlen(mangled);

    /* A pack is sought in a type whose every level holds the next one twice. */
    for (const char *step = steps; *step; step++)
        end = stpcpy(end, "S0_I");
    end = stpcpy(end, "ii");
    for (const char *step = steps; *step; step++)
        end += sprintf(end, "ES%c_", *step);
    strcpy(end, "EEvv");
    alarm(60);
    assert_stays_mangled(mangled);
    /* 62^9 lifetimes, in a part of the path that isn't printed. */
    assert_stays_mangled("_RNvMINvC1a1bFGzzzzzzzzz_EuEu1f");
    alarm(0);
    demangles_cxx_and_rust(state);
}

#define CORE                                                  \
    "ffffffff81000000 T _stext\nffffffff81000000 T startup\n" \
    "ffffffff81000100 t schedule\nffffffff81000180 t $x\nffffffff82000000 D jiffies\n\nbroken\n"
#define MODULES 0xffffffffc0000000

static const char *kernel_name(struct kernel_code *code, uint64_t address, uint64_t time)
{
    return name_of(kernel_code_find(code, address, time));
}

static enum name_gap why_hidden(const char *procfs)
{
    struct kernel_code *code = kernel_code_new(procfs);
    enum name_gap cause;
    bool hidden = kernel_code_is_hidden(code, &cause);

    assert_null(kernel_code_find(code, 0, 1));
    kernel_code_free(code);
    return hidden ? cause : GAP_NONE;
}

static void reads_kallsyms(void **state)
{
    (void)state;
    workshop_write("kallsyms", CORE "ffffffffc0000000 t nft_do_chain\t[nf_tables]\n");
    struct kernel_code *code = kernel_code_new(".");

    assert_string_equal(kernel_name(code, 0xffffffff810000ff, 1), "startup");
    assert_string_equal(kernel_name(code, 0xffffffff81000190, 1), "schedule");
    assert_null(kernel_code_find(code, 0xffffffff81000190, 1)->origin);
    assert_null(kernel_code_find(code, 0xffffffff82000000, 1));
    assert_string_equal(kernel_code_find(code, MODULES + 0x10, 1)->origin, "nf_tables");
    kernel_code_free(code);

    assert_int_equal(why_hidden("."), GAP_NONE);
    workshop_write("kallsyms", "0000000000000000 T _stext\n0000000000000000 t schedule\n");
    assert_int_equal(why_hidden("."), GAP_NO_CAP_SYSLOG);
    assert_int_equal(why_hidden("nowhere"), GAP_NO_KALLSYMS);
}

/* The module "old" stays, and the one named here lies after it. */
static void list_modules(const char *name)
{
    workshop_write("kallsyms", CORE "ffffffffc0000000 t old_work\t[old]\n");
    workshop_write("modules", "old 4096 1 - Live 0xffffffffc0000000\n");
    if (name)
        workshop_run("printf 'ffffffffc0002000 t %s_work\\t[%s]\\n' >>kallsyms; "
                     "echo '%s 8192 0 a,b, Live 0xffffffffc0002000 (OE)' >>modules",
                     name, name, name);
}

static void modules_come_and_go(void **state)
{
    static const struct {
        const char *loaded, *name;
    } rounds[] = {
        {NULL, "none"},          {"first", "first_work"}, {"other", "none"},
        {"other", "other_work"}, {NULL, "other_work"},    {NULL, "none"},
    };

    (void)state;
    list_modules(NULL);
    struct kernel_code *code = kernel_code_new(".");

    for (size_t round = 0; round < ARRAY_SIZE(rounds); round++) {
        list_modules(rounds[round].loaded);
        assert_string_equal(kernel_name(code, MODULES + 0x2010, round), rounds[round].name);
        assert_string_equal(kernel_name(code, MODULES + 0xfff, round), "old_work");
        assert_string_equal(kernel_name(code, MODULES + 0x4000, round), "none");
        kernel_code_expire(code, round);
    }
    kernel_code_free(code);
}

static void bpf_programs_have_their_names_only_while_loaded(void **state)
{
    (void)state;
    workshop_write("kallsyms", CORE "ffffffffc0000000 t bpf_prog_aa_long_name\t[bpf]\n");
    struct kernel_code *code = kernel_code_new(".");

    assert_string_equal(kernel_name(code, MODULES + 0x100, 1), "bpf_prog_aa_long_name");
    kernel_code_measure(code, &(struct symbol){MODULES, 0x100, "bpf_prog_aa_long", "bpf"}, 11);
    assert_string_equal(kernel_name(code, MODULES + 0x100, 1), "none");
    kernel_code_unload(code, MODULES, 10);
    kernel_code_load(code, &(struct symbol){MODULES, 0x40, "next", "bpf"}, 20);
    assert_string_equal(kernel_name(code, MODULES, 9), "bpf_prog_aa_long_name");
    assert_string_equal(kernel_name(code, MODULES, 15), "none");
    kernel_code_expire(code, 20);
    assert_string_equal(kernel_name(code, MODULES, 20), "next");
    assert_string_equal(kernel_name(code, MODULES + 0x40, 20), "none");
    kernel_code_free(code);
}

static int refresh(struct perf_map *map)
{
    return perf_map_refresh(map, &(bool){false});
}

/* The scratch folder plays the process's root, and `setup` fills its tmp. */
static int open_map(struct perf_map **map, const char *setup, uid_t owner)
{
    static int root_fd;

    root_fd = root_fd ?: open(".", O_PATH);
    workshop_run("rm -rf tmp other; mkdir tmp; echo '10 10 f' > other; %s", setup);
    *map = perf_map_new((struct perf_map_place){.root_fd = root_fd, .pid = 7, .owner = owner});
    int error = refresh(*map);

    if (error && error != -EFBIG)
        perf_map_free(*map);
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
    assert_int_equal(refresh(map), 0);
    assert_string_equal(name_of(perf_map_find(map, 0x2000)), "half");
    assert_string_equal(name_of(perf_map_find(map, 0x1040)), "new");

    workshop_run("seq -f '%%g 1 rewritten' 3000 3050 > " MAP "; rm " MAP);
    assert_int_equal(refresh(map), 0);
    assert_string_equal(name_of(perf_map_find(map, 0x3000)), "rewritten");
    assert_null(perf_map_find(map, 0x1040));
    perf_map_free(map);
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
    perf_map_free(map);
}

static void a_huge_map_is_read_up_to_the_limit(void **state)
{
    struct perf_map *map;

    (void)state;
    assert_int_equal(open_map(&map,
                              "cp other " MAP "; truncate -s 100G " MAP
                              "; printf '\\n20 10 late\\n' >> " MAP,
                              getuid()),
                     -EFBIG);
    assert_string_equal(name_of(perf_map_find(map, 0x10)), "f");
    assert_null(perf_map_find(map, 0x20));
    perf_map_free(map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_innermost_symbol_wins),
        cmocka_unit_test(demangles_cxx_and_rust),
        cmocka_unit_test(finds_what_tells_overloads_apart),
        cmocka_unit_test(a_name_that_expands_without_bound_stays_mangled),
        cmocka_unit_test(a_name_that_takes_hours_in_silence_stays_mangled),
        cmocka_unit_test(reads_kallsyms),
        cmocka_unit_test(modules_come_and_go),
        cmocka_unit_test(bpf_programs_have_their_names_only_while_loaded),
        cmocka_unit_test(the_newest_line_of_a_map_wins),
        cmocka_unit_test(a_map_must_be_a_plain_file),
        cmocka_unit_test(a_map_must_belong_to_the_process_or_to_root),
        cmocka_unit_test(a_huge_map_is_read_up_to_the_limit),
    };

    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
