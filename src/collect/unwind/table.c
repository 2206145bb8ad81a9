#include "collect/unwind/table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "collect/unwind/dwarf_rules.h"
#include "collect/unwind/go_rules.h"

/* The files that may have a signal's trampoline without saying so are the vDSO and musl. */
#define MAX_SEARCHED_CODE (1 << 20)
#define MIN_SEARCHED_GAP 64 /* less is padding */
#define MAX_TRAMPOLINES 4
#define X86_PLT_PUSHED 11
#define MAX_SEGMENTS 64 /* searched for the build ID */
#define MAX_NOTE_BYTES 4096

/* Of two spans that start together, the later source wins. */
enum source {
    FROM_STUBS,
    FROM_LAZY_STUBS,
    FROM_EH_FRAME,
    FROM_GO,
    FROM_TRAMPOLINE,
};

/* Code whose rules have one source. It ends early where the next starts. Small, as a browser has a
 * million. */
struct span {
    uint32_t start, end; /* from the base */
    uint32_t place;      /* in the source */
    uint32_t source;
};

struct maker {
    const struct elf_file *file;
    const struct frame_machine *machine;
    uint64_t base, size; /* of all the code */
    struct eh_frame eh_frame;
    struct go_table *go;
    size_t go_steps; /* that may still be taken */
    struct span *spans;
    size_t count, capacity;
};

static bool next_code(const struct elf_file *file, int *index, GElf_Phdr *segment)
{
    while (*index < PN_XNUM && gelf_getphdr(file->elf, (*index)++, segment))
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X)
            return true;
    return false;
}

static bool find_code(struct maker *maker)
{
    uint64_t low = UINT64_MAX, high = 0;
    GElf_Phdr segment;

    for (int i = 0; next_code(maker->file, &i, &segment);) {
        low = MIN(low, segment.p_vaddr);
        high = MAX(high, segment.p_vaddr + segment.p_filesz);
    }
    maker->base = low;
    maker->size = MIN(high - low, UINT32_MAX);
    return low < high;
}

static void add_span(struct maker *maker, uint64_t address, uint64_t size, enum source source,
                     uint32_t place)
{
    uint64_t start = address - maker->base;

    if (start >= maker->size)
        return;
    *memory_append(maker->spans, maker->count, maker->capacity) =
        (struct span){start, start + MIN(size, maker->size - start), place, source};
}

/* A caller is looked up a byte before its return address, and a task in the system call a byte
 * after the last instruction. */
static void add_trampoline(struct maker *maker, uint64_t address, uint64_t size)
{
    add_span(maker, address - 1, size + 2, FROM_TRAMPOLINE, 0);
}

static void add_functions(struct maker *maker)
{
    struct frame_entry entry;

    for (uint64_t place = 0; eh_frame_next(&maker->eh_frame, &place, &entry);) {
        if (!entry.common.is_signal)
            add_span(maker, entry.start, entry.size, FROM_EH_FRAME, entry.place);
        else /* x86's entries have that byte already */
            add_trampoline(maker, entry.start + maker->machine->walk.is_x86, entry.size);
    }
}

static void add_go_functions(struct maker *maker)
{
    struct go_function function;

    maker->go_steps = go_table_size(maker->go);
    for (uint32_t i = 0; go_table_function(maker->go, i, &function); i++) {
        if (go_rules_is_trampoline(&function))
            add_trampoline(maker, function.address, maker->machine->sigreturn_size);
        else
            add_span(maker, function.address, function.size, FROM_GO, i);
    }
}

/* Only GNU's linkers describe the PLT, and only on x86. None describes _init and _fini, whose first
 * instructions take the fault on their page. */
static void add_stubs(struct maker *maker)
{
    static const char *const names[] = {".plt", ".plt.got", ".plt.sec", ".iplt"};
    GElf_Shdr header;

    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (elf_file_section_named(maker->file, names[i], &header))
            add_span(maker, header.sh_addr, header.sh_size,
                     !i && maker->machine->walk.is_x86 ? FROM_LAZY_STUBS : FROM_STUBS, 0);
    for (size_t i = 0; i < 2; i++)
        if (elf_file_section_named(maker->file, i ? ".fini" : ".init", &header))
            add_span(maker, header.sh_addr, 1, FROM_STUBS, 0);
}

static void search_trampolines(struct maker *maker)
{
    const struct frame_machine *machine = maker->machine;
    GElf_Phdr segment;

    if (!next_code(maker->file, &(int){0}, &segment) || segment.p_filesz > MAX_SEARCHED_CODE)
        return;
    char *code = elf_file_copy_section(
        maker->file, &(GElf_Shdr){.sh_offset = segment.p_offset, .sh_size = segment.p_filesz});
    const char *found = code;

    for (int i = 0; found && i < MAX_TRAMPOLINES; i++) {
        found = memmem(found, code + segment.p_filesz - found, machine->sigreturn,
                       machine->sigreturn_size);
        if (found)
            add_trampoline(maker, segment.p_vaddr + (found++ - code), machine->sigreturn_size);
    }
    free(code);
}

