/* The table opens with a magic number, two zeros, the size of an instruction and that of a pointer.
 * Words of a pointer's size follow. One of them leads to an index of pairs, in which a function's
 * start comes with the offset of its record. The record repeats the start, and then gives the
 * offset of the name. The index ends with the address after the last function. */
#include "symbol/go_table.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"
#include "symbol/symtab.h"

#define HEADER_BYTES 8
#define COUNT_WORD 0
#define TEXT_WORD 2
/* In the runtime's description of the program, whose first word points to the table. */
#define MODULE_TEXT_WORD 22
#define VALUES_WORD 6     /* leads to the lists of values by address, from Go 1.18 */
#define FRAME_SIZES_AT 16 /* in a record */
#define FLAG_FIRST 1
#define FLAG_SWITCHES_STACK 2
/* Data that only looks like a header gives no function, but takes time to rule out. */
#define MAX_CANDIDATES 4

static const struct layout {
    uint32_t magic;
    int names_word, index_word; /* 0: offsets count from the table, and the index is at word 1 */
    bool relative;              /* starts take 4 bytes, and count from the first function */
    int flags_at;               /* in a record, or 0 */
} layouts[] = {
    {0xfffffffb, 0, 0, false, 0}, /* from Go 1.2 */
    {0xfffffffa, 2, 6, false, 0}, /* 1.16 */
    {0xfffffff0, 3, 7, true, 37}, /* 1.18 */
    {0xfffffff1, 3, 7, true, 41}, /* 1.20 */
};

struct go_table {
    const struct elf_file *file;
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
    size_t word_size;
    const struct layout *layout;
    uint64_t text;    /* what the functions' starts count from */
    uint8_t *section; /* holds `bytes` */
};

static struct byte_reader reader_at(const struct go_table *table, uint64_t offset)
{
    return (struct byte_reader){table->bytes + MIN(offset, table->size), table->bytes + table->size,
                                .big_endian = table->file->header.e_ident[EI_DATA] == ELFDATA2MSB};
}

/* 0 outside the table. */
static uint64_t number_at(const struct go_table *table, uint64_t offset, size_t width)
{
    struct byte_reader reader = reader_at(table, offset);

    return byte_reader_number(&reader, width);
}

static uint64_t header_word(const struct go_table *table, int word)
{
    return number_at(table, HEADER_BYTES + word * table->word_size, table->word_size);
}

static bool recognise(struct go_table *table)
{
    if (table->size < HEADER_BYTES || number_at(table, 4, 2) || table->bytes[7] != table->word_size)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
        if (layouts[i].magic == number_at(table, 0, 4))
            table->layout = &layouts[i];
    return table->layout;
}

/* Some linkers leave a pointer 0 in the file, for the loader to fill in. */
static uint64_t pointer_at(const struct elf_file *file, uint64_t address, uint64_t in_file)
{
    Elf_Scn *section = NULL;
    GElf_Rela relocation;
    GElf_Shdr header;

    if (in_file || !(section = elf_file_section_named(file, ".rela.dyn", &header)))
        return in_file;
    Elf_Data *data = elf_file_section_data(section);

    for (int i = 0; gelf_getrela(data, i, &relocation); i++)
        if (relocation.r_offset == address && !GELF_R_SYM(relocation.r_info))
            return relocation.r_addend;
    return 0;
}

static uint64_t text_of_module(const struct go_table *table)
{
    struct go_table module = {.file = table->file};
    size_t size = table->word_size, at = MODULE_TEXT_WORD * size;
    uint64_t text = 0;
    GElf_Shdr header;

    if (!elf_file_section_named(table->file, ".go.module", &header) ||
        !(module.bytes = elf_file_copy_section(table->file, &header)))
        return 0;
    module.size = header.sh_size;
    if (pointer_at(table->file, header.sh_addr, number_at(&module, 0, size)) == table->address)
        text = pointer_at(table->file, header.sh_addr + at, number_at(&module, at, size));
    free((void *)module.bytes);
    return text;
}

