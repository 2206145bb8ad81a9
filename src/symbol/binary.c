#include "symbol/binary.h"

#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "symbol/elf_symbols.h"
#include "symbol/line_table.h"
#include "symbol/regular_file.h"

struct binary {
    int root_fd;
    struct elf_file *file;
    bool has_code;
    struct debug_search *search;
    struct segment *segments;
    size_t segment_count, segment_capacity;
    /* Read when first needed. */
    struct symtab *symbols;
    struct frame_ranges *nameless;
    bool lines_sought;
    struct elf_file *debug;
    struct line_table *lines;
};

static void read_segments(struct binary *binary)
{
    GElf_Phdr header;

    for (int i = 0; i < PN_XNUM && gelf_getphdr(binary->file->elf, i, &header); i++) {
        if (header.p_type == PT_LOAD)
            *memory_append(binary->segments, binary->segment_count, binary->segment_capacity) =
                (struct segment){header.p_vaddr, header.p_offset, header.p_filesz,
                                 header.p_flags & PF_X};
    }
}

int binary_open_fd(struct binary **result, int fd, const char *path, int root_fd,
                   struct failure *failure)
{
    struct binary *binary = memory_new(1, sizeof(*binary));

    *result = NULL;
    binary->root_fd = root_fd < 0 ? -1 : fcntl(root_fd, F_DUPFD_CLOEXEC, 0);
    binary->file = elf_file_open(fd, path, binary->root_fd);
    if (binary->file)
        read_segments(binary);
    if (!binary->segment_count) {
        binary_close(binary);
        return fail(failure, ENOEXEC, "%s is not an ELF program or library", path);
    }
    binary->nameless = frame_ranges_new(binary->file, binary->segments[0].address);
    binary->has_code = elf_file_has_code(binary->file);
    *result = binary;
    return 0;
}

int binary_open(struct binary **binary, const char *path, int root_fd, struct failure *failure)
{
    int fd = regular_file_open(root_fd, path, true);

    *binary = NULL;
    if (fd < 0)
        return fail(failure, -fd, "can't open %s: %s", path, regular_file_error(fd));
    return binary_open_fd(binary, fd, path, root_fd, failure);
}

int binary_open_vdso(struct binary **binary, struct failure *failure)
{
    const ElfW(Ehdr) *image = (const void *)getauxval(AT_SYSINFO_EHDR);

    *binary = NULL;
    if (!image)
        return fail(failure, ENOENT, "this kernel has no vDSO");
    /* The section headers come last. */
    ssize_t size = image->e_shoff + image->e_shnum * image->e_shentsize;
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, image, size) == size)
        return binary_open_fd(binary, fd, "[vdso]", -1, failure);
    int error = fail(failure, errno, "can't copy the vDSO: %s", strerror(errno));
    file_close(fd);
    return error;
}

struct binary *binary_find(const char *build_id, enum debug_wanted wanted,
                           struct debug_search *search)
{
    struct elf_file *file = wanted == WANTED_NAMES ? elf_file_find_installed_debug(build_id) : NULL;
    struct binary *binary = NULL;
    struct failure ignored;

    if (!file)
        file = debug_search_find(search, build_id, wanted);
    if (file &&
        !binary_open_fd(&binary, fcntl(file->fd, F_DUPFD_CLOEXEC, 0), file->path, -1, &ignored))
        binary->search = search;
    elf_file_close(file);
    return binary;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    line_table_close(binary->lines);
    elf_file_close(binary->debug);
    symtab_free(binary->symbols);
    frame_ranges_free(binary->nameless);
    elf_file_close(binary->file);
    file_close(binary->root_fd);
    free(binary->segments);
    free(binary);
}

void binary_search_further(struct binary *binary, struct debug_search *search)
{
    binary->search = search;
}

static struct elf_file *find_debug(const struct binary *binary)
{
    struct elf_file *debug = elf_file_find_debug(binary->file);

    if (debug || elf_file_has_dwarf(binary->file))
        return debug;
    return debug_search_find(binary->search, binary->file->build_id, WANTED_NAMES);
}

