#include "symbol/elf_symbols.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "arch/instructions.h"
#include "base/memory.h"
#include "symbol/go_symbols.h"
#include "symbol/mini_debug.h"

/* Many symbols may share one long string, so a small file could otherwise fill memory. */
#define MAX_NAME_BYTES (1ULL << 30)
#define VERSION_HIDDEN 0x8000

/* A place in the global offset table, and the function whose address the loader puts there. */
struct slot {
    uint64_t address;
    const char *name;
};

struct slots {
    struct slot *items;
    size_t count, capacity;
};

/* Among aliases, the name that a programmer would call: free, not __libc_free or the old cfree. */
static int rank_of(const GElf_Sym *symbol, const char *name, bool obsolete)
{
    int binding = obsolete ? STB_LOCAL : GELF_ST_BIND(symbol->st_info);

    return (binding == STB_GLOBAL) + (binding != STB_LOCAL) - 3 * (int)strspn(name, "_");
}

/* A Thumb function's address has the lowest bit set. */
static bool is_thumb(Elf *elf, const GElf_Sym *symbol)
{
    GElf_Ehdr header;

    return symbol->st_value & 1 && gelf_getehdr(elf, &header) && header.e_machine == EM_ARM;
}

/* Assemblers also mark where code and data begin ("$x"), and may keep their local labels. */
static bool names_code(const GElf_Sym *symbol, const char *name)
{
    int type = GELF_ST_TYPE(symbol->st_info);

    if (!name || !*name)
        return false;
    if (type == STT_NOTYPE)
        return *name != '$' && strncmp(name, ".L", 2) != 0;
    return type == STT_FUNC || type == STT_GNU_IFUNC;
}

/* Whether only old programs can link to it. A full symbol table tells by a single @ in the name,
 * and the dynamic one in `versions`. */
static bool is_obsolete(const char *name, Elf_Data *versions, int index)
{
    const char *version = memchr(name, '@', strnlen(name, SYMBOL_MAX_NAME));
    GElf_Versym number;

    if (version)
        return version[1] != '@';
    return gelf_getversym(versions, index, &number) && number & VERSION_HIDDEN;
}

/* A symbol without a size reaches to the next one. If some are missing, `ranges` tells where. */
static uint64_t limit_of(const GElf_Sym *symbol, const GElf_Shdr *section,
                         struct frame_ranges *ranges)
{
    uint64_t end = section->sh_addr + section->sh_size;

    if (symbol->st_size || !ranges)
        return end;
    uint64_t next = frame_ranges_next_start(ranges, symbol->st_value);

    return MIN(end, next);
}

static void add_table(struct symtab *symtab, Elf *elf, Elf_Scn *table, size_t strings,
                      Elf_Data *versions, struct frame_ranges *ranges)
{
    Elf_Data *data = elf_file_section_data(table);
    char plain[SYMBOL_MAX_NAME + 1];
    const char *source = NULL; /* of the local symbols that follow it */
    size_t name_bytes = 0;
    GElf_Shdr section;
    GElf_Sym symbol;

    for (int i = 0; name_bytes < MAX_NAME_BYTES && gelf_getsym(data, i, &symbol); i++) {
        const char *name = elf_strptr(elf, strings, symbol.st_name);

        if (GELF_ST_TYPE(symbol.st_info) == STT_FILE)
            source = name && strnlen(name, NAME_MAX) < NAME_MAX ? name : NULL;
        if (GELF_ST_BIND(symbol.st_info) != STB_LOCAL)
            source = NULL;
        if (!names_code(&symbol, name) ||
            !gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &section) ||
            !(section.sh_flags & SHF_EXECINSTR))
            continue;
        symbol.st_value &= ~(uint64_t)is_thumb(elf, &symbol);
        /* Without the version of "memcpy@@GLIBC_2.14". */
        char *end = mempcpy(plain, name, strnlen(name, SYMBOL_MAX_NAME));
        *end = '\0';
        *strchrnul(plain + 1, '@') = '\0';
        name_bytes += end - plain;
        symtab_add(symtab, &(struct symbol){symbol.st_value, symbol.st_size, plain, source},
                   limit_of(&symbol, &section, ranges),
                   rank_of(&symbol, plain, is_obsolete(name, versions, i)));
    }
}

static Elf_Scn *section_of_type(const struct elf_file *file, GElf_Word type, GElf_Shdr *header)
{
    Elf_Scn *section = NULL;
    const char *name;

    while (file && (section = elf_file_next_section(file, section, header, &name)))
        if (header->sh_type == type)
            break;
    return section;
}

static bool add_table_of_type(struct symtab *symtab, const struct elf_file *file, GElf_Word type,
                              struct frame_ranges *ranges)
{
    GElf_Shdr header;
    Elf_Scn *versions = type == SHT_DYNSYM ? section_of_type(file, SHT_GNU_versym, &header) : NULL;
    Elf_Scn *table = section_of_type(file, type, &header);

    if (table)
        add_table(symtab, file->elf, table, header.sh_link,
                  versions ? elf_file_section_data(versions) : NULL, ranges);
    return table;
}

static void add_slots(struct slots *slots, const struct symtab *functions, Elf *elf,
                      Elf_Scn *relocations, size_t symbol_table)
{
    Elf_Scn *table = elf_getscn(elf, symbol_table);
    Elf_Data *data = elf_file_section_data(relocations), *symbols = elf_file_section_data(table);
    GElf_Shdr header = {0};
    GElf_Rela relocation;
    GElf_Sym symbol;

    gelf_getshdr(table, &header);
    for (int i = 0; gelf_getrela(data, i, &relocation); i++) {
        int index = (int)GELF_R_SYM(relocation.r_info);
        /* The slot of an indirect function has no symbol, only the address of its resolver. */
        const struct symbol *resolver = index ? NULL : symtab_find(functions, relocation.r_addend);
        const char *name = resolver ? resolver->name : NULL;

        if (index && gelf_getsym(symbols, index, &symbol))
            name = elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name)
            *memory_append(slots->items, slots->count, slots->capacity) =
                (struct slot){relocation.r_offset, name};
    }
}

