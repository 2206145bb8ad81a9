#include "symbol/line_table.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

struct unit_range {
    Dwarf_Addr start, end;
    Dwarf_Die unit;
};

struct line_table {
    Dwarf *dwarf, *shared_dwarf;
    struct elf_file *shared_file;
    struct unit_range *ranges;
    size_t range_count, range_capacity;
    char *path;
};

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
    /* This goes first, as it decompresses the sections. */
    Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);

    if (dwarf && strings_are_ended(file))
        return dwarf;
    dwarf_end(dwarf);
    return NULL;
}

/* Left to itself, libdw would open whatever path the file names, even a FIFO. */
static bool attach_shared_debug(struct line_table *table, const struct elf_file *file)
{
    const void *build_id;
    const char *path;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(table->dwarf, &path, &build_id);

    if (size <= 0)
        return size == 0;
    table->shared_file = elf_file_find_shared_debug(file, path, build_id, size);
    if (table->shared_file)
        table->shared_dwarf = open_dwarf(table->shared_file);
    dwarf_setalt(table->dwarf, table->shared_dwarf);
    return table->shared_dwarf;
}

static void add_ranges(struct line_table *table, Dwarf_Die *unit)
{
    Dwarf_Addr base, start, end;

    for (ptrdiff_t next = 0; (next = dwarf_ranges(unit, next, &base, &start, &end)) > 0;) {
        /* The linker moves the code that it discards to address 0. */
        if (start)
            *memory_append(table->ranges, table->range_count, table->range_capacity) =
                (struct unit_range){start, end, *unit};
    }
}

struct line_table *line_table_open(const struct elf_file *file)
{
    struct line_table *table = memory_new(1, sizeof(*table));
    Dwarf_Die unit;

    table->dwarf = open_dwarf(file);
    /* Walks the units, because clang writes no .debug_aranges. */
    if (table->dwarf && attach_shared_debug(table, file)) {
        for (Dwarf_CU *cu = NULL; !dwarf_get_units(table->dwarf, cu, &cu, NULL, NULL, &unit, NULL);)
            add_ranges(table, &unit);
    }
    if (table->range_count)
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
    free(table->ranges);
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

bool line_table_find(struct line_table *table, uint64_t address, const char **path, int *line)
{
    for (size_t i = 0; i < table->range_count; i++) {
        struct unit_range *range = &table->ranges[i];

        if (address < range->start || address >= range->end)
            continue;
        Dwarf_Line *row = dwarf_getsrc_die(&range->unit, address);
        const char *name = dwarf_linesrc(row, NULL, NULL);
        if (!name || dwarf_lineno(row, line) || *line <= 0)
            return false;
        free(table->path);
        *path = table->path = full_path(&range->unit, name);
        return true;
    }
    return false;
}
