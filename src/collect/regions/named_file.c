#include "collect/regions/named_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "collect/cgroup/hierarchy.h"
#include "symbol/elf_file.h"
#include "symbol/process/procfs.h"
#include "symbol/regular_file.h"

#define DELETED " (deleted)"

/* A running process of the target's. */
struct member {
    const char *procfs;
    int thread; /* 0 if there is none */
    struct surroundings surroundings;
};

/* The colon after BINARY, which isn't a part of C++'s "::"; or NULL. */
static const char *find_separator(const char *text)
{
    const char *colon = strchr(text, ':');

    return colon && colon[1] != ':' ? colon : NULL;
}

/* "libc" stands for "/usr/lib/libc.so.6". */
static bool is_called(const char *path, const char *wanted)
{
    const char *name = strchr(wanted, '/') ? path : basename(path);
    size_t length = strlen(wanted);

    return !strncmp(name, wanted, length) &&
           (!name[length] || !strncmp(name + length, ".so", 3) || !strcmp(name + length, DELETED));
}

/* A probe belongs to a file, and the one on disk may have been replaced since it was mapped. */
static int open_mapped(struct named_file *file, const struct member *member, const char *wanted)
{
    struct mapping_listing listing = procfs_list_mappings(member->procfs, member->thread);
    int fd = -ENOENT;

    for (size_t i = 0; fd < 0 && i < listing.count; i++) {
        const struct listed_mapping *item = &listing.items[i];

        if (!item->executable || !is_called(item->id.path, wanted))
            continue;
        char *link = memory_printf("%s/%d/map_files/%" PRIx64 "-%" PRIx64, member->procfs,
                                   member->thread, item->mapping.start, item->mapping.end);

        fd = regular_file_open(-1, link, true);
        if (fd < 0)
            fd = regular_file_open(member->surroundings.root_fd, item->id.path, true);
        if (fd >= 0)
            file->path = memory_strdup(item->id.path);
        free(link);
    }
    mapping_listing_release(&listing);
    return fd;
}

/* Takes `path`, which is in the target's root unless `root_fd` is -1 or the path is relative. */
static int open_path(struct named_file *file, int root_fd, char *path)
{
    int fd = regular_file_open(*path == '/' ? root_fd : -1, path, true);

    if (fd >= 0)
        file->path = path;
    else
        free(path);
    return fd;
}

static int open_program(struct named_file *file, const struct member *member, const char *name)
{
    char *folders = memory_strdup(getenv("PATH") ?: "/usr/bin:/bin"), *rest = folders;
    int fd = -ENOENT;

    for (const char *folder; fd < 0 && (folder = strsep(&rest, ":"));)
        fd = open_path(file, member->surroundings.root_fd,
                       memory_printf("%s/%s", *folder ? folder : ".", name));
    free(folders);
    return fd < 0 ? open_path(file, -1, memory_strdup(name)) : fd;
}

/* The target's own copy comes first, then its root, and then ours. */
static int open_given_path(struct named_file *file, const struct member *member, const char *path)
{
    char *resolved = member->thread ? realpath(path, NULL) : NULL;
    int fd = resolved ? open_mapped(file, member, resolved) : -ENOENT;

    free(resolved);
    if (fd < 0)
        fd = open_path(file, member->surroundings.root_fd, memory_strdup(path));
    return fd < 0 ? open_path(file, -1, memory_strdup(path)) : fd;
}

static int open_wanted(struct named_file *file, const struct member *member, const char *wanted,
                       struct failure *failure)
{
    int fd = member->thread ? open_mapped(file, member, wanted) : -ENOENT;

    if (fd < 0)
        fd = strchr(wanted, '/') ? open_given_path(file, member, wanted)
                                 : open_program(file, member, wanted);
    if (fd < 0)
        return fail(failure, -fd, "can't open %s to probe it: %s%s", wanted, regular_file_error(fd),
                    strchr(wanted, '/')
                        ? ""
                        : "; a library needs its path, unless -p names a process that has it");
    return binary_open_fd(&file->binary, fd, file->path, member->surroundings.root_fd, failure);
}

/* NULL if the target has no one program. */
static char *program_of(const struct member *member, const struct target *target)
{
    char *link = memory_printf("%s/%d/exe", member->procfs, member->thread), path[PATH_MAX];
    ssize_t length =
        target->pid_count + target->tid_count ? readlink(link, path, sizeof(path)) : -1;

    free(link);
    return length > 0 ? memory_printf("%.*s", (int)length, path)
                      : memory_strdup(target->command_pid ? target->command_name : NULL);
}

static int check_machine(const struct named_file *file, struct failure *failure)
{
    extern const ElfW(Ehdr) own_header __asm__("__ehdr_start")
        __attribute__((visibility("hidden")));
    const GElf_Ehdr *header = &binary_elf_file(file->binary)->header;

    if (own_header.e_ident[EI_CLASS] != ELFCLASS64)
        return fail(failure, EOPNOTSUPP, "--function and --between need a 64-bit machine");
    if (header->e_machine != own_header.e_machine || header->e_ident[EI_CLASS] != ELFCLASS64)
        return fail(failure, ENOEXEC, "%s isn't a 64-bit program for this machine", file->path);
    if (!binary_has_code(file->binary))
        return fail(failure, ENOEXEC, "%s is a debug file; name the program itself", file->path);
    return 0;
}

int named_file_open(struct named_file *file, const char *text, const char *usual,
                    const struct live_options *options, const char *cgroup, struct failure *failure)
{
    const struct target *target = &options->target;
    const char *separator = find_separator(text);
    int pid = target->pid_count   ? target->pids[0]
              : target->tid_count ? target->tids[0]
              : cgroup            ? hierarchy_find_member(cgroup)
                                  : 0;
    struct member member = {options->procfs,
                            pid ? procfs_live_thread(options->procfs, pid) : 0,
                            {.root_fd = -1, .namespace_fd = -1}};
    char *wanted = separator ? memory_printf("%.*s", (int)(separator - text), text)
                   : usual   ? memory_strdup(usual)
                             : program_of(&member, target);

    *file = (struct named_file){.name = separator ? separator + 1 : text};
    file->name += strspn(file->name, " \t");
    if (member.thread)
        procfs_read_surroundings(&member.surroundings, member.procfs, member.thread);
    int error = wanted && *text_trim(wanted) && *file->name
                    ? open_wanted(file, &member, text_trim(wanted), failure)
                    : fail_usage(failure, "'%s' isn't BINARY:NAME, such as ./server:parse", text);

    surroundings_release(&member.surroundings);
    free(wanted);
    return error ?: check_machine(file, failure);
}

void named_file_release(struct named_file *file)
{
    binary_close(file->binary);
    free(file->path);
}