static int compare_slots(const void *left, const void *right)
{
    const struct slot *a = left, *b = right;

    return (a->address > b->address) - (a->address < b->address);
}

static void add_stubs_of(struct symtab *symtab, const struct instruction_set *set,
                         const struct slots *slots, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *data = elf_file_section_data(section);
    char name[SYMBOL_MAX_NAME];
    struct slot key;

    for (size_t at = 0; data && at < data->d_size;) {
        uint64_t address = header->sh_addr + at;
        size_t length =
            set->read_stub((uint8_t *)data->d_buf + at, data->d_size - at, address, &key.address);
        const struct slot *slot =
            length ? bsearch(&key, slots->items, slots->count, sizeof(key), compare_slots) : NULL;

        if (slot) {
            snprintf(name, sizeof(name), "%s@plt", slot->name);
            symtab_add(symtab, &(struct symbol){.address = address, .name = name},
                       header->sh_addr + header->sh_size, 0);
        }
        at += slot ? length : STUB_ALIGNMENT;
    }
}

/* Linkers order and size their stubs in many ways, so each is read for the slot that it uses. */
static void add_stubs(struct symtab *symtab, const struct elf_file *file)
{
    const struct instruction_set *set =
        instruction_set_for(file->header.e_machine, file->header.e_flags);
    struct slots slots = {0};
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    const char *name;

    if (!set->read_stub)
        return;
    while ((section = elf_file_next_section(file, section, &header, &name))) {
        if (header.sh_type == SHT_RELA && (header.sh_flags & SHF_ALLOC))
            add_slots(&slots, symtab, file->elf, section, header.sh_link);
    }
    if (!slots.count)
        return;
    qsort(slots.items, slots.count, sizeof(struct slot), compare_slots);
    while ((section = elf_file_next_section(file, section, &header, &name))) {
        if (elf_file_is_plt(name))
            add_stubs_of(symtab, set, &slots, section, &header);
    }
    free(slots.items);
    symtab_sort(symtab);
}

static void add_what_stripping_left(struct symtab *symtab, const struct elf_file *file,
                                    struct frame_ranges *ranges)
{
    struct elf_file *mini = mini_debug_open(file);

    add_table_of_type(symtab, mini, SHT_SYMTAB, ranges);
    elf_file_close(mini);
    go_symbols_add(symtab, file);
}

void elf_symbols_read(struct symtab *symtab, const struct elf_file *file,
                      const struct elf_file *debug, struct frame_ranges *ranges)
{
    bool is_stripped = !add_table_of_type(symtab, debug, SHT_SYMTAB, NULL) &&
                       !add_table_of_type(symtab, file, SHT_SYMTAB, NULL);

    if (is_stripped)
        add_what_stripping_left(symtab, file, ranges);
    add_table_of_type(symtab, file, SHT_DYNSYM, is_stripped ? ranges : NULL);
    symtab_sort(symtab);
    add_stubs(symtab, file);
}

static bool has_only_obsolete_names(const struct elf_file *file, uint64_t address)
{
    GElf_Shdr header;
    Elf_Data *versions = elf_file_section_data(section_of_type(file, SHT_GNU_versym, &header));
    Elf_Data *data = elf_file_section_data(section_of_type(file, SHT_DYNSYM, &header));
    unsigned names = 0, obsolete = 0;
    GElf_Sym symbol;

    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        names += symbol.st_value == address;
        obsolete += symbol.st_value == address && is_obsolete("", versions, i);
    }
    return names && obsolete == names;
}

struct symbol_details elf_symbols_details(const struct elf_file *file, uint64_t address)
{
    struct symbol_details details = {.is_obsolete = has_only_obsolete_names(file, address)};
    GElf_Shdr header;
    Elf_Scn *table =
        section_of_type(file, SHT_SYMTAB, &header) ?: section_of_type(file, SHT_DYNSYM, &header);
    Elf_Data *data = elf_file_section_data(table);
    GElf_Sym symbol;

    for (int i = 0; gelf_getsym(data, i, &symbol); i++) {
        if (symbol.st_value != address || GELF_ST_TYPE(symbol.st_info) == STT_SECTION)
            continue;
        details.is_function |= GELF_ST_TYPE(symbol.st_info) == STT_FUNC;
        details.is_resolver |= GELF_ST_TYPE(symbol.st_info) == STT_GNU_IFUNC;
        if (file->header.e_machine == EM_PPC64 && PPC64_LOCAL_ENTRY_OFFSET(symbol.st_other))
            details.local_entry = PPC64_LOCAL_ENTRY_OFFSET(symbol.st_other);
    }
    return details;
}

bool elf_symbols_is_thumb(const struct elf_file *file, uint64_t address)
{
    GElf_Shdr header;
    Elf_Scn *table =
        section_of_type(file, SHT_SYMTAB, &header) ?: section_of_type(file, SHT_DYNSYM, &header);
    Elf_Data *data = elf_file_section_data(table);
    GElf_Sym symbol;

    for (int i = 0; gelf_getsym(data, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) != STT_NOTYPE && symbol.st_value == (address | 1))
            return is_thumb(file->elf, &symbol);
    return false;
}
