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

/* Both searches give NULL unless a file matches by build ID or checksum. */
struct elf_file *elf_file_find_debug(const struct elf_file *file);
/* The file in which dwz(1) put what several programs share. */
struct elf_file *elf_file_find_shared_debug(const struct elf_file *file, const char *path,
                                            const void *build_id, size_t build_id_size);
