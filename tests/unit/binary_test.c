#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "symbol/demangle.h"
#include "symbol/disassembly.h"
#include "workshop.h"

#define BUILD_ID "ab0123456789abcd"
#define WITH_BUILD_ID " -Wl,--build-id=0x" BUILD_ID

static const char program[] = "int puts(const char *), putchar(int);\n"
                              "static int hidden(int n) { return n * 3; }\n"
                              "int work(int n) { puts(\"x\"); putchar(n); return hidden(n); }\n"
                              "int __work(int n) __attribute__((alias(\"work\")));\n"
                              "int main(void) { return work(1); }\n";

static int setup(void **state)
{
    int error = workshop_enter(state);

    if (!error)
        workshop_write("p.c", program);
    return error;
}

static void assert_line(struct binary *binary, const char *function, int expected)
{
    const char *file = NULL;
    int line = 0;

    assert_true(
        binary_source_line(binary, workshop_symbol(binary, function)->address, &file, &line));
    assert_string_equal(basename(file), "p.c");
    assert_int_equal(access(file, R_OK), 0);
    assert_int_equal(line, expected);
}

static bool has_hidden(const char *path, int root_fd)
{
    struct failure failure;
    struct binary *binary;
    bool found = false;

    assert_int_equal(binary_open(&binary, path, root_fd, &failure), 0);
    for (const struct symbol *at = NULL; (at = workshop_next_symbol(binary, at));)
        found |= !strcmp(at->name, "hidden");
    if (found)
        assert_line(binary, "hidden", 2);
    binary_close(binary);
    return found;
}

/* binutils, which shares no code with libelf, says where the function is. */
static void finds_functions_by_file_offset(void **state)
{
    static const char *const builds[] = {"gcc -pie -fPIE", "gcc -no-pie", "gcc -shared -fPIC",
                                         "clang -pie -fPIE -fuse-ld=lld", "gcc -gz"};

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
        unsigned long address, offset;

        workshop_run("%s -g p.c -o p" WITH_BUILD_ID, builds[i]);
        workshop_run("objdump -dF p | grep '<hidden> .*:$' > where");
        char *where = file_read("where");
        assert_int_equal(sscanf(where, "%lx <hidden> (File Offset: %lx", &address, &offset), 2);
        free(where);

        struct binary *binary = workshop_open("p");
        const struct symbol *symbol = binary_function_at(binary, offset + 3);
        assert_non_null(symbol);
        assert_string_equal(symbol->name, "hidden");
        assert_int_equal(symbol->address, address);
        assert_null(binary_function_at(binary, 0));
        assert_null(binary_function_at(binary, 1ULL << 40));
        assert_string_equal(binary_build_id(binary), BUILD_ID);
        assert_line(binary, "work", 3);
        binary_close(binary);
    }
}

static void assert_calls_stubs(const char *build)
{
    struct disassembly code = {0};
    struct failure failure;
    char calls[256] = "";

    workshop_run("%s p.c -o p", build);
    struct binary *binary = workshop_open("p");
    assert_int_equal(disassembly_add(&code, binary, workshop_symbol(binary, "work"), &failure), 0);
    for (size_t i = 0; i < code.count; i++) {
        const struct symbol *callee =
            symtab_find(binary_symbols(binary), code.instructions[i].target);

        if (code.instructions[i].class.kind == INSTRUCTION_CALL && callee &&
            callee->address == code.instructions[i].target)
            strcat(strcat(calls, callee->name), " ");
    }
    assert_string_equal(calls, "puts@plt putchar@plt hidden ");
    disassembly_release(&code);
    binary_close(binary);
}

#define FOREIGN "clang -shared -fPIC -nostdlib -fuse-ld=lld --target="

static void names_plt_stubs(void **state)
{
    (void)state;
    assert_calls_stubs(FOREIGN "x86_64-linux-gnu");
    assert_calls_stubs(FOREIGN "aarch64-linux-gnu");
    assert_calls_stubs(FOREIGN "aarch64-linux-gnu -mbranch-protection=standard");
    assert_calls_stubs("gcc");
#ifdef __x86_64__
    assert_calls_stubs("gcc -fcf-protection -Wl,-z,ibtplt,-z,now");
#endif
}

