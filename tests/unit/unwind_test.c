/* Unwind tables, against libdw's own reading of the same files, and against rules that are spelled
 * out in assembly. */
#include <dlfcn.h>
#include <dwarf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/memory.h"
#include "bpf/sample/unwind_step.h"
#include "collect/unwind/go_rules.h"
#include "collect/unwind/table.h"
#include "symbol/eh_frame.h"

#include "workshop.h"

static __always_inline const void *table_words(void *table, __u32 place, __u32 count)
{
    const struct unwind_table *made = table;

    assert_true(place % count == 0 && (place + count) * sizeof(__u32) <= made->bytes);
    return made->words + place;
}

/* No test here takes a step. */
static __always_inline bool stack_word(void *memory, __u64 address, __u64 *word)
{
    (void)memory, (void)address, (void)word;
    return false;
}

static __always_inline __u64 code_word(void *memory, __u64 address)
{
    (void)memory, (void)address;
    return 0;
}

static struct unwind_rule rule_at(struct unwind_table *table, uint64_t address)
{
    return rule_find(&(struct unwind_walk){0}, table, address - table->base);
}

static const struct frame_machine *our_machine(void)
{
    struct utsname system;

    uname(&system);
    if (!frame_machine_named(system.machine)) {
        print_message("stacks aren't unwound by table on %s\n", system.machine);
        skip();
    }
    return frame_machine_named(system.machine);
}

/* The offset from the CFA at which libdw says that the register is saved, or 0. */
static int64_t saved_by_libdw(Dwarf_Frame *frame, unsigned number)
{
    Dwarf_Op room[3], *operations;
    size_t count;

    if (dwarf_frame_register(frame, number, room, &operations, &count) || count != 2 ||
        operations[1].atom != DW_OP_plus_uconst)
        return 0;
    return operations[1].number;
}

/* False if the rule is of a sort that has no plain counterpart. */
static bool compare_rule(struct unwind_rule rule, Dwarf_Frame *frame,
                         const struct frame_machine *machine)
{
    Dwarf_Op *cfa;
    size_t count;

    if (dwarf_frame_cfa(frame, &cfa, &count) || count != 1 || cfa->atom != DW_OP_bregx ||
        (cfa->number != machine->sp && cfa->number != machine->fp) || rule.kind == RULE_SIGNAL ||
        !saved_by_libdw(frame, machine->return_column))
        return false;
    assert_int_equal(rule.kind, cfa->number == machine->sp ? RULE_SP : RULE_FP);
    assert_int_equal(rule.offset, cfa->number2);
    assert_int_equal(rule.return_at, saved_by_libdw(frame, machine->return_column));
    assert_int_equal(rule.fp_at == SAVED_LOST ? 0 : rule.fp_at, saved_by_libdw(frame, machine->fp));
    return true;
}

/* At both ends of each of libdw's rows. Returns how many were compared. */
static size_t compare_with_libdw(const char *path, const struct frame_machine *machine)
{
    struct elf_file *file = elf_file_open(open(path, O_RDONLY), path, -1);
    struct unwind_table table = unwind_table_make(file, machine);
    struct eh_frame section = eh_frame_read(file);
    Dwarf_CFI *cfi = dwarf_getcfi_elf(file->elf);
    struct frame_entry entry;
    size_t compared = 0;

    for (uint64_t place = 0; eh_frame_next(&section, &place, &entry);) {
        for (Dwarf_Addr address = entry.start, end; address < entry.start + entry.size;
             address = end) {
            Dwarf_Frame *frame;

            assert_int_equal(dwarf_cfi_addrframe(cfi, address, &frame), 0);
            dwarf_frame_info(frame, NULL, &end, NULL);
            compared += compare_rule(rule_at(&table, address), frame, machine);
            compare_rule(rule_at(&table, end - 1), frame, machine);
            free(frame);
        }
    }
    dwarf_cfi_end(cfi);
    free(section.data.d_buf);
    free(table.words);
    elf_file_close(file);
    return compared;
}

static void tables_agree_with_libdw_on_real_libraries(void **state)
{
    const void *functions[] = {getsid, dwarf_next_cfi};
    Dl_info library;

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        assert_true(dladdr(functions[i], &library));
        assert_true(compare_with_libdw(library.dli_fname, our_machine()) > 1000);
    }
}

/* The rule at `here`, in a function that starts with `text`. */
static struct unwind_rule rule_after(const char *triple, const char *machine, const char *text)
{
    char *source = memory_printf(".text\n.type here,%%function\n.globl here\n.cfi_startproc\nnop\n"
                                 "%s\nhere: nop\n.size here,1\nnop\n.cfi_endproc\n",
                                 text);

    workshop_write("a.s", source);
    workshop_run("clang --target=%s -c a.s && ld.lld -shared a.o -o a.so", triple);
    struct binary *binary = workshop_open("a.so");
    struct elf_file *file = elf_file_open(open("a.so", O_RDONLY), "a.so", -1);
    struct unwind_table table = unwind_table_make(file, frame_machine_named(machine));
    struct unwind_rule rule = rule_at(&table, workshop_symbol(binary, "here")->address);

    free(table.words);
    elf_file_close(file);
    binary_close(binary);
    free(source);
    return rule;
}

#define X86 "x86_64-linux", "x86_64"
#define ARM64 "aarch64-linux", "aarch64"
#define RISCV "riscv64-linux -mno-relax", "riscv64"