static int by_start(const void *left, const void *right)
{
    const struct span *a = left, *b = right;

    return a->start != b->start ? ORDER(a->start, b->start) : ORDER(a->source, b->source);
}

static void add_rows(struct maker *maker, struct rows *rows, const struct span *span, uint64_t end)
{
    struct unwind_rule rule = {.kind = RULE_SIGNAL};
    struct frame_entry entry;
    struct go_function function;

    if (span->source == FROM_GO) {
        if (go_table_function(maker->go, span->place, &function))
            go_rules_add(rows, &function, end, maker->machine, &maker->go_steps);
        return;
    }
    if (span->source == FROM_EH_FRAME) {
        if (eh_frame_next(&maker->eh_frame, &(uint64_t){span->place}, &entry))
            dwarf_rules_add(rows, &entry, end, maker->machine);
        return;
    }
    if (span->source == FROM_LAZY_STUBS)
        rule = (struct unwind_rule){.kind = RULE_PLT, .offset = X86_PLT_PUSHED, .return_at = -8};
    else if (span->source == FROM_STUBS)
        rule = frame_machine_leaf(maker->machine);
    rows_add(rows, maker->base + span->start, &rule);
}

/* Code between two spans is crossed by frame pointer. If none of it sets one, as in much assembly,
 * that step would skip the caller, so the stack is to end there. */
static enum rule_kind rule_of_gap(const struct maker *maker, uint64_t address, uint64_t size)
{
    static const char sets_fp[][3] = {"\x48\x89\xe5", "\x48\x8b\xec"}; /* mov %rsp,%rbp */
    GElf_Phdr segment;

    if (!maker->machine->walk.is_x86 || size < MIN_SEARCHED_GAP || size > MAX_SEARCHED_CODE ||
        maker->file->header.e_entry - address < size /* which has no caller */ ||
        !next_code(maker->file, &(int){0}, &segment) || address < segment.p_vaddr ||
        address + size > segment.p_vaddr + segment.p_filesz)
        return RULE_UNKNOWN;
    char *code = elf_file_copy_section(
        maker->file,
        &(GElf_Shdr){.sh_offset = segment.p_offset + address - segment.p_vaddr, .sh_size = size});
    bool may_have_frame = !code;

    for (size_t i = 0; !may_have_frame && i < ARRAY_SIZE(sets_fp); i++)
        may_have_frame = memmem(code, size, sets_fp[i], sizeof(sets_fp[i]));
    free(code);
    return may_have_frame ? RULE_UNKNOWN : RULE_DAMAGED;
}

static void find_check(struct unwind_table *table, Elf *elf)
{
    GElf_Phdr segment;
    GElf_Nhdr note;

    for (int i = 0; i < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_NOTE || segment.p_filesz > MAX_NOTE_BYTES)
            continue;
        Elf_Data *data = elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz,
                                              segment.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);

        for (size_t at = 0, name, id; data && (at = gelf_getnote(data, at, &note, &name, &id));) {
            if (note.n_type == NT_GNU_BUILD_ID && note.n_descsz >= sizeof(table->check)) {
                memcpy(&table->check, (char *)data->d_buf + id, sizeof(table->check));
                table->check_address = segment.p_vaddr + id;
                return;
            }
        }
    }
}

struct unwind_table unwind_table_make(const struct elf_file *file,
                                      const struct frame_machine *machine)
{
    struct maker maker = {.file = file, .machine = machine};

    if (file->header.e_machine != machine->elf_machine ||
        file->header.e_ident[EI_CLASS] != ELFCLASS64 || !find_code(&maker))
        return (struct unwind_table){0};
    struct rows *rows = rows_new(maker.base, maker.size);

    maker.eh_frame = eh_frame_read(file);
    maker.go = go_table_read(file);
    add_functions(&maker);
    add_go_functions(&maker);
    add_stubs(&maker);
    search_trampolines(&maker);
    if (maker.count)
        qsort(maker.spans, maker.count, sizeof(struct span), by_start);
    for (size_t i = 0; i < maker.count; i++) {
        const struct span *span = &maker.spans[i];
        uint64_t next = i + 1 < maker.count ? span[1].start : maker.size;
        uint64_t end = MIN(span->end, next);

        if (end == span->start)
            continue;
        add_rows(&maker, rows, span, maker.base + end);
        rows_add(rows, maker.base + end,
                 &(struct unwind_rule){.kind = rule_of_gap(&maker, maker.base + end, next - end)});
    }
    free(maker.eh_frame.data.d_buf);
    go_table_free(maker.go);
    free(maker.spans);
    struct unwind_table table = rows_finish(rows);

    find_check(&table, file->elf);
    return table;
}