static void reads_other_architectures(void **state)
{
    static const char *const targets[] = {"aarch64-linux-gnu", "riscv64-linux-gnu -mno-relax",
                                          "powerpc64le-linux-gnu", "mips64el-linux-gnuabi64",
                                          "mips-linux-gnu"};

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
        workshop_run(FOREIGN "%s -g p.c -o p", targets[i]);
        assert_true(has_hidden("p", -1));
    }
    workshop_run(FOREIGN "%s p.c -o p", targets[1]);
    struct binary *binary = workshop_open("p");
    assert_int_equal(workshop_symbol(binary, "puts@plt")->size, 16);
    binary_close(binary);
}

static void a_stripped_library_keeps_its_exports_and_claims_no_more(void **state)
{
    (void)state;
    workshop_run("gcc -shared -fPIC p.c -o full && strip full -o p");
    struct binary *full = workshop_open("full"), *stripped = workshop_open("p");
    assert_int_equal(workshop_symbol(stripped, "work")->size, workshop_symbol(full, "work")->size);
    assert_null(symtab_find(binary_symbols(stripped), workshop_symbol(full, "hidden")->address));
    binary_close(full);
    binary_close(stripped);
}

static void split(const char *flags)
{
    workshop_run("rm -rf root; mkdir -p root/bin/.debug root/usr/lib/debug/bin "
                 "root/usr/lib/debug/.build-id/ab; gcc -g p.c -o p %s && "
                 "objcopy --only-keep-debug p p.debug && "
                 "objcopy --strip-all --add-gnu-debuglink=p.debug p root/bin/p",
                 flags);
}

static void finds_debug_files_under_another_root(void **state)
{
    static const char *const places[] = {"bin/p.debug", "bin/.debug/p.debug",
                                         "usr/lib/debug/bin/p.debug",
                                         "usr/lib/debug/.build-id/ab/0123456789abcd.debug"};

    (void)state;
    split(WITH_BUILD_ID);
    int root_fd = open("root", O_PATH);
    assert_false(has_hidden("/bin/p", root_fd));
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        workshop_run("cp p.debug root/%s", places[i]);
        assert_true(has_hidden("/bin/p", root_fd));
        workshop_run("rm root/%s", places[i]);
    }
    /* An absolute link means the same as it does to the process. */
    workshop_run("cp p.debug root/kept && ln -s /kept root/bin/p.debug");
    assert_true(has_hidden("/bin/p", root_fd));
    close(root_fd);
}

static void ignores_the_debug_file_of_another_build(void **state)
{
    static const char *const builds[] = {WITH_BUILD_ID, "-Wl,--build-id=none"};

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
        split(builds[i]);
        workshop_run("cp p.debug root/bin");
        assert_true(has_hidden("root/bin/p", -1));
        workshop_run("gcc -g p.c -o root/bin/p.debug");
        assert_false(has_hidden("root/bin/p", -1));
        workshop_run("rm root/bin/p.debug && mkfifo root/bin/p.debug");
        assert_false(has_hidden("root/bin/p", -1));
    }
}

static void refuses_what_is_no_program(void **state)
{
    static const char *const cases[][2] = {
        {"p.c", "not an ELF program"},   {"p.o", "not an ELF program"},
        {"empty", "not an ELF program"}, {"fifo", "not a regular file"},
        {".", "not a regular file"},     {"absent", "No such file"},
    };
    struct failure failure;
    struct binary *binary;

    (void)state;
    workshop_run("gcc -c p.c && mkfifo fifo && touch empty");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_true(binary_open(&binary, cases[i][0], -1, &failure) < 0);
        assert_non_null(strstr(failure.message, cases[i][1]));
    }
}