bool binary_has_debug_file(const struct binary *binary)
{
    struct elf_file *debug = find_debug(binary);
    bool found = debug || elf_file_has_dwarf(binary->file);

    elf_file_close(debug);
    return found;
}

bool binary_has_code(const struct binary *binary)
{
    return binary->has_code;
}

const char *binary_build_id(const struct binary *binary)
{
    return binary->file->build_id;
}

int binary_fd(const struct binary *binary)
{
    return binary->file->fd;
}

const struct elf_file *binary_elf_file(const struct binary *binary)
{
    return binary->file;
}

const struct instruction_set *binary_instruction_set(const struct binary *binary, uint64_t function)
{
    if (binary->file->header.e_machine == EM_ARM && (elf_symbols_is_thumb(binary->file, function) ||
                                                     elf_symbols_is_thumb(binary->debug, function)))
        return &thumb_instructions;
    return instruction_set_for(binary->file->header.e_machine, binary->file->header.e_flags);
}

const struct segment *binary_segments(const struct binary *binary, size_t *count)
{
    *count = binary->segment_count;
    return binary->segments;
}

bool binary_address_of(const struct binary *binary, uint64_t offset, uint64_t *address)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        const struct segment *segment = &binary->segments[i];

        if (offset - segment->offset < segment->size) {
            *address = offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}

bool binary_offset_of(const struct binary *binary, uint64_t address, uint64_t *offset)
{
    for (size_t i = 0; i < binary->segment_count; i++) {
        const struct segment *segment = &binary->segments[i];

        if (address - segment->address < segment->size) {
            *offset = address - segment->address + segment->offset;
            return true;
        }
    }
    return false;
}

bool binary_is_in_plt(const struct binary *binary, uint64_t address)
{
    Elf_Scn *section = NULL;
    GElf_Shdr header;
    const char *name;

    while ((section = elf_file_next_section(binary->file, section, &header, &name)))
        if (address - header.sh_addr < header.sh_size && elf_file_is_plt(name))
            return true;
    return false;
}

static struct symtab *read_symbols(struct binary *binary, struct symtab *symtab)
{
    struct elf_file *debug = find_debug(binary);

    elf_symbols_read(symtab, binary->file, debug, binary->nameless);
    elf_file_close(debug);
    return symtab;
}

const struct symtab *binary_symbols(struct binary *binary)
{
    if (!binary->symbols)
        binary->symbols = read_symbols(binary, symtab_new());
    return binary->symbols;
}

struct symtab *binary_read_all_names(struct binary *binary)
{
    struct symtab *symtab = symtab_new();

    symtab_keep_aliases(symtab);
    return read_symbols(binary, symtab);
}

const struct symbol *binary_symbol_at(struct binary *binary, uint64_t address)
{
    const struct symbol *symbol = symtab_find(binary_symbols(binary), address);

    return symbol ? symbol : frame_ranges_find(binary->nameless, address);
}

const struct symbol *binary_function_at(struct binary *binary, uint64_t offset)
{
    uint64_t address;

    if (!binary_address_of(binary, offset, &address))
        return NULL;
    return binary_symbol_at(binary, address);
}

static struct line_table *lines_of(struct binary *binary)
{
    if (!binary->lines_sought) {
        binary->lines_sought = true;
        binary->lines = line_table_open(binary->file, binary->search);
        if (!binary->lines && (binary->debug = find_debug(binary)))
            binary->lines = line_table_open(binary->debug, binary->search);
    }
    return binary->lines;
}

bool binary_source_line(struct binary *binary, uint64_t address, const char **file, int *line)
{
    return lines_of(binary) && line_table_find(binary->lines, address, file, line);
}

size_t binary_inlined_at(struct binary *binary, uint64_t address,
                         struct inlined_call calls[BINARY_MAX_INLINED])
{
    if (!lines_of(binary))
        return 0;
    return line_table_inlined(binary->lines, address, calls, BINARY_MAX_INLINED);
}

bool binary_has_inlined(struct binary *binary, const char *name, uint64_t address)
{
    return lines_of(binary) && line_table_has_inlined(binary->lines, name, address);
}
