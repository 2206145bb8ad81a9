#include "symbol/line_table.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/memory.h"
#include "base/text.h"

/* Real DWARF shrinks to about a third, but a small damaged file could ask for gigabytes. */
#define MAX_COMPRESSION 64
#define ALWAYS_ALLOWED_BYTES (16 << 20)

struct unit {
    Dwarf_Die entry;
    struct inline_tree *inlined; /* read when first needed */
};

struct line_table {
    Dwarf *dwarf, *shared_dwarf;
    struct elf_file *shared_file;
    struct unit *units;
    size_t unit_count, unit_capacity;
    struct range_map code; /* of the units */
    size_t range_budget;
    char *path;
};

static uint64_t size_of(const struct elf_file *file)
{
    struct stat status;

    return fstat(file->fd, &status) ? 0 : status.st_size;
}

static bool unpacks_to_a_sane_size(const struct elf_file *file)
{
    uint64_t room = ALWAYS_ALLOWED_BYTES + MAX_COMPRESSION * size_of(file);
    GElf_Shdr header;
    GElf_Chdr packed;
    const char *name;

    for (Elf_Scn *section = NULL;
         (section = elf_file_next_section(file, section, &header, &name));) {
        uint64_t size = header.sh_type == SHT_NOBITS ? 0 : header.sh_size;

        if (header.sh_flags & SHF_COMPRESSED && gelf_getchdr(section, &packed))
            size = packed.ch_size;
        else if (strstr(name, ".zdebug_") && dwelf_scn_gnu_compressed_size(section) > 0)
            size = dwelf_scn_gnu_compressed_size(section);
        if (size > room)
            return false;
        room -= size;
    }
    return true;
}

/* libdw 0.188 reads past the end of a string section whose last string isn't ended. */
static bool strings_are_ended(const struct elf_file *file)
{
    GElf_Shdr header;
    const char *name;

    for (Elf_Scn *section = NULL;
         (section = elf_file_next_section(file, section, &header, &name));) {
        if (!strstr(name, "debug_") || !strstr(name, "_str") || strstr(name, "_offsets"))
            continue;
        const Elf_Data *data = elf_file_section_data(section);

        if (data && data->d_size && ((const char *)data->d_buf)[data->d_size - 1])
            return false;
    }
    return true;
}

static Dwarf *open_dwarf(const struct elf_file *file)
{
    if (!unpacks_to_a_sane_size(file))
        return NULL;
    /* This goes first, as it decompresses the sections. */
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);

    if (dwarf && strings_are_ended(file))
        return dwarf;
    dwarf_end(dwarf);
    return NULL;
}

/* Left to itself, libdw would open whatever path the file names, even a FIFO. */
static bool attach_shared_debug(struct line_table *table, const struct elf_file *file,
                                struct debug_search *search)
{
    const void *build_id;
    const char *path;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(table->dwarf, &path, &build_id);

    if (size <= 0)
        return size == 0;
    char *hex = elf_file_spell_build_id(build_id, size);

    table->shared_file = elf_file_find_shared_debug(file, path, hex);
    if (!table->shared_file)
        table->shared_file = debug_search_find(search, hex, WANTED_NAMES);
    free(hex);
    if (table->shared_file)
        table->shared_dwarf = open_dwarf(table->shared_file);
    dwarf_setalt(table->dwarf, table->shared_dwarf);
    return table->shared_dwarf;
}

static void add_unit(struct line_table *table, Dwarf_Die *entry)
{
    if (!inline_tree_map_code(&table->code, entry, table->unit_count, &table->range_budget))
        return;
    *memory_append(table->units, table->unit_count, table->unit_capacity) =
        (struct unit){*entry, NULL};
}

struct line_table *line_table_open(const struct elf_file *file, struct debug_search *search)
{
    struct line_table *table = memory_new(1, sizeof(*table));
    Dwarf_Die unit;

    table->dwarf = open_dwarf(file);
    /* No real range takes less than a byte, even compressed. */
    table->range_budget = size_of(file);
    /* Walks the units, because clang writes no .debug_aranges. */
    if (table->dwarf && attach_shared_debug(table, file, search)) {
        for (Dwarf_CU *cu = NULL; !dwarf_get_units(table->dwarf, cu, &cu, NULL, NULL, &unit, NULL);)
            add_unit(table, &unit);
    }
    range_map_sort(&table->code);
    if (table->unit_count)
        return table;
    line_table_close(table);
    return NULL;
}

void line_table_close(struct line_table *table)
{
    if (!table)
        return;
    dwarf_end(table->dwarf);
    dwarf_end(table->shared_dwarf);
    elf_file_close(table->shared_file);
    for (size_t i = 0; i < table->unit_count; i++)
        inline_tree_free(table->units[i].inlined);
    free(table->units);
    range_map_release(&table->code);
    free(table->path);
    free(table);
}

static char *full_path(Dwarf_Die *unit, const char *name)
{
    Dwarf_Attribute attribute;
    const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));

    if (*name == '/' || !directory || *directory != '/')
        return memory_strdup(name);
    return memory_printf("%s/%s", directory, name);
}

static struct unit *unit_at(const struct line_table *table, uint64_t address)
{
    uint32_t index;

    return range_map_find(&table->code, address, &index) ? &table->units[index] : NULL;
}

bool line_table_find(struct line_table *table, uint64_t address, const char **path, int *line)
{
    struct unit *unit = unit_at(table, address);
    Dwarf_Line *row = unit ? dwarf_getsrc_die(&unit->entry, address) : NULL;
    const char *name = dwarf_linesrc(row, NULL, NULL);

    if (!name || dwarf_lineno(row, line) || *line <= 0)
        return false;
    free(table->path);
    *path = table->path = full_path(&unit->entry, name);
    return true;
}

size_t line_table_inlined(struct line_table *table, uint64_t address, struct inlined_call *calls,
                          size_t room)
{
    struct unit *unit = unit_at(table, address);

    if (!unit)
        return 0;
    if (!unit->inlined)
        unit->inlined = inline_tree_new(&unit->entry, &table->range_budget);
    return inline_tree_find(unit->inlined, address, calls, room);
}

static int stop_at_first(Dwarf_Die *instance, void *context)
{
    (void)instance, (void)context;
    return DWARF_CB_ABORT;
}

static int stop_if_inlined(Dwarf_Die *function, void *name)
{
    return text_equal(dwarf_diename(function), name) && dwarf_func_inline(function) > 0 &&
                   dwarf_func_inline_instances(function, stop_at_first, NULL) == DWARF_CB_ABORT
               ? DWARF_CB_ABORT
               : DWARF_CB_OK;
}

bool line_table_has_inlined(struct line_table *table, const char *name, uint64_t address)
{
    const struct unit *only = unit_at(table, address);

    for (struct unit *unit = table->units; unit < table->units + table->unit_count; unit++)
        if ((!address || unit == only) &&
            dwarf_getfuncs(&unit->entry, stop_if_inlined, (void *)name, 0) > 0)
            return true;
    return false;
}
