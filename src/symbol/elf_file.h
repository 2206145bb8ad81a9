/* One open ELF file, and the search for the separate files that hold its debug information. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

struct elf_file {
    int fd;
    Elf *elf;
    GElf_Ehdr header;
    char *build_id; /* hex, or NULL */
    char *path;
    int root_fd; /* the directory that `path` is under, or -1; borrowed */
};

/* Takes `fd`. NULL if `fd` is negative, or not an ELF file. */
struct elf_file *elf_file_open(int fd, const char *path, int root_fd);
void elf_file_close(struct elf_file *file);

/* The section after `section` (the first, after NULL), with its header and name. */
Elf_Scn *elf_file_next_section(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header,
                               const char **name);
/* NULL if the section is empty, damaged or absurdly large. */
Elf_Data *elf_file_section_data(Elf_Scn *section);
/* NULL if there is none. */
Elf_Scn *elf_file_section_named(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* The section's bytes, for the caller to free, or NULL. libelf would keep them while the file is
 * open. */
void *elf_file_copy_section(const struct elf_file *file, const GElf_Shdr *header);

/* False for a separate debug file, which only describes its code. */
bool elf_file_has_code(const struct elf_file *file);
bool elf_file_has_dwarf(const struct elf_file *file);
/* Whether a section of that name holds the stubs that lead to other files. */
bool elf_file_is_plt(const char *section);

/* Whether untrusted text, or NULL, is a build ID in hex, and so is safe in a path. */
bool elf_file_is_build_id(const char *text);
/* Where distributions put a build's debug file under `folder`, for the caller to free. */
char *elf_file_debug_path(const char *folder, const char *build_id);

/* These searches give NULL unless a file matches by build ID or checksum. */
struct elf_file *elf_file_find_installed_debug(const char *build_id);
struct elf_file *elf_file_find_debug(const struct elf_file *file);
/* The file in which dwz(1) put what several programs share. */
struct elf_file *elf_file_find_shared_debug(const struct elf_file *file, const char *path,
                                            const char *build_id);
/* For the caller to free. NULL if `size` is not that of a build ID. */
char *elf_file_spell_build_id(const unsigned char *bytes, ssize_t size);