static void rare_instructions_give_their_rules(void **state)
{
    static const struct {
        const char *triple, *machine, *text;
        struct unwind_rule rule;
    } cases[] = {
        /* Rows and gaps that span pages of the directory. */
        {X86, ".cfi_def_cfa_offset 24\n.skip 200000", {24, -8, .kind = RULE_SP}},
        {X86, ".cfi_def_cfa rbx,32\n.cfi_offset rbx,-32", {32, -8, 0, -32, RULE_BX, 0}},
        {X86, ".cfi_def_cfa_offset 0\n.cfi_register rip,rdi", {.kind = RULE_SP}},
        {X86, ".cfi_register rip,rsi", {.kind = RULE_DAMAGED}},
        {X86, ".cfi_def_cfa r10,8", {.kind = RULE_DAMAGED}},
        {X86, ".cfi_undefined rip", {.kind = RULE_OUTERMOST}},
        /* The CFA is the word at rsp+40, plus 8, as in OpenSSL. */
        {X86, ".cfi_escape 15,5,0x77,40,6,0x23,8", {40, -8, .kind = RULE_SP, .loaded = 9}},
        {X86, ".cfi_escape 15,100,0x77", {.kind = RULE_DAMAGED}},
        {X86, ".cfi_escape 11", {.kind = RULE_DAMAGED}},
        {X86, ".rept 100\n.cfi_remember_state\n.endr", {.kind = RULE_DAMAGED}},
        {X86, ".cfi_offset 2000000000,-16", {8, -8, .kind = RULE_SP}},
        {ARM64, "", {.kind = RULE_SP}},
        {ARM64,
         ".cfi_negate_ra_state\n.cfi_def_cfa_offset 80000\n.cfi_offset x29,-80000\n"
         ".cfi_offset x30,-79992",
         {80000, -79992, -80000, .kind = RULE_SP}},
        {RISCV,
         ".cfi_def_cfa s0,0\n.cfi_offset ra,-8\n.cfi_offset s0,-16\n.cfi_restore ra",
         {0, 0, -16, .kind = RULE_FP}},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct unwind_rule rule = rule_after(cases[i].triple, cases[i].machine, cases[i].text);

        if (memcmp(&rule, &cases[i].rule, sizeof(rule)) != 0)
            fail_msg("kind %d, offset %d after: %s", rule.kind, rule.offset, cases[i].text);
    }
}

static void rules_beyond_the_last_number_are_damaged(void **state)
{
    struct rows *rows = rows_new(0x1000, 100000);

    (void)state;
    for (int i = 0; i < 70000; i++)
        rows_add(rows, 0x1000 + i, &(struct unwind_rule){.kind = RULE_SP, .offset = i});
    struct unwind_table table = rows_finish(rows);

    for (int i = 0; i < 65535; i++)
        assert_int_equal(rule_at(&table, 0x1000 + i).offset, i);
    assert_int_equal(rule_at(&table, 0x1000 + 65535).kind, RULE_DAMAGED);
    assert_int_equal(rule_at(&table, 0xfff).kind, RULE_UNKNOWN);
    free(table.words);
}

/* The rule `offset` bytes into a Go function of 100, which may take `steps` rows. */
static struct unwind_rule go_rule(const char *machine, const char *sizes, size_t steps, int offset)
{
    struct go_function function = {
        .address = 0x1000,
        .described = true,
        .frame_sizes = {(const uint8_t *)sizes, (const uint8_t *)strchr(sizes, 0)},
        .code_step = 4,
    };
    struct rows *rows = rows_new(0x1000, 100);

    go_rules_add(rows, &function, 0x1000 + 100, frame_machine_named(machine), &steps);
    struct unwind_table table = rows_finish(rows);
    struct unwind_rule rule = rule_at(&table, 0x1000 + offset);

    free(table.words);
    return rule;
}

static void go_frame_sizes_give_their_rules(void **state)
{
    /* 0 for 8 bytes, 32 for 40, and 0 for 4. */
    static const char sizes[] = "\x02\x02\x40\x0a\x3f\x01";
    static const struct {
        const char *machine, *sizes;
        int steps, offset;
        struct unwind_rule rule;
    } cases[] = {
        {"x86_64", sizes, 9, 7, {8, -8, .kind = RULE_SP}},
        {"x86_64", sizes, 9, 8, {40, -8, -16, .kind = RULE_SP}},
        {"aarch64", sizes, 9, 47, {32, -32, -40, .kind = RULE_SP}},
        {"aarch64", sizes, 9, 48, {.kind = RULE_SP}},
        {"riscv64", sizes, 9, 8, {32, -32, SAVED_LOST, .kind = RULE_SP}},
        {"x86_64", sizes, 9, 52, {.kind = RULE_DAMAGED}},
        {"x86_64", sizes, 1, 8, {.kind = RULE_DAMAGED}},
        {"x86_64", "\xfe\xff\xff\xff\x7f\x01", 9, 0, {.kind = RULE_DAMAGED}},
        {"x86_64", "\x02\x80", 9, 0, {.kind = RULE_DAMAGED}},
    };

    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct unwind_rule rule =
            go_rule(cases[i].machine, cases[i].sizes, cases[i].steps, cases[i].offset);

        if (memcmp(&rule, &cases[i].rule, sizeof(rule)) != 0)
            fail_msg("kind %d, offset %d in case %zu", rule.kind, rule.offset, i);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_agree_with_libdw_on_real_libraries),
        cmocka_unit_test(rare_instructions_give_their_rules),
        cmocka_unit_test(rules_beyond_the_last_number_are_damaged),
        cmocka_unit_test(go_frame_sizes_give_their_rules),
    };

    return cmocka_run_group_tests(tests, workshop_enter, workshop_leave);
}