static void survives_damaged_files(void **state)
{
    static unsigned char bytes[1 << 16], copy[sizeof(bytes)];
    size_t opened = 0;

    (void)state;
    workshop_run("clang -g -fuse-ld=lld p.c -o p && cp p whole");
    struct binary *whole = workshop_open("whole");
    int fd = open("p", O_RDWR);
    ssize_t size = read(fd, bytes, sizeof(bytes));
    srand48(1);
    for (int round = 0; round < 1000; round++) {
        struct inlined_call calls[BINARY_MAX_INLINED];
        struct failure failure;
        struct binary *binary;
        const char *file;
        int line;

        memcpy(copy, bytes, size);
        for (int i = 0; i < 12; i++)
            copy[lrand48() % size] = lrand48();
        assert_int_equal(pwrite(fd, copy, size, 0), size);
        if (binary_open(&binary, "p", -1, &failure))
            continue;
        opened++;
        if (round % 10 == 0)
            assert_int_equal(ftruncate(fd, lrand48() % size), 0);
        for (const struct symbol *at = NULL; (at = workshop_next_symbol(whole, at));) {
            binary_symbol_at(binary, at->address);
            binary_symbol_at(binary, at->address - 1);
            binary_inlined_at(binary, at->address, calls);
            binary_source_line(binary, at->address, &file, &line);
        }
        binary_close(binary);
    }
    assert_true(opened > 900);
    binary_close(whole);
    close(fd);
}

static void reads_the_vdso(void **state)
{
    struct failure failure;
    struct binary *binary;
    bool found = false;

    (void)state;
    assert_int_equal(binary_open_vdso(&binary, &failure), 0);
    for (const struct symbol *at = NULL; (at = workshop_next_symbol(binary, at));)
        found |= strstr(at->name, "clock_gettime") != NULL;
    assert_true(found);
    binary_close(binary);
}

static void demangles_what_a_compiler_wrote(void **state)
{
    bool found = false;

    (void)state;
    workshop_write("p.cc", "namespace geo { template <class T> struct Box { T area(int) const; };\n"
                           "template <class T> T Box<T>::area(int) const { return 1; }\n"
                           "template struct Box<double>; }\n");
    workshop_run("clang -shared -nostdlib p.cc -o p");
    struct binary *binary = workshop_open("p");
    for (const struct symbol *at = NULL; (at = workshop_next_symbol(binary, at));) {
        char *name = demangle(at->name);

        found |= !strcmp(name, "geo::Box<double>::area");
        free(name);
    }
    assert_true(found);
    binary_close(binary);
}

static void prefers_a_current_name_to_an_obsolete_alias(void **state)
{
    static const char *const strips[] = {"", "-s"};

    (void)state;
    workshop_write("v.c", "void release(void) {}\n"
                          "void kept(void) __attribute__((alias(\"release\")));\n"
                          "__asm__(\".symver kept, ancient@V1\");\n");
    workshop_write("v.map", "V1 { global: release; ancient; local: *; };\n");
    for (size_t i = 0; i < ARRAY_SIZE(strips); i++) {
        workshop_run("gcc -shared -fPIC %s -Wl,--version-script=v.map v.c -o v.so", strips[i]);
        workshop_run("readelf --dyn-syms v.so | grep -q ancient@V1");
        struct binary *binary = workshop_open("v.so");

        assert_non_null(workshop_symbol(binary, "release"));
        binary_close(binary);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_functions_by_file_offset),
        cmocka_unit_test(names_plt_stubs),
        cmocka_unit_test(reads_other_architectures),
        cmocka_unit_test(a_stripped_library_keeps_its_exports_and_claims_no_more),
        cmocka_unit_test(finds_debug_files_under_another_root),
        cmocka_unit_test(ignores_the_debug_file_of_another_build),
        cmocka_unit_test(refuses_what_is_no_program),
        cmocka_unit_test(survives_damaged_files),
        cmocka_unit_test(reads_the_vdso),
        cmocka_unit_test(prefers_a_current_name_to_an_obsolete_alias),
        cmocka_unit_test(demangles_what_a_compiler_wrote),
    };

    return cmocka_run_group_tests(tests, setup, workshop_leave);
}