/* Where Go's code starts, or 0. It can't be guessed from .text, in which C code may come first. Go
 * 1.26 moved it out of the table. */
static uint64_t text_start(const struct go_table *table)
{
    uint64_t text = text_of_module(table);

    if (text)
        return text;
    return pointer_at(table->file, table->address + HEADER_BYTES + TEXT_WORD * table->word_size,
                      header_word(table, TEXT_WORD));
}

/* NULL unless it is a whole string. */
static const char *name_at(const struct go_table *table, uint64_t offset)
{
    if (offset >= table->size || !table->bytes[offset])
        return NULL;
    const char *name = (const char *)table->bytes + offset;
    size_t room = table->size - offset;

    return strnlen(name, MIN(room, SYMBOL_MAX_NAME)) < room ? name : NULL;
}

static void describe_frames(const struct go_table *table, uint64_t record,
                            struct go_function *function)
{
    uint64_t flags = number_at(table, record + table->layout->flags_at, 1);
    uint64_t sizes = number_at(table, record + FRAME_SIZES_AT, 4);

    function->described = sizes;
    function->is_first = flags & FLAG_FIRST;
    function->switches_stack = flags & FLAG_SWITCHES_STACK;
    function->frame_sizes = reader_at(table, header_word(table, VALUES_WORD) + sizes);
    function->code_step = table->bytes[6];
}

bool go_table_function(const struct go_table *table, uint64_t index, struct go_function *function)
{
    if (!table || index >= header_word(table, COUNT_WORD))
        return false;
    const struct layout *layout = table->layout;
    size_t width = layout->relative ? 4 : table->word_size;
    uint64_t names = layout->names_word ? header_word(table, layout->names_word) : 0;
    uint64_t records = layout->index_word ? header_word(table, layout->index_word) : 0;
    uint64_t pair =
        (layout->index_word ? records : HEADER_BYTES + table->word_size) + index * 2 * width;
    uint64_t start = number_at(table, pair, width);
    uint64_t record = records + number_at(table, pair + width, width);
    uint64_t end = number_at(table, pair + 2 * width, width);

    if (pair >= table->size || end < start || number_at(table, record, width) != start)
        return false;
    *function = (struct go_function){
        .address = table->text + start,
        .size = end - start,
        .name = name_at(table, names + number_at(table, record + width, 4)),
    };
    if (layout->flags_at)
        describe_frames(table, record, function);
    return true;
}

static bool has_functions(struct go_table *table)
{
    struct go_function first;

    if (table->layout->relative && !(table->text = text_start(table)))
        return false;
    return go_table_function(table, 0, &first);
}

static struct go_table *search_section(const struct elf_file *file, const GElf_Shdr *header)
{
    uint8_t *bytes = elf_file_copy_section(file, header);
    size_t word_size = file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    int candidates = 0;

    for (size_t at = 0; bytes && at < header->sh_size && candidates < MAX_CANDIDATES;
         at += word_size) {
        struct go_table table = {
            file,      bytes + at,      header->sh_size - at, header->sh_addr + at,
            word_size, .section = bytes};

        if (!recognise(&table))
            continue;
        if (has_functions(&table))
            return memcpy(memory_new(1, sizeof(table)), &table, sizeof(table));
        candidates++;
    }
    free(bytes);
    return NULL;
}

struct go_table *go_table_read(const struct elf_file *file)
{
    GElf_Shdr header;

    /* A C linker merges the table of a position-independent program into other data. */
    if (elf_file_section_named(file, ".gopclntab", &header) ||
        elf_file_section_named(file, ".data.rel.ro.gopclntab", &header) ||
        (elf_file_section_named(file, ".go.buildinfo", &header) &&
         elf_file_section_named(file, ".data.rel.ro", &header)))
        return search_section(file, &header);
    return NULL;
}

void go_table_free(struct go_table *table)
{
    if (table)
        free(table->section);
    free(table);
}

size_t go_table_size(const struct go_table *table)
{
    return table ? table->size : 0;
}
