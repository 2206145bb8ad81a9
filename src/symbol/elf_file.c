#include "symbol/elf_file.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"
#include "symbol/regular_file.h"

#define DEBUG_DIRECTORY "/usr/lib/debug"
#define MAX_BUILD_ID_BYTES 64
#define MAX_SECTION_BYTES (1ULL << 30)
#define MAX_COPIED_BYTES (256ULL << 20)
#define MAX_CHECKSUMMED_BYTES (4LL << 30)

/* What proves that a debug file is the right one: the build ID, or failing that the checksum. */
struct debug_file_key {
    const char *build_id;
    GElf_Word checksum;
};

char *elf_file_spell_build_id(const unsigned char *bytes, ssize_t size)
{
    if (size <= 0 || size > MAX_BUILD_ID_BYTES)
        return NULL;
    char *hex = memory_new(size + 1, 2);
    for (ssize_t i = 0; i < size; i++)
        sprintf(hex + 2 * i, "%02x", bytes[i]);
    return hex;
}

struct elf_file *elf_file_open(int fd, const char *path, int root_fd)
{
    const void *build_id = NULL;

    if (fd < 0)
        return NULL;
    struct elf_file *file = memory_new(1, sizeof(*file));
    file->fd = fd;
    file->path = memory_strdup(path);
    file->root_fd = root_fd;
    elf_version(EV_CURRENT);
    /* Not mapped, because its owner could then raise SIGBUS by truncating it. */
    file->elf = elf_begin(fd, ELF_C_READ, NULL);
    if (!gelf_getehdr(file->elf, &file->header)) {
        elf_file_close(file);
        return NULL;
    }
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &build_id);
    file->build_id = elf_file_spell_build_id(build_id, size);
    return file;
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    close(file->fd);
    free(file->build_id);
    free(file->path);
    free(file);
}

Elf_Scn *elf_file_next_section(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header,
                               const char **name)
{
    size_t names;

    section = elf_nextscn(file->elf, section);
    if (!section || !gelf_getshdr(section, header) || elf_getshdrstrndx(file->elf, &names))
        return NULL;
    *name = elf_strptr(file->elf, names, header->sh_name);
    if (!*name)
        *name = "";
    return section;
}

Elf_Data *elf_file_section_data(Elf_Scn *section)
{
    GElf_Shdr header;

    if (!gelf_getshdr(section, &header) || header.sh_size > MAX_SECTION_BYTES)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

Elf_Scn *elf_file_section_named(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    Elf_Scn *section = NULL;
    const char *found;

    while ((section = elf_file_next_section(file, section, header, &found)))
        if (!strcmp(found, name))
            break;
    return section;
}

void *elf_file_copy_section(const struct elf_file *file, const GElf_Shdr *header)
{
    if (header->sh_type == SHT_NOBITS || !header->sh_size || header->sh_size > MAX_COPIED_BYTES)
        return NULL;
    void *bytes = memory_resize(NULL, header->sh_size, 1);

    if (pread(file->fd, bytes, header->sh_size, (off_t)header->sh_offset) ==
        (ssize_t)header->sh_size)
        return bytes;
    free(bytes);
    return NULL;
}

bool elf_file_has_code(const struct elf_file *file)
{
    GElf_Shdr header;

    return !elf_file_section_named(file, ".text", &header) || header.sh_type != SHT_NOBITS;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    GElf_Shdr header;

    return elf_file_section_named(file, ".debug_info", &header) ||
           elf_file_section_named(file, ".zdebug_info", &header);
}

bool elf_file_is_plt(const char *section)
{
    return !strncmp(section, ".plt", 4) || !strcmp(section, ".iplt");
}

bool elf_file_is_build_id(const char *text)
{
    size_t length = text ? strspn(text, "0123456789abcdef") : 0;

    return length && !text[length] && length % 2 == 0 && length / 2 <= MAX_BUILD_ID_BYTES;
}

char *elf_file_debug_path(const char *folder, const char *build_id)
{
    return memory_printf("%s/.build-id/%.2s/%s.debug", folder, build_id, build_id + 2);
}

static GElf_Word checksum_of(int fd)
{
    unsigned char block[1 << 16];
    uLong sum = crc32(0, NULL, 0);
    ssize_t length;

    for (off_t done = 0;
         done < MAX_CHECKSUMMED_BYTES && (length = pread(fd, block, sizeof(block), done)) > 0;
         done += length)
        sum = crc32(sum, block, length);
    return sum;
}

static bool is_wanted(const struct elf_file *file, const struct debug_file_key *wanted)
{
    if (wanted->build_id)
        return file->build_id && !strcmp(file->build_id, wanted->build_id);
    return checksum_of(file->fd) == wanted->checksum;
}

static struct elf_file *try_under(int root_fd, const char *path,
                                  const struct debug_file_key *wanted)
{
    struct elf_file *file = elf_file_open(regular_file_open(root_fd, path, true), path, root_fd);

    if (file && is_wanted(file, wanted))
        return file;
    elf_file_close(file);
    return NULL;
}

/* Under `root_fd`, then under our own root. Frees `path`. */
static struct elf_file *try_path(int root_fd, char *path, const struct debug_file_key *wanted)
{
    struct elf_file *file = try_under(root_fd, path, wanted);

    if (!file && root_fd >= 0)
        file = try_under(-1, path, wanted);
    free(path);
    return file;
}

static struct elf_file *find_by_build_id(int root_fd, const struct debug_file_key *wanted)
{
    if (!elf_file_is_build_id(wanted->build_id))
        return NULL;
    return try_path(root_fd, elf_file_debug_path(DEBUG_DIRECTORY, wanted->build_id), wanted);
}

struct elf_file *elf_file_find_installed_debug(const char *build_id)
{
    return find_by_build_id(-1, &(struct debug_file_key){.build_id = build_id});
}

/* With its last slash. */
static int directory_length(const char *path)
{
    return (int)(basename(path) - path);
}

static struct elf_file *find_by_link(const struct elf_file *file, const char *link,
                                     const struct debug_file_key *wanted)
{
    static const struct {
        const char *before, *after; /* the program's own directory */
    } places[] = {{"", ""}, {"", ".debug/"}, {DEBUG_DIRECTORY "/", ""}};
    struct elf_file *found = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(places) && !found; i++) {
        /* A link may repeat the program's own name, and then the first place is the program. */
        if (i == 0 && !strcmp(link, basename(file->path)))
            continue;
        found = try_path(file->root_fd,
                         memory_printf("%s%.*s%s%s", places[i].before, directory_length(file->path),
                                       file->path, places[i].after, link),
                         wanted);
    }
    return found;
}

struct elf_file *elf_file_find_debug(const struct elf_file *file)
{
    struct debug_file_key wanted = {.build_id = file->build_id};
    const char *link = dwelf_elf_gnu_debuglink(file->elf, &wanted.checksum);
    struct elf_file *found = find_by_build_id(file->root_fd, &wanted);

    if (found || !link || strchr(link, '/'))
        return found;
    return find_by_link(file, link, &wanted);
}

struct elf_file *elf_file_find_shared_debug(const struct elf_file *file, const char *path,
                                            const char *build_id)
{
    struct debug_file_key wanted = {.build_id = build_id};
    struct elf_file *found = find_by_build_id(file->root_fd, &wanted);
    int directory = *path == '/' ? 0 : directory_length(file->path);

    if (found || !build_id)
        return found;
    return try_path(file->root_fd, memory_printf("%.*s%s", directory, file->path, path), &wanted);
}
